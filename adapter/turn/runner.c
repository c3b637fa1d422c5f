/* The whole of a turn. Each state has one step, and the steps stand below in the order in which they run:
 *
 *   queued -> locking -> running a command -> saving the prompt -> running -> saving -> done
 */
#include <assert.h>
#include <string.h>

#include "base/log.h"
#include "message/message.h"
#include "store/retry.h"
#include "turn/engine.h"
#include "turn/unsent.h"

struct turn {
    enum turn_state state;
    turn_step_fn *step;
    void *step_ctx;
    struct retry retry;
    bool is_waiting, holds_lock, has_begun;
    struct outcome outcome;
    struct error error; /* what `outcome.error` points to */
};

struct runner {
    struct runner_options options;
    char *cwd;
    struct draft *draft;
    struct unsent *unsent;
    struct prompt_list queue;
    struct prompt_list taken; /* the turn's own prompt, then those that steered it */
    struct turn turn;
    struct delay next_turn;
    bool is_paused, is_closing;
    json_t *held_notices;
    json_t *command_ids; /* external id -> message id, for commands, which are not stored */
};

/* States */

#define TO(state) (1U << (state))

static const struct {
    const char *name;
    unsigned moves;
} states[] = {
    [TURN_QUEUED] = {"queued", TO(TURN_LOCKING)},
    [TURN_LOCKING] = {"locking",
                      TO(TURN_COMMAND) | TO(TURN_SAVING_PROMPT) | TO(TURN_RUNNING) | TO(TURN_DONE)},
    [TURN_COMMAND] = {"running a command", TO(TURN_SAVING_PROMPT) | TO(TURN_RUNNING) | TO(TURN_DONE)},
    [TURN_SAVING_PROMPT] = {"saving the prompt", TO(TURN_RUNNING) | TO(TURN_DONE)},
    [TURN_RUNNING] = {"running", TO(TURN_SAVING)},
    [TURN_SAVING] = {"saving", TO(TURN_DONE)},
    [TURN_DONE] = {"done", TO(TURN_QUEUED)},
};

static void move(struct runner *runner, enum turn_state state)
{
    assert(states[runner->turn.state].moves & TO(state));
    log_debug("Session %s: %s.", session_id(runner->options.session), states[state].name);
    runner->turn.state = state;
}

static bool enter(struct runner *runner, enum turn_state state, turn_step_fn *step)
{
    move(runner, state);
    return runner_step(runner, step, runner);
}

/* Steps */

static void run_step(void *ctx)
{
    struct runner *runner = ctx;
    struct turn *turn = &runner->turn;
    struct error err;
    const double busy_since = turn->retry.since;
    turn->retry.since = 0; /* unless it fails again, the store has stopped being busy */
    if (turn->step(turn->step_ctx, &err))
        return;
    turn->retry.since = busy_since;
    if (runner->is_closing || !retry_later(&turn->retry, runner->options.loop, &err, run_step, runner))
        runner_end(runner, NULL, &err);
}

bool runner_step(struct runner *runner, turn_step_fn *step, void *ctx)
{
    retry_stop(&runner->turn.retry);
    runner->turn.is_waiting = false;
    runner->turn.step = step;
    runner->turn.step_ctx = ctx;
    run_step(runner);
    return true;
}

bool runner_wait(struct runner *runner)
{
    if (runner->turn.state < TURN_RUNNING)
        unsent_keep(runner->unsent, TAILQ_FIRST(&runner->taken));
    return runner->turn.is_waiting = true;
}

void runner_wake(struct runner *runner)
{
    if (!runner->turn.is_waiting)
        return;
    runner->turn.is_waiting = false;
    delay_soon(&runner->turn.retry.delay, runner->options.loop, run_step, runner);
}

/* Prompts */

/* Gives a prompt that is in no list its last event, and frees it. */
static void release_prompt(struct runner *runner, struct prompt *prompt, struct event last)
{
    if (!runner->is_closing) /* else the editor may be gone, and the next load tells */
        unsent_drop(runner->unsent, prompt);
    last.ticket = prompt->ticket;
    prompt_free(prompt);
    runner_emit(runner, last);
}

static void drop_queued(struct runner *runner, struct prompt *prompt)
{
    TAILQ_REMOVE(&runner->queue, prompt, link);
    if (prompt->timing == PROMPT_ONLY_STEERS && !runner->is_closing) { /* its sender thinks it delivered */
        AUTO_BUF struct buf words = {0};
        AUTO_BUF struct buf report = {0};
        content_append_text(&words, prompt->content);
        unsent_append_report(&report, buf_text(&words));
        runner_say(runner, report.data);
    }
    release_prompt(runner, prompt,
                   (struct event){EVENT_STOP, .outcome = &(struct outcome){.stop_reason = "cancelled"}});
}

