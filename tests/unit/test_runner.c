/* The turn runner with a fake engine: each state, with a cancel, a close and a busy store in it. */
#include <string.h>

#include "base/file.h"
#include "sample_store.h"
#include "turn/engine.h"

static struct {
    struct runner *runner;
    struct buf trace; /* the engine's calls and the observer's events, a word for each */
    int open_prompts;
    bool is_unready, ignores_cancel;
    struct store *other_store;
    bool holds_store;
    const char *cwd;
} fake;

static void trace(const char *word)
{
    buf_printf(&fake.trace, "%s%s", fake.trace.length ? " " : "", word);
}

/* What has happened since the last call. */
static const char *take_trace(void)
{
    const char *text = pooled_text("%s", buf_text(&fake.trace));
    buf_clear(&fake.trace);
    return text;
}

static void hold_store(bool holds)
{
    if (holds != fake.holds_store)
        must(holds ? store_begin(fake.other_store, STORE_WRITE, &the.err)
                   : store_end(fake.other_store, true, &the.err));
    fake.holds_store = holds;
}

/* The engine */

static bool begin(void *self, struct error *err)
{
    (void)self, (void)err;
    trace("begin");
    return true;
}

static const struct command *find_command(void *self, const struct slash_line *line)
{
    (void)self;
    static const struct command steer = {.name = "steer"};
    return str_equal(line->name, "steer") ? &steer : command_find(history_commands, line->name);
}

static bool prepare(void *self, const struct prompt *prompt, struct intake *intake, struct error *err)
{
    (void)self, (void)prompt, (void)intake, (void)err;
    return !fake.is_unready || runner_wait(fake.runner);
}

static void run(void *self, const struct prompt *prompt, const json_t *stored)
{
    (void)self, (void)prompt, (void)stored;
    trace("run");
}

static bool may_have_changed_files(void *self)
{
    (void)self;
    return true;
}

static bool save(void *self, struct outcome *outcome, struct error *err)
{
    (void)self, (void)outcome;
    if (!pooled(runner_append(fake.runner, pooled(message_new(ROLE_ASSISTANT, "reply")), "reply", err)))
        return false;
    trace("save");
    return true;
}

static void end(void *self)
{
    (void)self;
    trace("end");
}

static void cancel(void *self, const json_t *rpc_params)
{
    (void)self, (void)rpc_params;
    trace("cancel");
    if (!fake.ignores_cancel && runner_state(fake.runner) == TURN_RUNNING)
        runner_end(fake.runner, "cancelled", NULL);
}

static void pause_engine(void *self, bool paused)
{
    (void)self, (void)paused;
}

static void show(void *self, const struct error *err)
{
    (void)self, (void)err;
}

static void close_engine(void *self)
{
    (void)self;
    trace("close");
}

static void on_event(void *ctx, const struct event *event)
{
    (void)ctx;
    if (event->kind == EVENT_TEXT && memmem(event->text.start, event->text.length, "not sent", 8))
        trace(pooled_text("unsent(%.*s)", (int)strcspn(strchr(event->text.start, '>') + 2, "\n"),
                          strchr(event->text.start, '>') + 2));
    if (event->kind != EVENT_STOP && event->kind != EVENT_REPEAT)
        return;
    const struct outcome *outcome = event->outcome;
    fake.open_prompts--;
    trace(pooled_text("%s=%s", (const char *)event->tag,
                      !outcome         ? "repeat"
                      : outcome->error ? "error"
                                       : outcome->stop_reason));
}

static void open_runner(void)
{
    static const struct engine engine = {.begin = begin,
                                         .find_command = find_command,
                                         .prepare = prepare,
                                         .run = run,
                                         .may_have_changed_files = may_have_changed_files,
                                         .save = save,
                                         .end = end,
                                         .cancel = cancel,
                                         .pause = pause_engine,
                                         .show = show,
                                         .close = close_engine};
    static const struct observer observer = {.on_event = on_event};
    fake.runner = runner_new(&(struct runner_options){.loop = EV_DEFAULT,
                                                      .session = the.session,
                                                      .cwd = fake.cwd,
                                                      .observer = &observer,
                                                      .engine = &engine,
                                                      .takes_snapshots = true});
}

static void close_runner(void)
{
    runner_free(fake.runner);
    fake.runner = NULL;
    cr_expect_eq(fake.open_prompts, 0, "every prompt gets its last event");
    cr_expect_not(session_is_locked(the.session));
}

static void set_up(void)
{
    sample_open();
    must(fake.other_store = store_open(sample_path(), 0, &the.err));
    scratch_write("work/a", "old");
    fake.cwd = scratch_path("work");
    open_runner();
}

static void tear_down(void)
{
    hold_store(false);
    close_runner();
    store_close(fake.other_store);
    buf_free(&fake.trace);
    sample_remove();
}

TestSuite(runner, .init = set_up, .fini = tear_down, .timeout = 60);

/* Its words are its tag. */
static void submit_as(const char *words, const char *key, enum prompt_timing timing)
{
    fake.open_prompts++;
    runner_submit(fake.runner,
                  &(struct prompt_request){.tag = (void *)words,
                                           .key = key,
                                           .timing = timing,
                                           .content = pooled_json("[{'type':'text','text':'%s'}]", words)});
}

