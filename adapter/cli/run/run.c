/* `stet run`: one turn from the shell. */
#include <signal.h>
#include <unistd.h>

#include "agent/conversation.h"
#include "base/delay.h"
#include "base/file.h"
#include "cli/console.h"
#include "cli/import.h"
#include "cli/run/prompt.h"
#include "cli/run/question.h"
#include "cli/run/report.h"
#include "session/upkeep.h"

static const char help[] =
    "Usage: stet run [OPTIONS] PROMPT [-]\n"
    "\n"
    "Takes one turn in this folder, prints the reply, and keeps it in the history. A - after the\n"
    "prompt attaches stdin; alone, it makes stdin the prompt. On a terminal it asks before a tool\n"
    "that needs permission; elsewhere such a tool is refused, unless --mode or --allow allows it.\n"
    "\n"
    "  --session ID     go on with this session, in its own folder; any unique prefix will do\n"
    "  --continue       go on with stet's latest session in this folder\n"
    "  --cwd FOLDER     work in this folder\n"
    "  --file FILE      attach a text file or an image; may be repeated\n"
    "  --allow RULE     add a permission rule for this run; may be repeated\n"
    "  --deny RULE      the same, to forbid\n"
    "  --effort LEVEL   of reasoning: default, none, minimal, low, medium, high, xhigh or max\n"
    "  --json           print one object a line; the last is the result\n"
    "\n"
    "Examples:\n"
    "  stet run 'What does main.c do?'\n"
    "  stet run --continue --mode edit --allow 'shell(make *)' 'Now fix it'\n"
    "  git diff | stet run --json 'Review this' - | tail -n 1 | jq -r .text\n";

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct run {
    const char *prefix;
    bool continues;
    char *cwd; /* NULL unless --cwd names one */
    struct run_report report;
    struct ev_loop *loop;
    ev_signal signals[COUNT_OF(stop_signals)];
    struct runner *runner;
    bool has_ended, succeeded;
    struct error failure;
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

static void on_event(void *ctx, const struct event *event)
{
    struct run *run = ctx;
    run_report_event(&run->report, event);
    if (event->kind != EVENT_STOP)
        return;
    const struct outcome *stop = event->outcome;
    run->has_ended = true;
    run->succeeded = str_equal(stop->stop_reason, "end_turn") && !stop->command_failed;
    if (stop->error)
        run->failure = *stop->error;
    else if (stop->command_failed)
        error_set(&run->failure, ERR_INVALID, "The command was not carried out.");
    else
        error_set(&run->failure, ERR_AGENT, "The turn stopped early: %s.", stop->stop_reason);
    ev_break(run->loop, EVBREAK_ALL);
}

/* Questions. Only permissions and choices are asked, since a shell has no buffers or forms to offer. */

struct waiting_question {
    struct run *run;
    struct delay delay;
};

/* The loop stands still meanwhile, so Ctrl-C ends the process outright. Everything so far is saved. */
static void answer_question(void *ctx)
{
    struct question *question = ctx;
    AUTO_FREE struct waiting_question *waiting = question->pending;
    const bool waits = isatty(STDIN_FILENO);
    struct error err;
    run_report_end_line(&waiting->run->report);
    if (waits)
        release_signals(waiting->run);
    json_auto_t *answer = run_question_ask(question, &err);
    if (waits)
        catch_signals(waiting->run);
    question->answer(question, answer, answer ? NULL : &err);
}

static void ask(void *ctx, struct question *question)
{
    struct waiting_question *waiting = question->pending = xmalloc(sizeof *waiting);
    *waiting = (struct waiting_question){.run = ctx};
    delay_start(&waiting->delay, waiting->run->loop, 0, answer_question, question);
}

static void withdraw(void *ctx, struct question *question)
{
    (void)ctx;
    AUTO_FREE struct waiting_question *waiting = question->pending;
    delay_stop(&waiting->delay);
}

/* The turn */

static bool take_turn(struct run *run, struct agent *agent, struct session *session, const json_t *content,
                      struct error *err)
{
    static const struct observer observer = {on_event, ask, withdraw};
    const struct session_info *info = session_info(session);
    const struct conversation_options options = {.cwd = run->cwd ? run->cwd : info->cwd,
                                                 .directories = json_get(info->settings, "directories"),
                                                 .editor_choices = isatty(STDIN_FILENO)};
    run->loop = agent->loop;
    run_report_begin(&run->report, session);
    struct conversation *conversation = conversation_new(agent, session, &options, &observer, run);
    run->runner = conversation_runner(conversation);
    if (choices_obey_flags(conversation_choices(conversation), &run->failure)) {
        catch_signals(run);
        runner_submit(run->runner, &(struct prompt_request){.tag = run, .content = content});
        if (!run->has_ended)
            ev_run(run->loop, 0);
        release_signals(run);
    }
    runner_free(run->runner);
    *err = run->failure;
    return run->succeeded;
}

static bool take_first(void *id, const struct session_info *info)
{
    str_assign(id, info->id);
    return false;
}

/* Not another agent's, which the user would not expect to be sent to this provider. */
static char *find_latest(struct store *store, const char *cwd, struct error *err)
{
    char *id = NULL;
    if (store_list_sessions(store, &(struct session_filter){.cwd = cwd, .agent = "stet"}, take_first, &id,
                            err) &&
        !id)
        error_set(err, ERR_NOT_FOUND,
                  "stet has no session in %s to continue; leave out --continue to start one.", cwd);
    return id;
}

static struct session *open_session(const struct run *run, struct store *store, struct error *err)
{
    AUTO_FREE char *cwd = run->cwd ? xstrdup(run->cwd) : getcwd(NULL, 0);
    if (!cwd && !run->prefix) {
        error_set_errno(err, "Cannot tell the working directory");
        return NULL;
    }
    if (!run->prefix && !run->continues)
        return session_create(store, &(struct session_info){.cwd = cwd, .agent = "stet"}, err);
    AUTO_FREE char *id =
        run->prefix ? cli_find_session(store, run->prefix, err) : find_latest(store, cwd, err);
    return id ? session_open(store, id, err) : NULL;
}

static enum exit_code carry_out(struct run *run, const struct invocation *args, const json_t *content)
{
    struct error err;
    const bool is_new = !run->prefix && !run->continues;
    struct agent *agent = agent_new(ev_default_loop(0), args->config);
    /* A stored session has a model of its own. */
    AUTO_STORE struct store *store =
        !is_new || agent_check_model(agent, &err)
            ? cli_open_store_for_agent(args, is_new ? CLI_STORE_CREATE : CLI_STORE_EXISTING, &err)
            : NULL;
    AUTO_SESSION struct session *session = store ? open_session(run, store, &err) : NULL;
    struct upkeep *upkeep = session ? upkeep_start(agent->loop, store, args->config, args->program) : NULL;
    const bool ok = session && take_turn(run, agent, session, content, &err);
    upkeep_stop(upkeep);
    run_report_finish(&run->report, ok ? NULL : &err);
    if (session && !run->prefix && !run->report.as_json)
        console_note("session %s", session_id(session));
    agent_free(agent);
    return console_finish(ok, &err);
}

/* Options */

static bool resolve_folder(struct run *run, const char *cwd, struct error *err)
{
    run->cwd = cwd ? realpath(cwd, NULL) : NULL;
    return !cwd || (run->cwd && file_is_folder(run->cwd)) ||
           fail(err, ERR_INVALID, "--cwd must name a folder, and '%s' is none.", cwd);
}

static void run_free(struct run *run)
{
    free(run->cwd);
}

enum exit_code cli_run(struct invocation *args)
{
    CLEANUP(run_free) struct run run = {0};
    const char *cwd = NULL, *repeated;
    const struct option_spec options[] = {{"--session", &run.prefix, NULL},
                                          {"--continue", NULL, &run.continues},
                                          {"--cwd", &cwd, NULL},
                                          {"--file", &repeated, NULL},
                                          {"--allow", &repeated, NULL},
                                          {"--deny", &repeated, NULL},
                                          {"--effort", &args->flags.effort, NULL},
                                          {"--json", NULL, &run.report.as_json},
                                          {0}};
    cli_parse(args, options, help);
    AUTO_STRING_LIST struct string_list files = cli_values_of(args, "--file");
    AUTO_STRING_LIST struct string_list allowed = cli_values_of(args, "--allow");
    AUTO_STRING_LIST struct string_list denied = cli_values_of(args, "--deny");
    struct error err;
    if (run.prefix && run.continues)
        return cli_usage("Give either --session or --continue.");
    if (!resolve_folder(&run, cwd, &err) || !config_add_rules(args->config, "allow", &allowed, &err) ||
        !config_add_rules(args->config, "deny", &denied, &err))
        return cli_usage("%s", err.text);

    signal(SIGPIPE, SIG_IGN); /* the turn is saved whether or not anyone reads it */
    json_auto_t *content = run_prompt_read(args->argc, args->argv, &files, &err);
    if (!content) {
        run_report_finish(&run.report, &err);
        return console_finish(false, &err);
    }
    if (!json_array_size(content))
        return cli_usage("run needs a prompt, as in: stet run 'What does main.c do?'");
    cli_import_if_automatic(args); /* for /search and search_history */
    return carry_out(&run, args, content);
}