/* The id of the message that this prompt's key was used for before, or JSON null. */
static json_t *find_duplicate(const struct runner *runner, const struct prompt *prompt, struct error *err)
{
    const struct session *session = runner->options.session;
    if (!prompt->external_id)
        return json_null();
    const json_t *command = json_get(runner->command_ids, prompt->external_id);
    return command
               ? json_ref(command)
               : store_find_external(session_store(session), session_id(session), prompt->external_id, err);
}

static struct event repeat_of(const json_t *duplicate)
{
    return (struct event){EVENT_REPEAT, .message_id = json_string_value(duplicate)};
}

static void intake_free(struct intake *intake)
{
    json_decref(intake->before);
    json_decref(intake->after);
    json_decref(intake->settings);
}

/* What is true of every prompt: it goes in one commit with the folder that it was sent from, and with what
 * the engine adds. That commit also hides stet's keys, and gives a session its title. Returns what it added,
 * or JSON null if the engine is not ready. */
static json_t *commit_prompt(struct runner *runner, const struct prompt *prompt, struct error *err)
{
    CLEANUP(intake_free)
    struct intake intake = {.before = json_array(), .after = json_array(), .settings = json_object()};
    if (!runner->options.engine->prepare(runner->options.self, prompt, &intake, err))
        return NULL;
    if (runner->turn.is_waiting)
        return json_null();
    json_auto_t *tail = json_shallow_copy(intake.before);
    json_array_append_new(tail, prompt_message(prompt));
    json_array_extend(tail, intake.after);
    unsent_add_removals(runner->unsent, prompt, intake.settings);
    bool has_moved = !str_equal(runner->cwd, session_info(runner->options.session)->cwd);
    struct session_change change = {.cause = "prompt",
                                    .tail = tail,
                                    .native = intake.native,
                                    .cwd = has_moved ? runner->cwd : NULL,
                                    .settings = json_object_size(intake.settings) ? intake.settings : NULL};
    json_t *stored = runner_commit(runner, &change, err);
    if (!stored)
        return NULL;
    unsent_note_saved(runner->unsent, prompt);
    runner_emit(runner, (struct event){EVENT_PROMPT, .ticket = prompt->ticket, .message_id = prompt->id.text,
                                       .value = json_array_get(stored, json_array_size(intake.before))});
    return stored;
}

/* The turn */

static turn_step_fn take_lock, choose_work, run_command, save_prompt, save_work;

static void begin_next(void *ctx)
{
    struct runner *runner = ctx;
    struct prompt *prompt = TAILQ_FIRST(&runner->queue);
    if (runner->turn.state != TURN_QUEUED || !prompt)
        return;
    TAILQ_REMOVE(&runner->queue, prompt, link);
    TAILQ_INSERT_HEAD(&runner->taken, prompt, link);
    enter(runner, TURN_LOCKING, take_lock);
}

/* The command that the turn's prompt is, or NULL. Fills `line`. */
static const struct command *find_command(const struct runner *runner, struct slash_line *line)
{
    *line = prompt_slash_line(TAILQ_FIRST(&runner->taken));
    return line->name ? runner->options.engine->find_command(runner->options.self, line) : NULL;
}

static bool only_reads(const struct runner *runner)
{
    CLEANUP(slash_line_free) struct slash_line line = {0};
    const struct command *command = find_command(runner, &line);
    return command && command_only_reads(command, &line);
}

static bool take_lock(void *ctx, struct error *err)
{
    struct runner *runner = ctx;
    struct turn *turn = &runner->turn;
    if (!turn->holds_lock)
        turn->holds_lock = runner_lock(runner, err);
    if (!turn->holds_lock && !(err->kind == ERR_SESSION_BUSY && only_reads(runner) &&
                               session_refresh(runner->options.session, err)))
        return false;
    turn->has_begun = true;
    return (!turn->holds_lock || runner->options.engine->begin(runner->options.self, err)) &&
           runner_step(runner, choose_work, runner);
}

static void finish(struct runner *runner, struct event last);

static bool start_engine(struct runner *runner, const json_t *stored)
{
    move(runner, TURN_RUNNING);
    runner->options.engine->run(runner->options.self, TAILQ_FIRST(&runner->taken), stored);
    return true;
}

