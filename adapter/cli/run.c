/* `stet run`: one turn from the shell. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "agent/conversation.h"
#include "base/delay.h"
#include "base/file.h"
#include "base/utf8.h"
#include "cli/console.h"
#include "cli/input.h"
#include "exchange/export/document.h"
#include "message/message.h"
#include "rpc/rpc.h"
#include "session/upkeep.h"

static const char help[] =
    "Usage: stet run [--session ID] PROMPT\n"
    "\n"
    "Takes one turn in this folder, prints the reply, and keeps it in the history. With - as\n"
    "the prompt, reads it from stdin. On a terminal it asks before a tool that needs permission;\n"
    "elsewhere such a tool is refused, unless --mode allows it.\n"
    "\n"
    "  --session ID   go on with this session, in its own folder; any unique prefix will do\n"
    "\n"
    "Examples:\n"
    "  stet run 'What does main.c do?'\n"
    "  stet run --mode edit --session 3f2a 'Now fix it'\n"
    "  git diff | stet run -\n";

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct run {
    struct ev_loop *loop;
    ev_signal signals[COUNT_OF(stop_signals)];
    struct runner *runner;
    bool is_mid_line, has_ended, succeeded;
    struct error failure;
};

struct asking {
    struct run *run;
    struct delay delay;
};

static void on_signal(struct ev_loop *loop, ev_signal *signal, int events)
{
    (void)loop, (void)events;
    struct run *run = signal->data;
    runner_cancel(run->runner, NULL, NULL);
}

static void catch_signals(struct run *run)
{
    for (size_t i = 0; i < COUNT_OF(run->signals); i++) {
        ev_signal_init(&run->signals[i], on_signal, stop_signals[i]);
        run->signals[i].data = run;
        ev_signal_start(run->loop, &run->signals[i]);
    }
}

static void release_signals(struct run *run)
{
    for (size_t i = 0; i < COUNT_OF(run->signals); i++)
        ev_signal_stop(run->loop, &run->signals[i]);
}

static void end_line(struct run *run)
{
    if (run->is_mid_line)
        console_write("\n", 1);
    run->is_mid_line = false;
    console_flush();
}

static void on_stop(struct run *run, const struct outcome *stop)
{
    end_line(run);
    run->has_ended = true;
    run->succeeded = str_equal(stop->stop_reason, "end_turn");
    if (stop->error)
        run->failure = *stop->error;
    else
        error_set(&run->failure, ERR_AGENT, "The turn stopped early: %s.", stop->stop_reason);
    ev_break(run->loop, EVBREAK_ALL);
}

static const char *title_of(const json_t *call)
{
    const char *title = json_get_string(json_get(call, "display"), "title");
    return title ? title : "a tool";
}

static void on_event(void *ctx, const struct event *event)
{
    struct run *run = ctx;
    if (event->kind == EVENT_TEXT) {
        console_text(event->text.start, event->text.length);
        console_flush();
        run->is_mid_line = event->text.length && event->text.start[event->text.length - 1] != '\n';
    } else if (event->kind == EVENT_CALL_DONE || event->kind == EVENT_CALL) {
        end_line(run);
        if (event->kind == EVENT_CALL_DONE)
            console_note("[%s] %s", json_get_bool(event->value, "isError") ? "failed" : "done",
                         title_of(event->call.call));
    } else if (event->kind == EVENT_NOTICE) {
        end_line(run);
        console_note("%s", event->text.start);
    } else if (event->kind == EVENT_STOP) {
        on_stop(run, event->outcome);
    }
}

/* What a call would do: its diff, or else its arguments. A command's title already holds all of it. */
static void show_request(const json_t *call)
{
    CLEANUP(document_call_free) struct document_call view;
    document_call_init(&view, call);
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s\n%s", title_of(call), str_equal(view.kind, "execute") ? "" : buf_text(&view.input));
    json_each(view.diffs, i, diff)
        buf_add_json_text(&text, json_get(diff, "hunks"));
    buf_truncate(&text, text.length - (text.data[text.length - 1] == '\n'));
    AUTO_BUF struct buf printable = {0}; /* so that a NUL does not hide the rest */
    utf8_append_printable(&printable, text.data, text.length);
    console_note("%s", buf_text(&printable));
}

