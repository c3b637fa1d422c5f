/* The whole of a turn. Each state has one step, and the steps stand below in the order in which they run:
 *
 *   queued, locking, [running a command, [restoring files]], saving the prompt,
 *   [scanning], running, [recording], saving, done
 */
#include <assert.h>

#include "base/log.h"
#include "session/files.h"
#include "turn/files/report.h"
#include "turn/runner_state.h"

/* States */

#define TO(state) (1U << (state))
#define TO_WORK (TO(TURN_COMMAND) | TO(TURN_SAVING_PROMPT) | TO(TURN_RUNNING) | TO(TURN_DONE))

static const struct {
    const char *name;
    unsigned moves;
} states[] = {
    [TURN_QUEUED] = {"queued", TO(TURN_LOCKING)},
    [TURN_LOCKING] = {"locking", TO(TURN_RESTORING) | TO_WORK},
    [TURN_COMMAND] = {"running a command",
                      TO(TURN_RESTORING) | TO(TURN_SAVING_PROMPT) | TO(TURN_RUNNING) | TO(TURN_DONE)},
    [TURN_RESTORING] = {"restoring files", TO_WORK},
    [TURN_SAVING_PROMPT] = {"saving the prompt", TO(TURN_SCANNING) | TO(TURN_RUNNING) | TO(TURN_DONE)},
    [TURN_SCANNING] = {"scanning the workspace", TO(TURN_RUNNING) | TO(TURN_DONE)},
    [TURN_RUNNING] = {"running", TO(TURN_RECORDING) | TO(TURN_SAVING)},
    [TURN_RECORDING] = {"recording what changed", TO(TURN_SAVING)},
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
    if (runner->turn.state <= TURN_SAVING_PROMPT)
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
    watch_collect(runner->watch);
    return (!turn->holds_lock || runner->options.engine->begin(runner->options.self, err)) &&
           runner_step(runner, choose_work, runner);
}

static void finish(struct runner *runner, struct event last);

static void start_engine(void *ctx)
{
    struct runner *runner = ctx;
    json_auto_t *stored = json_ref(runner->turn.stored); /* the turn may end inside the call */
    move(runner, TURN_RUNNING);
    runner->options.engine->run(runner->options.self, TAILQ_FIRST(&runner->taken), stored);
}

static bool restore_files(struct runner *runner, const struct restore_request *request, restore_done_fn *done)
{
    move(runner, TURN_RESTORING);
    runner->turn.restore = restore_start(runner->options.loop, request, done, runner);
    return true;
}

static void on_restore_resumed(void *ctx, const json_t *report)
{
    struct runner *runner = ctx;
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, "The restore of files that was cut short is now finished.");
    report_append(&text, report);
    buf_puts(&text, "\n\n");
    runner->turn.restore = NULL;
    runner_say(runner, text.data);
    runner_step(runner, choose_work, runner);
}

static bool choose_work(void *ctx, struct error *err)
{
    struct runner *runner = ctx;
    struct turn *turn = &runner->turn;
    const struct prompt *prompt = TAILQ_FIRST(&runner->taken);
    if (turn->is_cancelled)
        return runner_end(runner, "cancelled", NULL);
    if (runner->is_paused) /* as while the editor catches up */
        return runner_wait(runner);
    if (!prompt->content) {
        start_engine(runner);
        return true;
    }
    struct restore_request unfinished = {.session = runner->options.session, .cwd = runner->cwd};
    if (turn->holds_lock && !turn->has_resumed_restore && restore_is_unfinished(&unfinished))
        return turn->has_resumed_restore = restore_files(runner, &unfinished, on_restore_resumed);
    json_auto_t *duplicate = intake_find_duplicate(runner, prompt, err);
    if (!duplicate)
        return false;
    if (json_is_string(duplicate)) {
        finish(runner, intake_repeat_of(duplicate));
        return true;
    }
    runner_show_leftovers(runner);
    CLEANUP(slash_line_free) struct slash_line line = {0};
    return find_command(runner, &line) ? enter(runner, TURN_COMMAND, run_command)
                                       : enter(runner, TURN_SAVING_PROMPT, save_prompt);
}