static bool choose_work(void *ctx, struct error *err)
{
    struct runner *runner = ctx;
    const struct prompt *prompt = TAILQ_FIRST(&runner->taken);
    if (runner->is_paused) /* as while the editor catches up */
        return runner_wait(runner);
    if (!prompt->content)
        return start_engine(runner, NULL);
    json_auto_t *duplicate = find_duplicate(runner, prompt, err);
    if (!duplicate)
        return false;
    if (json_is_string(duplicate)) {
        finish(runner, repeat_of(duplicate));
        return true;
    }
    runner_show_unsent(runner);
    CLEANUP(slash_line_free) struct slash_line line = {0};
    return find_command(runner, &line) ? enter(runner, TURN_COMMAND, run_command)
                                       : enter(runner, TURN_SAVING_PROMPT, save_prompt);
}

/* A command is not stored, but it is a message that the user sent, and gets an id like any other. */
static void acknowledge_command(struct runner *runner, const struct prompt *prompt)
{
    struct id id = id_ordered();
    json_auto_t *message = json_pack("{s:O}", "content", prompt->content);
    if (prompt->external_id)
        json_put(runner->command_ids, prompt->external_id, json_string(id.text));
    runner_emit(runner, (struct event){EVENT_PROMPT, .ticket = prompt->ticket, .message_id = id.text,
                                       .value = message});
}

static bool run_command(void *ctx, struct error *err)
{
    struct runner *runner = ctx;
    struct prompt *prompt = TAILQ_FIRST(&runner->taken);
    struct session *session = runner->options.session;
    CLEANUP(slash_line_free) struct slash_line line = {0};
    const struct command *command = find_command(runner, &line);
    if (!command) /* the engine has claimed its name while the store was busy */
        return enter(runner, TURN_SAVING_PROMPT, save_prompt);
    CLEANUP(command_args_free)
    struct command_args args = {session, runner->cwd, line.name, line.argument,
                                .engine = runner->options.self};
    const int64_t revision = session_info(session)->revision;
    if (!command_run(command, &args, err))
        return false;

    acknowledge_command(runner, prompt);
    if (args.compacts) {
        str_assign(&prompt->focus, *line.argument ? line.argument : NULL);
        return start_engine(runner, NULL);
    }
    if (runner->turn.holds_lock)
        runner_emit(runner, (struct event){EVENT_REWRITTEN, .revision = revision});
    if (session_info(session)->revision != revision)
        runner_emit(runner, (struct event){.kind = EVENT_USAGE});
    buf_puts(&args.reply, args.prompt ? "\n\n" : "");
    runner_say(runner, buf_text(&args.reply));
    if (!args.prompt)
        return runner_end(runner, "end_turn", NULL);
    prompt_replace(prompt, args.prompt);
    return enter(runner, TURN_SAVING_PROMPT, save_prompt);
}

static bool save_prompt(void *ctx, struct error *err)
{
    struct runner *runner = ctx;
    json_auto_t *stored = commit_prompt(runner, TAILQ_FIRST(&runner->taken), err);
    if (!json_is_array(stored))
        return stored != NULL;
    json_each(runner->held_notices, i, notice)
        runner_notify(runner, "%s", json_string_value(notice));
    json_array_clear(runner->held_notices);
    return start_engine(runner, stored);
}

static struct prompt *first_steering(const struct runner *runner)
{
    struct prompt *prompt;
    TAILQ_FOREACH(prompt, &runner->queue, link)
        if (prompt->timing != PROMPT_WAITS)
            break;
    return prompt;
}

bool runner_has_steering(const struct runner *runner)
{
    return first_steering(runner) != NULL;
}

json_t *runner_take_steering(struct runner *runner, struct error *err)
{
    struct prompt *prompt = first_steering(runner);
    assert(prompt && runner->turn.state == TURN_RUNNING);
    json_auto_t *duplicate = find_duplicate(runner, prompt, err);
    json_t *stored = json_is_null(duplicate) ? commit_prompt(runner, prompt, err)
                     : duplicate             ? json_array()
                                             : NULL;
    if (!stored)
        return NULL;
    TAILQ_REMOVE(&runner->queue, prompt, link);
    if (json_is_string(duplicate))
        release_prompt(runner, prompt, repeat_of(duplicate));
    else
        TAILQ_INSERT_TAIL(&runner->taken, prompt, link);
    return stored;
}

static void finish_with_outcome(struct runner *runner)
{
    struct outcome outcome = runner->turn.outcome;
    struct error error = runner->turn.error;
    outcome.error = outcome.error ? &error : NULL;
    finish(runner, (struct event){EVENT_STOP, .outcome = &outcome});
    json_decref(outcome.usage);
    json_decref(outcome.rpc_result);
    json_decref(outcome.rpc_error);
}

