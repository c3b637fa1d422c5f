#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/utf8.h"
#include "tool/arguments.h"
#include "tool/background.h"
#include "tool/environment.h"
#include "tool/output.h"
#include "tool/permission/cmdline.h"
#include "tool/plain_command.h"
#include "tool/sandboxing.h"

enum { LONGEST_COMMAND = 128 * 1024 - 1, MOST_BACKGROUND = 32 };
static const double default_seconds = 120, most_seconds = 3600;
/* Long enough to hear of a background command that fails at once. */
static const double first_report_seconds = 0.5;
/* Vim ignores the end of its input, and waits for keys on stderr. Given a script, it pauses for 2 s and goes
 * on. */
static const char vim_warning[] = "Vim: Warning: Input is not from a terminal\n";
static const double vim_seconds = 10;
static const double trial_poll_seconds = 0.002;

struct shell_state {
    struct workspace_path workdir;
    struct job *job;
    struct tool_output output;
    struct background_wait wait;
    struct delay trial; /* of the sandbox */
    bool wants_terminal;
};

/* 0 is no limit. */
static double timeout_of(const struct tool_run *run)
{
    double given = json_number_value(json_get(run->arguments, "timeout_s"));
    if (json_get_bool(run->arguments, "background"))
        return given;
    return given > 0 ? fmin(given, most_seconds) : default_seconds;
}

/* Takes `exit`, which is {exitCode} or {signal}. */
static void finish(struct tool_run *run, struct buf *text, bool timed_out, json_t *exit)
{
    const struct shell_state *shell = run->state;
    const char *signal = json_get_string(exit, "signal");
    int code = (int)json_get_int(exit, "exitCode", 0);
    bool failed = timed_out || signal || code;
    if (failed && text->length && text->data[text->length - 1] != '\n')
        buf_putc(text, '\n');
    if (timed_out && shell->wants_terminal)
        buf_puts(text,
                 "[Stopped, since it waited for keys and there is no terminal. Change files with edit.]");
    else if (timed_out)
        buf_printf(text,
                   "[Timed out after %g s and was stopped. `timeout_s` can give it longer, and a server "
                   "needs `background`.]",
                   timeout_of(run));
    else if (signal)
        buf_printf(text, "[Ended by %s.]", signal);
    else if (code)
        buf_printf(text, "[Exit code %d.]", code);
    if (run->action.is_sandboxed)
        sandboxing_explain_output(run, text->data, failed);
    run_finish_text(run, json_text_of(text), failed, json_pack("{s:o}", "exit", exit));
}

static bool on_output(void *ctx, const char *bytes, size_t length)
{
    struct tool_run *run = ctx;
    struct shell_state *shell = run->state;
    size_t size = sizeof vim_warning - 1;
    if (length >= size && memcmp(bytes + length - size, vim_warning, size) == 0) {
        shell->wants_terminal = true;
        job_set_timeout(shell->job, fmin(vim_seconds, timeout_of(run)));
    }
    output_add(&shell->output, bytes, length);
    run_show(run, shell->output.fresh.data, shell->output.fresh.length);
    return true;
}

static void on_ended(void *ctx, struct job_end end)
{
    struct tool_run *run = ctx;
    struct shell_state *shell = run->state;
    if (job_is_running(shell->job)) {
        background_adopt(run, shell->job, &end);
        shell->job = NULL;
    }
    AUTO_BUF struct buf text = {0};
    output_finish(&shell->output, &text);
    run_show(run, shell->output.fresh.data, shell->output.fresh.length);
    finish(run, &text, end.timed_out, job_exit_status(end));
}

static void on_terminal_done(struct tool_run *run, const json_t *answer, const struct error *err)
{
    if (!answer) {
        /* It may have run, so it must not be run again here. */
        run_fail(run, "The editor's terminal failed, and the outcome of the command is unknown. %s",
                 err->text);
        return;
    }
    const struct shell_state *shell = run->state;
    const json_t *output = json_get(answer, "output");
    AUTO_BUF struct buf text = {0};
    if (json_get_bool(answer, "truncated"))
        buf_puts(&text,
                 "[The editor's terminal dropped the start. To see it all, send the output to a file.]\n");
    output_clip(shell->output, json_string_value(output), json_string_length(output), &text);
    const char *signal = json_get_string(answer, "signal");
    json_t *exit = !signal && json_get(answer, "exitCode")
                       ? json_pack("{s:I}", "exitCode", (json_int_t)json_get_int(answer, "exitCode", 1))
                       : json_pack("{s:s}", "signal", signal ? signal : "SIGKILL");
    finish(run, &text, json_get_bool(answer, "timedOut"), exit);
}