static bool answer_command(struct runner *runner)
{
    struct turn *turn = &runner->turn;
    buf_puts(&turn->command.reply, turn->command.prompt ? "\n\n" : "");
    runner_say(runner, buf_text(&turn->command.reply));
    if (turn->is_cancelled || !turn->command.prompt)
        return runner_end(runner, turn->is_cancelled ? "cancelled" : "end_turn", NULL);
    prompt_replace(TAILQ_FIRST(&runner->taken), turn->command.prompt);
    return enter(runner, TURN_SAVING_PROMPT, save_prompt);
}

static void on_restored(void *ctx, const json_t *report)
{
    struct runner *runner = ctx;
    runner->turn.restore = NULL;
    report_append(&runner->turn.command.reply, report);
    answer_command(runner);
}

static bool run_command(void *ctx, struct error *err)
{
    struct runner *runner = ctx;
    const struct engine *engine = runner->options.engine;
    struct prompt *prompt = TAILQ_FIRST(&runner->taken);
    struct session *session = runner->options.session;
    CLEANUP(slash_line_free) struct slash_line line = {0};
    const struct command *command = find_command(runner, &line);
    if (!command) /* the engine has claimed its name while the store was busy */
        return enter(runner, TURN_SAVING_PROMPT, save_prompt);
    struct command_args *args = &runner->turn.command;
    command_args_free(args);
    *args =
        (struct command_args){session, runner->cwd, line.name, line.argument, .engine = runner->options.self};
    const int64_t revision = session_info(session)->revision;
    if (!command_run(command, args, err))
        return false;
    if (runner->turn.is_waiting)
        return true;

    intake_acknowledge_command(runner, prompt);
    if (args->compacts) {
        str_assign(&prompt->focus, *line.argument ? line.argument : NULL);
        start_engine(runner);
        return true;
    }
    if (runner->turn.holds_lock)
        runner_emit(runner, (struct event){EVENT_REWRITTEN, .revision = revision});
    if (session_info(session)->revision == revision)
        return answer_command(runner);
    runner_emit(runner, (struct event){.kind = EVENT_USAGE});
    if (engine->rewound)
        engine->rewound(runner->options.self);
    return args->restore.session ? restore_files(runner, &args->restore, on_restored)
                                 : answer_command(runner);
}

static bool save_prompt(void *ctx, struct error *err)
{
    struct runner *runner = ctx;
    const struct prompt *prompt = TAILQ_FIRST(&runner->taken);
    json_auto_t *stored = intake_commit(runner, prompt, err);
    if (!json_is_array(stored))
        return stored != NULL;
    runner->turn.stored = json_incref(stored);
    json_each(runner->held_notices, i, notice)
        runner_notify(runner, "%s", json_string_value(notice));
    json_array_clear(runner->held_notices);
    if (runner->options.engine->may_have_changed_files &&
        watch_begin(runner->watch, runner->cwd, prompt->id.text, CALL_WHOLE_TURN, start_engine, runner))
        move(runner, TURN_SCANNING);
    else
        start_engine(runner);
    return true;
}

/* The engine works, until it calls runner_end or runner_answer. */