static bool save_work(void *ctx, struct error *err)
{
    struct runner *runner = ctx;
    struct outcome *outcome = &runner->turn.outcome;
    bool is_saved = runner->options.engine->save(runner->options.self, outcome, err);
    /* A turn that is cut short by a close has its drafts, which the next lock commits. */
    if (!is_saved &&
        !(runner->is_closing && err->kind == ERR_STORE_BUSY && str_equal(outcome->stop_reason, "cancelled")))
        return false;
    finish_with_outcome(runner);
    return true;
}

static bool end_turn(struct runner *runner, struct outcome outcome)
{
    struct turn *turn = &runner->turn;
    json_decref(turn->outcome.usage);
    json_decref(turn->outcome.rpc_result);
    json_decref(turn->outcome.rpc_error);
    turn->outcome = outcome;
    if (outcome.error) {
        turn->error = *outcome.error;
        turn->outcome.error = &turn->error;
    }
    if (turn->state == TURN_RUNNING)
        return enter(runner, TURN_SAVING, save_work);
    finish_with_outcome(runner);
    return true;
}

bool runner_end(struct runner *runner, const char *stop_reason, const struct error *err)
{
    return end_turn(runner, (struct outcome){.stop_reason = stop_reason, .error = err});
}

bool runner_answer(struct runner *runner, const json_t *rpc_result, const json_t *rpc_error)
{
    return end_turn(runner,
                    (struct outcome){.rpc_result = json_ref(rpc_result), .rpc_error = json_ref(rpc_error)});
}

static void finish(struct runner *runner, struct event last)
{
    struct turn *turn = &runner->turn;
    move(runner, TURN_DONE);
    retry_stop(&turn->retry);
    if (turn->has_begun)
        runner->options.engine->end(runner->options.self);
    if (turn->holds_lock)
        session_unlock(runner->options.session);
    for (struct prompt *prompt = TAILQ_FIRST(&runner->queue), *next; prompt; prompt = next) {
        next = TAILQ_NEXT(prompt, link);
        if (prompt->timing == PROMPT_ONLY_STEERS)
            drop_queued(runner, prompt);
    }
    struct prompt *first = TAILQ_FIRST(&runner->taken);
    TAILQ_INIT(&runner->taken);
    move(runner, TURN_QUEUED);
    *turn = (struct turn){0};

    struct outcome shared = last.outcome ? *last.outcome : (struct outcome){0};
    shared.usage = NULL; /* it is counted once, for the turn's own prompt */
    for (struct prompt *prompt = first, *next; prompt; prompt = next) {
        next = TAILQ_NEXT(prompt, link);
        release_prompt(runner, prompt, last);
        last.outcome = &shared;
    }
    if (!TAILQ_EMPTY(&runner->queue))
        delay_soon(&runner->next_turn, runner->options.loop, begin_next, runner);
}

/* From outside */

void runner_submit(struct runner *runner, const struct prompt_request *request)
{
    struct prompt *prompt = prompt_new(request);
    CLEANUP(slash_line_free) struct slash_line line = prompt_slash_line(prompt);
    if (str_equal(line.name, "steer") && *line.argument &&
        runner->options.engine->find_command(runner->options.self, &line))
        prompt_make_steering(prompt, &line);

    /* A retry is answered at once, though its first attempt may still be running. A failure can wait: the
     * turn looks again. */
    struct error ignored;
    json_auto_t *duplicate = find_duplicate(runner, prompt, &ignored);
    if (json_is_string(duplicate)) {
        release_prompt(runner, prompt, repeat_of(duplicate));
        return;
    }
    if (runner_is_working(runner))
        unsent_keep(runner->unsent, prompt);
    TAILQ_INSERT_TAIL(&runner->queue, prompt, link);
    begin_next(runner); /* at once, so that a cancel right behind it finds the prompt saved */
}

static bool is_taken(const struct runner *runner, const void *ticket)
{
    const struct prompt *prompt;
    TAILQ_FOREACH(prompt, &runner->taken, link)
        if (prompt->ticket == ticket)
            return true;
    return false;
}

/* A NULL `ticket` drops them all. */
static void drop_from_queue(struct runner *runner, const void *ticket)
{
    for (struct prompt *prompt = TAILQ_FIRST(&runner->queue), *next; prompt; prompt = next) {
        next = TAILQ_NEXT(prompt, link);
        if (!ticket || prompt->ticket == ticket)
            drop_queued(runner, prompt);
    }
}

static bool is_before_engine(const struct runner *runner)
{
    return runner->turn.state > TURN_QUEUED && runner->turn.state < TURN_RUNNING;
}

