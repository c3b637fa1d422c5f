#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/utf8.h"
#include "tool/output.h"
#include "tool/run.h"

enum { DEFAULT_SECONDS = 120, MOST_SECONDS = 3600, LONGEST_COMMAND = 128 * 1024 - 1 };

static const char advice[] = "To see it all, send the output to a file, then use grep or read on that.";

struct shell_state {
    struct job *job;
    struct tool_output output;
};

static double timeout_of(const struct tool_run *run)
{
    const json_t *given = json_get(run->arguments, "timeout_s");
    return given ? fmin(json_number_value(given), MOST_SECONDS) : DEFAULT_SECONDS;
}

static json_t *signal_name(int number)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
        [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",   [SIGKILL] = "KILL",
        [SIGSEGV] = "SEGV", [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",
    };
    bool is_known = (size_t)number < COUNT_OF(names) && names[number];
    return is_known ? json_textf("SIG%s", names[number]) : json_textf("signal %d", number);
}

/* Takes `exit`, which is {exitCode} or {signal}. */
static void finish(struct tool_run *run, struct buf *text, bool timed_out, json_t *exit)
{
    const char *signal = json_get_string(exit, "signal");
    int code = (int)json_get_int(exit, "exitCode", 0);
    bool failed = timed_out || signal || code;
    if (failed && text->length && text->data[text->length - 1] != '\n')
        buf_putc(text, '\n');
    if (timed_out)
        buf_printf(text, "[Timed out after %g s and was stopped. `timeout_s` can give it longer.]",
                   timeout_of(run));
    else if (signal)
        buf_printf(text, "[Ended by %s.]", signal);
    else if (code)
        buf_printf(text, "[Exit code %d.]", code);
    run_finish_text(run, json_text_of(text), failed, json_pack("{s:o}", "exit", exit));
}

static bool on_output(void *ctx, const char *bytes, size_t length)
{
    struct tool_run *run = ctx;
    struct shell_state *shell = run->state;
    output_add(&shell->output, bytes, length);
    run_show(run, shell->output.fresh.data, shell->output.fresh.length);
    return true;
}

static void on_ended(void *ctx, struct job_end end)
{
    struct tool_run *run = ctx;
    struct shell_state *shell = run->state;
    shell->job = NULL;
    AUTO_BUF struct buf text = {0};
    output_finish(&shell->output, advice, &text);
    run_show(run, shell->output.fresh.data, shell->output.fresh.length);
    json_t *exit =
        !end.timed_out && WIFEXITED(end.status)
            ? json_pack("{s:i}", "exitCode", WEXITSTATUS(end.status))
            : json_pack("{s:o}", "signal", signal_name(end.timed_out ? SIGTERM : WTERMSIG(end.status)));
    finish(run, &text, end.timed_out, exit);
}

static void on_terminal_done(struct tool_run *run, const json_t *answer, const struct error *err)
{
    if (!answer) {
        /* It may have run, so it must not be run again here. */
        run_fail(run, "The editor's terminal failed, and the outcome of the command is unknown. %s",
                 err->text);
        return;
    }
    const json_t *output = json_get(answer, "output");
    AUTO_BUF struct buf text = {0};
    if (json_get_bool(answer, "truncated"))
        buf_printf(&text, "[The start is left out. %s]\n", advice);
    output_clip(json_string_value(output), json_string_length(output), advice, &text);
    const char *signal = json_get_string(answer, "signal");
    json_t *exit = !signal && json_get(answer, "exitCode")
                       ? json_pack("{s:I}", "exitCode", (json_int_t)json_get_int(answer, "exitCode", 1))
                       : json_pack("{s:s}", "signal", signal ? signal : "SIGKILL");
    finish(run, &text, json_get_bool(answer, "timedOut"), exit);
}

/* The editor's environment is likely to hold the same keys as stet's, and its terminal invites pagers. */
static json_t *terminal_argv(const char *const *argv)
{
    json_t *all = json_pack("[s, s, s]", "env", "-u", "STET_API_KEY");
    AUTO_FREE const char **keys = job_environment(true);
    for (const char **entry = keys; *entry; entry++) {
        json_array_append_new(all, json_string("-u"));
        json_array_append_new(all, json_textn(*entry, strcspn(*entry, "=")));
    }
    json_array_append_new(all, json_string("PAGER=cat"));
    json_array_append_new(all, json_string("GIT_PAGER=cat"));
    for (; *argv; argv++)
        json_array_append_new(all, json_text(*argv));
    return all;
}

static void execute(struct tool_run *run)
{
    static const struct job_events events = {on_output, on_ended};
    struct toolbox *toolbox = run->toolbox;
    struct shell_state *shell = run->state;
    AUTO_FREE char *bash = path_find_program("bash");
    const char *argv[] = {bash ? bash : "/bin/sh", "-c", run->action.text, NULL};
    const char *cwd = workspace_cwd(&toolbox->workspace);
    if (run_policy(run).editor_terminal) {
        json_auto_t *words = terminal_argv(argv);
        run->host->run_in_terminal(run->ctx, words, cwd, timeout_of(run), on_terminal_done);
        return;
    }
    struct error err;
    shell->job = job_start(&toolbox->jobs, toolbox->loop, (struct child_options){.argv = argv, .cwd = cwd},
                           timeout_of(run), &events, run, &err);
    if (!shell->job)
        run_fail(run, "%s", err.text);
}

static void start(struct tool_run *run)
{
    const char *command = json_get_string(run->arguments, "command");
    if (strlen(command) > LONGEST_COMMAND) {
        run_fail(run, "A command must be under 128 KiB. Put long text in a file with write.");
        return;
    }
    /* The usual title is one short line, but the user must see all that is to run. */
    AUTO_BUF struct buf title = {0};
    utf8_append_printable(&title, command, strlen(command));
    json_auto_t *display = json_pack("{s:o}", "title", json_text_of(&title));
    run->action.text = command;
    run_authorize(run, display, execute);
}

static void stop(struct tool_run *run)
{
    struct shell_state *shell = run->state;
    job_stop(shell->job);
    output_free(&shell->output);
}

const struct tool builtin_shell = {
    .name = "shell",
    .description =
        "Run a command with bash (or sh, without it) in the working folder, and get its stdout and "
        "stderr. It has no input, and each call starts afresh. Start a server with `&` and send its "
        "output to a file. For files, prefer read, edit, grep and glob.",
    .parameters = {{"command", PARAMETER_STRING, true, .description = "The command line"},
                   {"timeout_s", PARAMETER_SECONDS, false,
                    .description = "Seconds until it is stopped: 120 by default, 3600 at most"}},
    .kind = "execute",
    .verb = "",
    .subject = "command",
    .effect = EFFECT_COMMAND,
    .state_size = sizeof(struct shell_state),
    .start = start,
    .stop = stop,
};