/* The loop stands still meanwhile, so Ctrl-C ends the process outright. Everything so far is saved. */
static bool confirm(struct run *run, const json_t *call)
{
    release_signals(run);
    /* What was typed before the question is no answer to it. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    clearerr(stdin);
    show_request(call);
    bool allowed = console_confirm("Allow?");
    catch_signals(run);
    return allowed;
}

/* Only permissions are asked, since a shell has no buffers or terminal to offer. */
static void answer_permission(void *ctx)
{
    struct question *question = ctx;
    AUTO_FREE struct asking *asking = question->pending;
    /* The question's own display has the whole command, the diff, and where a path or a redirect leads. */
    json_auto_t *call = json_shallow_copy(question->call.call);
    json_put(call, "display", json_ref(json_get(question->details, "display")));
    bool can_ask = isatty(STDIN_FILENO);
    if (!can_ask)
        console_note("Refused, since there is no terminal to ask on (see --mode): %s", title_of(call));
    struct error nobody;
    error_set(&nobody, ERR_CANCELLED,
              "stet runs from a script, with no terminal to ask on, so say what you need.");
    json_auto_t *answer =
        can_ask ? json_string(confirm(asking->run, call) ? "allow_once" : "reject_once") : NULL;
    question->answer(question, answer, answer ? NULL : &nobody);
}

static void ask(void *ctx, struct question *question)
{
    struct run *run = ctx;
    struct asking *asking = xmalloc(sizeof *asking);
    *asking = (struct asking){.run = run};
    question->pending = asking;
    delay_start(&asking->delay, run->loop, 0, answer_permission, question);
}

static void withdraw(void *ctx, struct question *question)
{
    (void)ctx;
    struct asking *asking = question->pending;
    delay_stop(&asking->delay);
    free(asking);
}

static bool take_turn(struct agent *agent, struct session *session, const struct buf *prompt,
                      struct error *err)
{
    static const struct observer observer = {on_event, ask, withdraw};
    struct run run = {.loop = agent->loop};
    const struct session_info *info = session_info(session);
    struct conversation_options options = {.cwd = info->cwd,
                                           .directories = json_get(info->settings, "directories")};
    struct conversation *conversation = conversation_new(agent, session, &options, &observer, &run);
    run.runner = conversation_runner(conversation);
    if (!choices_obey_flags(conversation_choices(conversation), err)) {
        runner_free(run.runner);
        return false;
    }

    catch_signals(&run);
    json_auto_t *content = json_pack("[o]", content_text_block(json_text_of(prompt)));
    runner_submit(run.runner, &(struct prompt_request){.ticket = &run, .content = content});
    if (!run.has_ended)
        ev_run(run.loop, 0);
    release_signals(&run);
    runner_free(run.runner);
    *err = run.failure;
    return run.succeeded;
}

static bool read_prompt(const struct invocation *call, struct buf *prompt, struct error *err)
{
    if (call->argc != 1 || !str_equal(call->argv[0], "-")) {
        for (int i = 0; i < call->argc; i++)
            buf_printf(prompt, "%s%s", i ? " " : "", call->argv[i]);
        return true;
    }
    return input_read_all(prompt, RPC_LINE_LIMIT, err) && input_decode_text(prompt, err);
}

static struct session *open_session(struct store *store, const char *prefix, struct error *err)
{
    if (prefix) {
        AUTO_FREE char *id = cli_find_session(store, prefix, err);
        return id ? session_open(store, id, err) : NULL;
    }
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    if (!cwd)
        error_set_errno(err, "Cannot tell the working directory");
    return cwd ? session_create(store, &(struct session_info){.cwd = cwd, .agent = "stet"}, err) : NULL;
}

enum exit_code cli_run(struct invocation *call)
{
    const char *prefix = NULL;
    cli_parse(call, (const struct option_spec[]){{"--session", &prefix, NULL}, {0}}, help);
    struct error err;
    AUTO_BUF struct buf prompt = {0};
    if (!read_prompt(call, &prompt, &err))
        return cli_fail(&err);
    if (utf8_is_blank(buf_text(&prompt), prompt.length))
        return cli_usage("run needs a prompt, as in: stet run 'What does main.c do?'");

    signal(SIGPIPE, SIG_IGN); /* the turn is saved whether or not anyone reads it */
    struct agent *agent = agent_new(ev_default_loop(0), call->config);
    /* A stored session has a model of its own. */
    AUTO_STORE struct store *store =
        prefix || agent_check_model(agent, &err)
            ? cli_open_store(call, prefix ? CLI_STORE_EXISTING : CLI_STORE_CREATE, &err)
            : NULL;
    AUTO_SESSION struct session *session = store ? open_session(store, prefix, &err) : NULL;
    struct upkeep *upkeep = session ? upkeep_start(agent->loop, store, call->config, call->program) : NULL;
    bool ok = session && take_turn(agent, session, &prompt, &err);
    upkeep_stop(upkeep);
    if (session && !prefix)
        console_note("session %s", session_id(session));
    agent_free(agent);
    return console_finish(ok, &err);
}