static void finish_with_outcome(struct runner *runner)
{
    struct outcome outcome = runner->turn.outcome;
    struct error error = runner->turn.error;
    outcome.command_failed = runner->turn.command.has_failed;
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

static void start_saving(void *ctx)
{
    enter(ctx, TURN_SAVING, save_work);
}

/* The answer waits for the second scan: what the user edits after it must not pass for the engine's work. */
static bool record_changes(struct runner *runner)
{
    const struct engine *engine = runner->options.engine;
    const enum watch_ending ending = runner->is_closing ? WATCH_STOPPED : WATCH_FINISHED;
    if (engine->may_have_changed_files &&
        watch_end(runner->watch,
                  engine->may_have_changed_files(runner->options.self) ? ending : WATCH_DISCARD,
                  runner->is_closing ? NULL : start_saving, runner) &&
        !runner->is_closing)
        move(runner, TURN_RECORDING);
    else
        start_saving(runner);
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
        return record_changes(runner);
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
    restore_abort(turn->restore);
    watch_end(runner->watch, WATCH_DISCARD, NULL, NULL);
    if (!runner->options.engine->may_have_changed_files) /* else the next turn begins with a scan */
        watch_rest(runner->watch);
    command_args_free(&turn->command);
    json_decref(turn->stored);
    if (turn->has_begun)
        runner->options.engine->end(runner->options.self);
    if (turn->holds_lock)
        session_unlock(runner->options.session);
    intake_drop_late_steering(runner);
    struct prompt *first = TAILQ_FIRST(&runner->taken);
    TAILQ_INIT(&runner->taken);
    move(runner, TURN_QUEUED);
    *turn = (struct turn){0};

    struct outcome shared = last.outcome ? *last.outcome : (struct outcome){0};
    shared.usage = NULL; /* it is counted once, for the turn's own prompt */
    for (struct prompt *prompt = first, *next; prompt; prompt = next) {
        next = TAILQ_NEXT(prompt, link);
        intake_release(runner, prompt, last);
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
    json_auto_t *duplicate = intake_find_duplicate(runner, prompt, &ignored);
    if (json_is_string(duplicate)) {
        intake_release(runner, prompt, intake_repeat_of(duplicate));
        return;
    }
    if (runner_is_working(runner))
        unsent_keep(runner->unsent, prompt);
    TAILQ_INSERT_TAIL(&runner->queue, prompt, link);
    begin_next(runner); /* at once, so that a cancel right behind it finds the prompt saved */
}

static bool is_taken(const struct runner *runner, const void *tag)
{
    const struct prompt *prompt;
    TAILQ_FOREACH(prompt, &runner->taken, link)
        if (prompt->tag == tag)
            return true;
    return false;
}

static void cancel_before_engine(struct runner *runner)
{
    const enum turn_state state = runner->turn.state;
    if (state == TURN_SCANNING) {
        /* The prompt is saved, so the engine must have it too, or it would be out of step with the
         * transcript. */
        watch_end(runner->watch, WATCH_DISCARD, NULL, NULL);
        start_engine(runner);
    } else if (runner->turn.restore) {
        runner->turn.is_cancelled = true; /* half a restore would serve nobody */
    } else if (state > TURN_QUEUED && state < TURN_RUNNING) {
        runner_end(runner, "cancelled", NULL);
    }
}

void runner_cancel(struct runner *runner, const void *tag, const json_t *rpc_params)
{
    if (!tag || is_taken(runner, tag)) {
        cancel_before_engine(runner);
        runner->options.engine->cancel(runner->options.self, rpc_params);
    }
    intake_drop(runner, tag);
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

static void on_watch_notice(void *runner, const char *text)
{
    runner_notify(runner, "%s", text);
}

struct runner *runner_new(const struct runner_options *options)
{
    struct runner *runner = xmalloc(sizeof *runner);
    *runner = (struct runner){
        .options = *options,
        .cwd = xstrdup(options->cwd),
        .draft = draft_new(options->loop, options->session, options->engine->show, options->self),
        .unsent = unsent_new(options->loop, options->session),
        .watch = options->takes_snapshots
                     ? watch_new(options->loop, options->session, on_watch_notice, runner)
                     : NULL,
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
    if (runner->turn.state == TURN_SCANNING)
        cancel_before_engine(runner);
    if (runner->turn.state == TURN_RUNNING)
        runner->options.engine->cancel(runner->options.self, NULL);
    if (runner->turn.state == TURN_RECORDING)
        start_saving(runner);
    else if (runner->turn.state == TURN_SAVING)
        run_step(runner);
    else if (runner->turn.state != TURN_QUEUED)
        runner_end(runner, "cancelled", NULL);
    intake_drop(runner, NULL);
    delay_stop(&runner->next_turn);

    runner->options.engine->close(runner->options.self);
    draft_free(runner->draft);
    unsent_free(runner->unsent);
    watch_free(runner->watch);
    json_decref(runner->held_notices);
    json_decref(runner->command_ids);
    free(runner->cwd);
    free(runner);
}