static void submit(const char *words)
{
    submit_as(words, NULL, PROMPT_WAITS);
}

static void await_state(enum turn_state state)
{
    while (runner_state(fake.runner) != state)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
}

/* The engine ends each turn that it is given. */
static void await_idle(void)
{
    while (runner_is_working(fake.runner)) {
        if (runner_state(fake.runner) == TURN_RUNNING)
            runner_end(fake.runner, "end_turn", NULL);
        else
            ev_run(EV_DEFAULT, EVRUN_ONCE);
    }
}

static const char *transcript(void)
{
    return texts_of(sample_transcript());
}

static const char *file_text(void)
{
    AUTO_BUF struct buf text = {0};
    must(file_read(scratch_path("work/a"), 100, &text, &the.err));
    return pooled_text("%s", buf_text(&text));
}

/* After a turn "a" that changed a file, leaves a second turn standing in `state`. */
static void stand_in(enum turn_state state)
{
    submit("a");
    await_state(TURN_RUNNING);
    scratch_write("work/a", "new");
    await_idle();
    take_trace();

    if (state == TURN_LOCKING) /* a draft that a crash left is committed by whoever takes the lock */
        must(store_add_draft(the.store, "s", &(struct draft_piece){"left", DRAFT_TEXT, {"draft", 5}}, 1,
                             &the.err));
    hold_store(state == TURN_LOCKING || state == TURN_COMMAND || state == TURN_SAVING_PROMPT);
    submit(state == TURN_COMMAND || state == TURN_RESTORING ? "/undo" : "b");
    if (state >= TURN_RUNNING)
        await_state(TURN_RUNNING);
    if (state > TURN_RUNNING) {
        hold_store(state == TURN_SAVING);
        runner_end(fake.runner, "end_turn", NULL);
    }
    await_state(state);
    take_trace();
}

struct expectation {
    enum turn_state state;
    const char *trace, *transcript, *file;
};

static void start_afresh(void)
{
    tear_down();
    fake = (__typeof__(fake)){0};
    set_up();
}

static void check(const struct expectation *expected)
{
    expect_text(pooled_text("%d: %s | %s | %s", expected->state, take_trace(), transcript(), file_text()),
                pooled_text("%d: %s | %s | %s", expected->state, expected->trace, expected->transcript,
                            expected->file));
}

Test(runner, a_busy_store_holds_each_state_back_and_then_the_turn_goes_on)
{
    static const struct expectation table[] = {
        {TURN_LOCKING, "begin run save end b=end_turn", "a reply draft b reply", "new"},
        {TURN_COMMAND, "end /undo=end_turn", "", "old"},
        {TURN_RESTORING, "end /undo=end_turn", "", "old"},
        {TURN_SAVING_PROMPT, "run save end b=end_turn", "a reply b reply", "new"},
        {TURN_SCANNING, "run save end b=end_turn", "a reply b reply", "new"},
        {TURN_RUNNING, "save end b=end_turn", "a reply b reply", "new"},
        {TURN_RECORDING, "save end b=end_turn", "a reply b reply", "new"},
        {TURN_SAVING, "save end b=end_turn", "a reply b reply", "new"},
    };
    for (const struct expectation *row = table; row < table + COUNT_OF(table); row++) {
        stand_in(row->state);
        hold_store(true);
        for (int passes = 0; passes < 8; passes++) {
            if (runner_state(fake.runner) == TURN_RUNNING)
                runner_end(fake.runner, "end_turn", NULL);
            ev_run(EV_DEFAULT, EVRUN_ONCE);
        }
        cr_expect_eq(fake.open_prompts, 1, "state %d", row->state);
        hold_store(false);
        await_idle();
        check(row);
        start_afresh();
    }
}

Test(runner, a_cancel_in_each_state_drops_the_queue_and_leaves_nothing_half_done)
{
    static const struct expectation table[] = {
        {TURN_LOCKING, "b=cancelled cancel c=cancelled", "a reply", "new"},
        {TURN_COMMAND, "end /undo=cancelled cancel c=cancelled", "a reply", "new"},
        {TURN_RESTORING, "cancel c=cancelled end /undo=cancelled", "", "old"},
        {TURN_SAVING_PROMPT, "end b=cancelled cancel c=cancelled", "a reply", "new"},
        {TURN_SCANNING, "run cancel save end b=cancelled c=cancelled", "a reply b reply", "new"},
        {TURN_RUNNING, "cancel c=cancelled save end b=cancelled", "a reply b reply", "new"},
        {TURN_RECORDING, "cancel c=cancelled save end b=end_turn", "a reply b reply", "new"},
        {TURN_SAVING, "cancel c=cancelled save end b=end_turn", "a reply b reply", "new"},
    };
    for (const struct expectation *row = table; row < table + COUNT_OF(table); row++) {
        stand_in(row->state);
        submit("c");
        runner_cancel(fake.runner, NULL, NULL);
        hold_store(false);
        await_idle();
        check(row);
        start_afresh();
    }
}