static void run_in_editor(struct tool_run *run, const char *program)
{
    const struct shell_state *shell = run->state;
    AUTO_STRING_LIST struct string_list words = environment_as_command();
    string_list_add(&words, program);
    string_list_add(&words, "-c");
    string_list_take(&words, xasprintf("exec </dev/null; %s", run->action.text));
    json_auto_t *argv = json_array();
    for (size_t i = 0; i < words.count; i++)
        json_array_append_new(argv, json_text(words.items[i]));
    run->host->run_in_terminal(run->ctx, argv, shell->workdir.shown, timeout_of(run), on_terminal_done);
}

static struct job *start_job(struct tool_run *run, struct child_options options, struct error *err)
{
    static const struct job_events events = {on_output, on_ended};
    const struct shell_state *shell = run->state;
    options.cwd = shell->workdir.shown;
    return job_start(run->toolbox->loop, options, timeout_of(run), &events, run, err);
}

/* NULL leaves the command to bash, which also knows what to do with a file that the system will not start. */
static struct job *start_without_shell(struct tool_run *run)
{
    const struct shell_state *shell = run->state;
    CLEANUP(plain_command_free) struct plain_command plain = {0};
    if (!plain_command_prepare(&plain, run->action.text, shell->workdir.real))
        return NULL;
    struct error ignored;
    return start_job(run,
                     (struct child_options){.argv = (const char *const *)plain.words.items,
                                            .program = plain.program,
                                            .env = (const char *const *)plain.environment.items},
                     &ignored);
}

static struct job *start_in_shell(struct tool_run *run, const char *program, struct error *err)
{
    const struct shell_state *shell = run->state;
    struct child_options options = {.argv = (const char *[]){program, "-c", run->action.text, NULL}};
    CLEANUP(sandboxing_release) struct sandbox_command command = {0};
    if (run->action.is_sandboxed) {
        command = sandboxing_command(run, program, shell->workdir.shown);
        options.function = sandbox_main;
        options.argument = &command;
    }
    return start_job(run, options, err);
}

static void run_here(struct tool_run *run, const char *program)
{
    struct shell_state *shell = run->state;
    struct error err;
    const bool may_skip_shell = !run->action.is_sandboxed && str_equal(path_name(program), "bash");
    struct job *job = may_skip_shell ? start_without_shell(run) : NULL;
    if (!job)
        job = start_in_shell(run, program, &err);
    if (!job) {
        run_fail(run, "%s", err.text);
    } else if (json_get_bool(run->arguments, "background")) {
        shell->wait.background = background_adopt(run, job, NULL);
        background_report(run, &shell->wait, first_report_seconds);
    } else {
        shell->job = job;
    }
}

static void execute(struct tool_run *run)
{
    struct shell_state *shell = run->state;
    shell->output = (struct tool_output){run->toolbox->spill_folder, .is_terminal = true};
    AUTO_FREE char *bash = workspace_find_program(&run->toolbox->workspace, "bash");
    bool uses_editor = run_policy(run).editor_terminal && !run->action.is_sandboxed &&
                       !json_get_bool(run->arguments, "background");
    (uses_editor ? run_in_editor : run_here)(run, bash ? bash : "/bin/sh");
}

/* As a command line, so that the user reads at a glance where it runs. */
static void append_title(struct buf *out, const json_t *arguments)
{
    const char *workdir = json_get_string(arguments, "workdir"),
               *command = json_get_string(arguments, "command");
    if (workdir && !str_equal(workdir, ".")) {
        buf_puts(out, "cd ");
        cmdline_append_word(out, workdir);
        buf_puts(out, " && ");
    }
    buf_puts(out, command ? command : "");
    buf_puts(out, json_get_bool(arguments, "background") ? " &" : "");
}

static bool check(struct tool_run *run, struct error *err)
{
    struct shell_state *shell = run->state;
    const char *workdir = json_get_string(run->arguments, "workdir");
    if (strlen(run->action.text) > LONGEST_COMMAND)
        return fail(err, ERR_INVALID, "A command must be under 128 KiB. Put long text in a file with write.");
    if (json_get_bool(run->arguments, "background") &&
        background_count_running(run->toolbox) >= MOST_BACKGROUND)
        return fail(err, ERR_INVALID, "%d jobs are running already. Stop one with job.", MOST_BACKGROUND);
    if (!workspace_locate(&run->toolbox->workspace, workdir ? workdir : "", &shell->workdir, err))
        return false;
    return !workdir || file_is_folder(shell->workdir.real) ||
           fail(err, ERR_INVALID, "The `workdir` %s is not a folder, so nothing was run.",
                shell->workdir.shown);
}