void runner_cancel(struct runner *runner, const void *ticket, const json_t *rpc_params)
{
    if (!ticket || is_taken(runner, ticket)) {
        if (is_before_engine(runner))
            runner_end(runner, "cancelled", NULL);
        runner->options.engine->cancel(runner->options.self, rpc_params);
    }
    drop_from_queue(runner, ticket);
}

void runner_set_paused(struct runner *runner, bool paused)
{
    if (runner->is_paused == paused)
        return;
    runner->is_paused = paused;
    runner->options.engine->pause(runner->options.self, paused);
    if (!paused)
        runner_wake(runner);
}

struct runner *runner_new(const struct runner_options *options)
{
    struct runner *runner = xmalloc(sizeof *runner);
    *runner = (struct runner){
        .options = *options,
        .cwd = xstrdup(options->cwd),
        .draft = draft_new(options->loop, options->session, options->engine->show, options->self),
        .unsent = unsent_new(options->loop, options->session),
        .held_notices = json_array(),
        .command_ids = json_object(),
    };
    TAILQ_INIT(&runner->queue);
    TAILQ_INIT(&runner->taken);
    return runner;
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    runner->is_closing = true;
    if (!runner->options.is_unseen)
        draft_drain(runner->draft);
    if (runner->turn.state == TURN_RUNNING)
        runner->options.engine->cancel(runner->options.self, NULL);
    if (runner->turn.state == TURN_SAVING)
        run_step(runner);
    else if (runner->turn.state != TURN_QUEUED)
        runner_end(runner, "cancelled", NULL);
    drop_from_queue(runner, NULL);
    delay_stop(&runner->next_turn);

    runner->options.engine->close(runner->options.self);
    draft_free(runner->draft);
    unsent_free(runner->unsent);
    json_decref(runner->held_notices);
    json_decref(runner->command_ids);
    free(runner->cwd);
    free(runner);
}

/* For engines and observers */

bool runner_lock(struct runner *runner, struct error *err)
{
    if (!draft_flush(runner->draft, err) || !session_lock(runner->options.session, err))
        return false;
    runner_emit(runner, (struct event){.kind = EVENT_LOCKED});
    return true;
}

json_t *runner_commit(struct runner *runner, const struct session_change *change, struct error *err)
{
    json_t *stored = session_commit(runner->options.session, change, err);
    json_each(stored, i, message)
        draft_forget(runner->draft, message_id(message));
    if (stored)
        runner_emit(runner, (struct event){.kind = EVENT_SAVED});
    return stored;
}

json_t *runner_append(struct runner *runner, const json_t *message, const char *cause, struct error *err)
{
    json_auto_t *tail = json_pack("[O]", message);
    json_auto_t *stored = runner_commit(runner, &(struct session_change){.cause = cause, .tail = tail}, err);
    return json_ref(json_array_get(stored, 0));
}

void runner_emit(struct runner *runner, struct event event)
{
    runner->options.observer->on_event(runner->options.ctx, &event);
}

void runner_say(struct runner *runner, const char *text)
{
    runner_emit(runner,
                (struct event){EVENT_TEXT, .message_id = id_ordered().text, .text = {text, strlen(text)}});
}

void runner_notify(struct runner *runner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (runner->turn.state != TURN_QUEUED)
        runner_emit(runner, (struct event){EVENT_NOTICE, .text = {text, strlen(text)}});
    else
        json_array_append_new(runner->held_notices, json_text(text));
}

void runner_show_unsent(struct runner *runner)
{
    AUTO_BUF struct buf report = {0};
    unsent_append_abandoned(runner->unsent, &report);
    if (report.length)
        runner_say(runner, report.data);
}

void runner_ask(struct runner *runner, struct question *question)
{
    runner->options.observer->ask(runner->options.ctx, question);
}

void runner_withdraw(struct runner *runner, struct question *question)
{
    runner->options.observer->withdraw(runner->options.ctx, question);
}

bool runner_is_working(const struct runner *runner)
{
    return runner->turn.state != TURN_QUEUED || !TAILQ_EMPTY(&runner->queue);
}

enum turn_state runner_state(const struct runner *runner)
{
    return runner->turn.state;
}

const char *runner_prompt_id(const struct runner *runner)
{
    return runner->turn.state >= TURN_RUNNING ? TAILQ_FIRST(&runner->taken)->id.text : NULL;
}

bool runner_is_paused(const struct runner *runner)
{
    return runner->is_paused;
}

struct draft *runner_draft(const struct runner *runner)
{
    return runner->draft;
}

const char *runner_cwd(const struct runner *runner)
{
    return runner->cwd;
}

void runner_set_cwd(struct runner *runner, const char *cwd)
{
    str_assign(&runner->cwd, cwd);
}