Test(runner, a_close_in_each_state_answers_at_once_and_the_next_runner_finishes_what_was_left)
{
    static const struct expectation table[] = {
        {TURN_LOCKING, "b=cancelled c=cancelled close begin unsent(c) end /title=end_turn", "a reply draft",
         "new"},
        {TURN_COMMAND, "end /undo=cancelled c=cancelled close begin unsent(c) end /title=end_turn", "a reply",
         "new"},
        {TURN_RESTORING, "end /undo=cancelled c=cancelled close begin unsent(c) end /title=end_turn", "",
         "old"},
        {TURN_SAVING_PROMPT, "end b=cancelled c=cancelled close begin unsent(c) end /title=end_turn",
         "a reply", "new"},
        {TURN_SCANNING,
         "run cancel save end b=cancelled c=cancelled close begin unsent(c) end /title=end_turn",
         "a reply b reply", "new"},
        {TURN_RUNNING, "cancel save end b=cancelled c=cancelled close begin unsent(c) end /title=end_turn",
         "a reply b reply", "new"},
        {TURN_RECORDING, "save end b=end_turn c=cancelled close begin unsent(c) end /title=end_turn",
         "a reply b reply", "new"},
        {TURN_SAVING, "save end b=end_turn c=cancelled close begin unsent(c) end /title=end_turn",
         "a reply b reply", "new"},
    };
    for (const struct expectation *row = table; row < table + COUNT_OF(table); row++) {
        stand_in(row->state);
        submit("c");
        hold_store(false);
        close_runner();
        open_runner();
        submit("/title");
        await_idle();
        check(row);
        start_afresh();
    }
}

Test(runner, a_close_with_the_store_still_busy_cancels_a_running_turn_and_fails_one_that_had_ended)
{
    stand_in(TURN_RUNNING);
    hold_store(true);
    close_runner();
    expect_text(take_trace(), "cancel end b=cancelled close");
    hold_store(false);
    open_runner();
    stand_in(TURN_SAVING);
    close_runner();
    expect_text(take_trace(), "end b=error close");
}

Test(runner, prompts_take_turns_in_order_and_one_can_be_withdrawn_from_the_queue)
{
    const char *withdrawn = "b";
    submit("a");
    submit(withdrawn);
    submit("c");
    runner_cancel(fake.runner, withdrawn, NULL);
    await_idle();
    expect_text(take_trace(), "begin b=cancelled run save end a=end_turn begin run save end c=end_turn");
    expect_text(transcript(), "a reply c reply");
    expect_json(session_info(the.session)->settings, "{}");
    expect_text(session_info(the.session)->cwd, fake.cwd);
}

Test(runner, an_engine_may_answer_a_cancel_later)
{
    fake.ignores_cancel = true;
    stand_in(TURN_RUNNING);
    runner_cancel(fake.runner, NULL, NULL);
    cr_expect_eq(runner_state(fake.runner), TURN_RUNNING);
    close_runner();
    expect_text(take_trace(), "cancel cancel save end b=cancelled close");
}

Test(runner, steering_joins_the_turn_when_the_engine_takes_it_and_ends_with_it)
{
    submit("a");
    await_state(TURN_RUNNING);
    submit("later");
    cr_expect_not(runner_has_steering(fake.runner));
    submit("/steer left");
    expect_text(texts_of(pooled(runner_take_steering(fake.runner, &the.err))), "left");
    submit_as("too late", NULL, PROMPT_ONLY_STEERS);
    await_idle();
    expect_text(take_trace(),
                "begin run save end unsent(too late) too late=cancelled a=end_turn /steer left=end_turn "
                "begin run save end later=end_turn");
    expect_text(transcript(), "a left reply later reply");
}

Test(runner, a_key_that_was_used_before_takes_no_second_turn_even_from_the_queue)
{
    fake.is_unready = true;
    submit_as("a", "key", PROMPT_WAITS);
    submit_as("queued", "key", PROMPT_WAITS);
    fake.is_unready = false;
    runner_wake(fake.runner);
    await_idle();
    submit_as("after", "key", PROMPT_WAITS);
    expect_text(take_trace(), "begin run save end a=end_turn begin end queued=repeat after=repeat");
    expect_text(transcript(), "a reply");
}

Test(runner, a_pause_holds_a_prompt_back_before_it_is_saved)
{
    runner_set_paused(fake.runner, true);
    submit("a");
    cr_expect_eq(runner_state(fake.runner), TURN_LOCKING);
    runner_set_paused(fake.runner, false);
    await_idle();
    expect_text(transcript(), "a reply");
}

Test(runner, during_another_process_s_turn_only_commands_that_read_can_run)
{
    AUTO_SESSION struct session *other = session_open(fake.other_store, "s", &the.err);
    must(session_lock(other, &the.err));
    const char *const prompts[] = {"a", "/undo", "/rewind 1", "/rewind", "/history"};
    for (size_t i = 0; i < COUNT_OF(prompts); i++)
        submit(prompts[i]);
    await_idle();
    expect_text(take_trace(),
                "a=error /undo=error /rewind 1=error end /rewind=end_turn end /history=end_turn");
}