static void authorize(void *ctx)
{
    struct tool_run *run = ctx;
    struct shell_state *shell = run->state;
    if (!sandboxing_decide(run)) {
        delay_start(&shell->trial, run->toolbox->loop, trial_poll_seconds, authorize, run);
        return;
    }
    /* The usual title is one short line, but the user must see all that is to run, and where that really is.
     */
    AUTO_BUF struct buf line = {0}, title = {0};
    append_title(&line, run->arguments);
    utf8_append_printable(&title, line.data, line.length);
    json_auto_t *display = json_pack("{s:o}", "title", json_text_of(&title));
    run_authorize(run, display, execute);
}

static void start(struct tool_run *run)
{
    struct shell_state *shell = run->state;
    struct error err;
    run->action.text = json_get_string(run->arguments, "command");
    if (!check(run, &err)) {
        run_fail(run, "%s", err.text);
        return;
    }
    if (json_get(run->arguments, "workdir")) {
        run->action.workdir = &shell->workdir;
        json_put(run->arguments, "workdir",
                 json_text(workspace_name(&run->toolbox->workspace, shell->workdir.shown)));
    }
    authorize(run);
}

static void stop(struct tool_run *run)
{
    struct shell_state *shell = run->state;
    job_stop(shell->job);
    delay_stop(&shell->trial);
    delay_stop(&shell->wait.poll);
    background_free(shell->wait.background); /* cancelled before the model heard its number */
    output_free(&shell->output);
    run->action.workdir = NULL;
    workspace_path_free(&shell->workdir);
}

/* A bare `timeout` is in milliseconds for Claude Code and opencode, and in seconds for pi. */
static bool adapt(json_t *arguments, struct error *err)
{
    double bare = json_number_value(json_get(arguments, "timeout"));
    double milliseconds = json_number_value(json_get(arguments, "timeout_ms"));
    const char *rights = json_get_string(arguments, "sandbox_permissions"); /* Codex's */
    if (rights && !str_equal(rights, "use_default") &&
        !arguments_set(arguments, "unsandboxed", json_true(), err))
        return false;
    if (bare >= 1000 && bare <= most_seconds)
        return fail(err, ERR_INVALID,
                    "A `timeout` of %g may be seconds or milliseconds, so nothing was run. Use `timeout_s`.",
                    bare);
    return (bare <= 0 ||
            arguments_set(arguments, "timeout_s", json_real(bare < 1000 ? bare : bare / 1000), err)) &&
           (milliseconds <= 0 || arguments_set(arguments, "timeout_s", json_real(milliseconds / 1000), err));
}

const struct tool builtin_shell = {
    .name = "shell",
    .description =
        "Run a command with bash (or sh, without it), and get its stdout and stderr. It has no input, "
        "and each call starts afresh. For files, prefer read, edit, grep and glob.",
    .parameters = {{"command", PARAMETER_COMMAND, true, .aliases = "cmd command_line"},
                   {"workdir", PARAMETER_STRING, false, "By default the working folder",
                    .aliases = "cwd dir directory dir_path working_dir working_directory"},
                   {"timeout_s", PARAMETER_SECONDS, false, "120 by default, 3600 at most",
                    .aliases = "timeout_sec timeout_secs timeout_seconds"},
                   {"background", PARAMETER_FLAG, false, "For a server or long work: see job",
                    .aliases = "run_in_background is_background"},
                   {"unsandboxed", PARAMETER_FLAG, false, "Asks the user to let it out of the sandbox",
                    .aliases = "dangerously_disable_sandbox with_escalated_permissions"},
                   {"sandbox_permissions", PARAMETER_STRING, .is_unlisted = true},
                   {"timeout", PARAMETER_SECONDS, .is_unlisted = true},
                   {"timeout_ms", PARAMETER_SECONDS, .is_unlisted = true}},
    /* Codex's and Copilot's hints on how long to wait and how much to show: stet waits for the end, and keeps
     * it all. A `prefix_rule` only suggests what "always" might cover. */
    .ignored =
        "yield_time_ms initial_wait mode=sync max_output_tokens max_output_length prefix_rule tty=false "
        "login=false login=true shell=bash shell=/bin/bash shell=/usr/bin/bash requires_approval=false",
    .adapt = adapt,
    .kind = "execute",
    .append_title = append_title,
    .effect = EFFECT_COMMAND,
    .state_size = sizeof(struct shell_state),
    .start = start,
    .stop = stop,
};
