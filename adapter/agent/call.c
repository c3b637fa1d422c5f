#include "agent/call.h"

#include <stddef.h>
#include <string.h>

#include "agent/choices.h"
#include "agent/delegate.h"
#include "config/tokens.h"
#include "message/message.h"
#include "message/repair.h"
#include "session/files.h"
#include "store/retry.h"
#include "tool/output.h"
#include "turn/lookup.h"

/* Work on the store for a tool. It runs from the loop, and again while the store is busy. */
struct store_task {
    json_t *(*attempt)(struct call_run *run, const struct store_task *task, struct error *err);
    char *texts[2];
    bool flag;
    json_t *value;
    struct span files[2];
};

struct call_run {
    const struct conversation *c;
    struct call_ref ref;
    void (*saved)(void *ctx);
    void *ctx;
    enum { CALL_WAITING, CALL_RUNNING, CALL_DONE } state;
    bool has_begun;   /* its work, as opposed to asking for permission */
    bool is_watched;  /* the workspace was scanned before it */
    bool awaits_scan; /* the one after it */
    struct tool_run *tool;
    struct id result_id;
    struct streamed output;
    json_t *result;
    struct retry retry;

    /* The one thing that its tool is waiting for. */
    tool_answer_fn *answer;
    struct question question; /* open while it has details */
    struct store_task *task;
    struct delegate *delegate;
};

static const struct conversation *root_of(const struct call_run *run)
{
    return run->c->parent ? run->c->parent : run->c;
}

static void drop_task(struct call_run *run)
{
    struct store_task *task = run->task;
    if (!task)
        return;
    retry_stop(&run->retry);
    for (size_t i = 0; i < 2; i++) {
        free(task->texts[i]);
        free((char *)task->files[i].start);
    }
    json_decref(task->value);
    free(task);
    run->task = NULL;
}

static void close_question(struct call_run *run)
{
    json_decref(run->question.details);
    run->question.details = NULL;
}

static void give_answer(void *ctx, const json_t *answer, const struct error *err)
{
    struct call_run *run = ctx;
    drop_task(run);
    run->delegate = NULL;
    run->answer(run->tool, answer, answer ? NULL : err);
}

static void stop_waiting(struct call_run *run)
{
    if (run->question.details)
        runner_withdraw(run->c->runner, &run->question);
    close_question(run);
    drop_task(run);
    delegate_abort(run->delegate);
    run->delegate = NULL;
}

static void try_task(void *ctx)
{
    struct call_run *run = ctx;
    struct error err;
    json_auto_t *answer = run->task->attempt(run, run->task, &err);
    if (run->delegate)
        drop_task(run); /* the delegate will answer */
    else if (answer || !retry_later(&run->retry, run->c->agent->loop, &err, try_task, run))
        give_answer(run, answer, &err);
}

static void run_task(struct call_run *run, tool_answer_fn *answer, struct store_task task)
{
    run->answer = answer;
    run->task = xmalloc(sizeof task);
    *run->task = task;
    delay_soon(&run->retry.delay, run->c->agent->loop, try_task, run);
}

/* The result */

static json_t *result_message(const struct call_run *run, const json_t *content, bool is_error)
{
    json_t *meta = is_error && !run->has_begun ? json_pack("{s:{s:b}}", "stet", "notRun", true) : NULL;
    return json_pack("{s:s,s:s,s:O,s:O,s:b,s:o*}", "id", run->result_id.text, "role", "tool", "content",
                     content, "toolCallId", json_get(run->ref.call, "id"), "isError", is_error, "_meta",
                     meta);
}

static json_t *failure_message(const struct call_run *run, const char *text)
{
    json_auto_t *content = json_pack("[o]", content_text_block(json_text(text)));
    return result_message(run, content, true);
}

void call_run_show_output(struct call_run *run)
{
    struct span unshown = streamed_take_unshown(&run->output);
    if (unshown.length)
        runner_emit(run->c->runner, (struct event){EVENT_CALL_OUTPUT, .call = run->ref, .text = unshown});
}

void call_run_show_result(struct call_run *run)
{
    run->state = CALL_DONE;
    runner_emit(run->c->runner, (struct event){EVENT_CALL_DONE, .call = run->ref, .value = run->result});
}

static void save_result(void *ctx)
{
    struct call_run *run = ctx;
    struct error err;
    json_auto_t *stored = runner_append(run->c->runner, run->result, "tool", &err);
    if (stored) {
        call_run_show_output(run);
        call_run_show_result(run);
        if (!run->awaits_scan)
            run->saved(run->ctx);
    } else if (!retry_later(&run->retry, run->c->agent->loop, &err, save_result, run)) {
        runner_end(run->c->runner, NULL, &err);
    }
}

static void on_changes_recorded(void *ctx)
{
    struct call_run *run = ctx;
    run->awaits_scan = false;
    if (run->state == CALL_DONE)
        run->saved(run->ctx);
}

static void on_started(void *ctx, const json_t *display)
{
    struct call_run *run = ctx;
    run->has_begun = true;
    runner_emit(run->c->runner, (struct event){EVENT_CALL_STARTED, .call = run->ref, .value = display});
}

static void on_output(void *ctx, const char *text, size_t length)
{
    struct call_run *run = ctx;
    if (!run->output.text.length) {
        json_auto_t *if_crashed = failure_message(run, repair_interrupted_text);
        draft_set_message(runner_draft(run->c->runner), run->result_id.text, if_crashed);
    }
    buf_add(&run->output.text, text, length);
    draft_add(runner_draft(run->c->runner), run->result_id.text, DRAFT_TEXT, text, length);
}

static void notify(void *ctx, const char *text)
{
    runner_notify(root_of(ctx)->runner, "%s", text);
}

static void on_done(void *ctx, const json_t *result)
{
    struct call_run *run = ctx;
    const json_t *display = json_get(result, "display");
    run->tool = NULL;
    stop_waiting(run);
    json_auto_t *message = result_message(run, json_get(result, "content"), json_get_bool(result, "isError"));
    if (display && !message_display_problem(display))
        json_put(message, "display", json_ref(display));

    /* A server's malformed result is the model's to hear of, not a reason to fail the turn. */
    struct error why;
    run->result = message_normalize(message, 0, &why);
    if (!run->result)
        run->result = failure_message(run, "The tool gave a result that cannot be understood.");
    /* A command that timed out may still be cleaning up. */
    const json_t *exit = json_get(json_get(run->result, "display"), "exit");
    const enum watch_ending ending =
        json_member_is(exit, "signal", "SIGTERM") ? WATCH_STOPPED : WATCH_FINISHED;
    run->awaits_scan =
        run->is_watched && watch_end(runner_watch(run->c->runner), ending, on_changes_recorded, run);
    save_result(run);
}

/* The editor */

static json_t *remember(struct call_run *run, const struct store_task *task, struct error *err)
{
    struct session *session = root_of(run)->session;
    const json_t *known = json_get(session_info(session)->settings, "permissions");
    json_auto_t *permissions = json_is_object(known) ? json_deep_copy(known) : json_object();
    const char *list = task->flag ? "allow" : "deny";
    if (!json_get(permissions, list))
        json_put(permissions, list, json_array());
    json_array_extend(json_get(permissions, list), task->value);
    json_auto_t *change = json_pack("{s:O}", "permissions", permissions);
    return session_change_settings(session, change, err) ? json_boolean(task->flag) : NULL;
}

static const json_t *find_choice(const json_t *choices, const char *answer)
{
    const json_t *choice = json_array_find(choices, "id", answer);
    return choice ? choice : json_array_find(choices, "kind", answer);
}

static void on_answer(struct question *question, const json_t *answer, const struct error *err)
{
    struct call_run *run = (struct call_run *)((char *)question - offsetof(struct call_run, question));
    json_auto_t *rules = json_ref(json_get(json_get(question->details, "always"), "rules"));
    const char *choice = json_c_string(answer);
    json_auto_t *picked = json_ref(find_choice(json_get(question->details, "choices"), choice));
    close_question(run);
    bool allowed = str_starts(choice, "allow_");
    if (question->kind != QUESTION_PERMISSION || !choice || str_equal(choice, "allow_project"))
        give_answer(run, answer, err);
    else if (picked)
        give_answer(run,
                    str_starts(json_get_string(picked, "kind"), "allow_") ? json_get(picked, "id")
                                                                          : json_false(),
                    NULL);
    else if (rules && strstr(choice, "_always"))
        run_task(run, run->answer,
                 (struct store_task){remember, .flag = allowed, .value = json_incref(rules)});
    else
        give_answer(run, json_boolean(allowed), NULL);
}

static void ask(struct call_run *run, enum question_kind kind, json_t *details, tool_answer_fn *answer)
{
    run->answer = answer;
    run->question =
        (struct question){.kind = kind, .call = run->ref, .details = details, .answer = on_answer};
    runner_ask(run->c->runner, &run->question);
}

static void ask_permission(void *ctx, const json_t *request, tool_answer_fn *answer)
{
    ask(ctx, QUESTION_PERMISSION, json_ref(request), answer);
}

static void elicit(void *ctx, const json_t *request, tool_answer_fn *answer)
{
    ask(ctx, QUESTION_ELICITATION, json_ref(request), answer);
}

static void read_buffer(void *ctx, const char *path, tool_answer_fn *answer)
{
    ask(ctx, QUESTION_READ_BUFFER, json_pack("{s:o}", "path", json_text(path)), answer);
}

static void write_buffer(void *ctx, const char *path, const json_t *text, tool_answer_fn *answer)
{
    ask(ctx, QUESTION_WRITE_BUFFER, json_pack("{s:o,s:O}", "path", json_text(path), "content", text), answer);
}

static void run_in_terminal(void *ctx, const json_t *argv, const char *cwd, double timeout_seconds,
                            tool_answer_fn *answer)
{
    ask(ctx, QUESTION_TERMINAL,
        json_pack("{s:O,s:o,s:f}", "argv", argv, "cwd", json_text(cwd), "timeout", timeout_seconds), answer);
}

struct tool_policy call_policy(const struct conversation *c)
{
    const struct conversation *root = c->parent ? c->parent : c;
    struct tool_policy now = c->editor;
    now.mode = choices_mode(root->choices);
    now.remembered = json_get(session_info(root->session)->settings, "permissions");
    now.is_delegate = c->parent != NULL;
    return now;
}

static struct tool_policy policy(void *ctx)
{
    const struct call_run *run = ctx;
    return call_policy(run->c);
}

/* The store */

static json_t *store_file(struct call_run *run, const struct store_task *task, struct error *err)
{
    const struct kept_file file = {
        run->ref.message_id, (int64_t)run->ref.index,
        task->texts[0],      task->files[0],
        task->files[1],      .root = files_root_length(runner_cwd(run->c->runner), task->texts[0])};
    json_auto_t *stored =
        session_commit(run->c->session, &(struct session_change){.files = &file, .file_count = 1}, err);
    return stored ? json_true() : NULL;
}

static void on_scanned(void *run)
{
    give_answer(run, json_true(), NULL);
}

static void take_snapshot(void *ctx, tool_answer_fn *answer)
{
    struct call_run *run = ctx;
    struct runner *runner = run->c->runner;
    run->answer = answer;
    run->is_watched = watch_begin(runner_watch(runner), runner_cwd(runner), run->ref.message_id,
                                  (int64_t)run->ref.index, on_scanned, run);
    if (!run->is_watched)
        delay_soon(&run->retry.delay, run->c->agent->loop, on_scanned, run);
}

static struct span copy_of(struct file_state file)
{
    return (struct span){file.bytes ? xmemdup(file.bytes, file.length) : NULL, file.length};
}

static void keep_file(void *ctx, const char *path, struct file_state before, struct file_state after,
                      tool_answer_fn *answer)
{
    struct call_run *run = ctx;
    watch_note_edit(runner_watch(run->c->runner), path);
    run_task(run, answer,
             (struct store_task){store_file, .texts = {xstrdup(path)},
                                 .files = {copy_of(before), copy_of(after)}});
}

static json_t *store_mode(struct call_run *run, const struct store_task *task, struct error *err)
{
    if (!choices_pick_mode(run->c->choices, task->texts[0], err))
        return NULL;
    runner_emit(run->c->runner, (struct event){.kind = EVENT_OPTIONS});
    return json_true();
}

static void set_mode(void *ctx, enum mode mode, tool_answer_fn *answer)
{
    run_task(ctx, answer, (struct store_task){store_mode, .texts = {xstrdup(mode_name(mode))}});
}

static struct lookup_reader reader_of(const struct call_run *run, bool everywhere)
{
    return (struct lookup_reader){.store = session_store(run->c->session),
                                  .is_model = true,
                                  .own_session = session_id(run->c->session),
                                  .cwd = everywhere ? NULL : runner_cwd(run->c->runner)};
}

static json_t *find_in_history(struct call_run *run, const struct store_task *task, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    const struct lookup_reader reader = reader_of(run, task->flag);
    const struct search_query query = {.text = task->texts[0], .length = strlen(task->texts[0])};
    return lookup_search(&text, &reader, query, err) ? json_text_of(&text) : NULL;
}

static void search_history(void *ctx, const char *query, bool everywhere, tool_answer_fn *answer)
{
    run_task(ctx, answer,
             (struct store_task){find_in_history, .texts = {xstrdup(query)}, .flag = everywhere});
}

static json_t *read_in_history(struct call_run *run, const struct store_task *task, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    const struct lookup_reader reader = reader_of(run, task->flag);
    const enum lookup_result result = lookup_read(&text, &reader, task->value, err);
    return result == LOOKUP_READ ? json_text_of(&text) : result == LOOKUP_OUT_OF_REACH ? json_false() : NULL;
}

static void read_history(void *ctx, const json_t *place, bool everywhere, tool_answer_fn *answer)
{
    run_task(ctx, answer, (struct store_task){read_in_history, .value = json_ref(place), .flag = everywhere});
}

static json_t *store_reaction(struct call_run *run, const struct store_task *task, struct error *err)
{
    struct session *session = run->c->session;
    struct reaction reaction = {.message_id = task->texts[1], .author = "agent", .emoji = task->texts[0]};
    json_auto_t *latest = store_read_prompts(session_store(session), session_id(session), 1, err);
    if (!reaction.message_id)
        reaction.message_id = message_id(json_get(json_array_get(latest, 0), "message"));
    json_auto_t *reactions = latest ? session_react(session, &reaction, err) : NULL;
    if (!reactions)
        return NULL;
    return json_array_find(reactions, "author", "agent") ? json_textf("Reacted with %s.", reaction.emoji)
                                                         : json_text("Your reaction was removed.");
}

static void react(void *ctx, const char *emoji, const char *message_id, tool_answer_fn *answer)
{
    run_task(ctx, answer,
             (struct store_task){store_reaction, .texts = {xstrdup(emoji), xstrdup(message_id)}});
}

static json_t *start_delegate(struct call_run *run, const struct store_task *task, struct error *err)
{
    static const struct delegate_events events = {.progress = on_output, .done = give_answer};
    struct delegate *started =
        delegate_start(run->c->delegates, run->ref, task->texts[0], task->flag ? NULL : &events, run, err);
    if (!task->flag)
        run->delegate = started;
    return started ? json_text("The task runs in the background. Its result will reach you as a message.")
                   : NULL;
}

static void delegate(void *ctx, const char *text, bool background, tool_answer_fn *answer)
{
    run_task(ctx, answer, (struct store_task){start_delegate, .texts = {xstrdup(text)}, .flag = background});
}

static const struct tool_host host = {
    .policy = policy,
    .started = on_started,
    .output = on_output,
    .notify = notify,
    .done = on_done,
    .ask_permission = ask_permission,
    .elicit = elicit,
    .read_buffer = read_buffer,
    .write_buffer = write_buffer,
    .run_in_terminal = run_in_terminal,
    .take_snapshot = take_snapshot,
    .keep_file = keep_file,
    .set_mode = set_mode,
    .search_history = search_history,
    .read_history = read_history,
    .react = react,
    .delegate = delegate,
};

/* Lifetime */

struct call_run *call_run_new(const struct conversation *c, struct call_ref ref, void (*saved)(void *ctx),
                              void *ctx)
{
    struct call_run *run = xmalloc(sizeof *run);
    *run = (struct call_run){.c = c, .ref = ref, .saved = saved, .ctx = ctx, .result_id = id_ordered()};
    runner_emit(c->runner, (struct event){EVENT_CALL, .call = ref});
    return run;
}

void call_run_start(struct call_run *run)
{
    if (run->state != CALL_WAITING)
        return;
    run->state = CALL_RUNNING;
    tokens_note_secrets(run->c->agent->config); /* another process may have stored new ones */
    run->tool = tool_start(run->c->toolbox, run->ref.call, &host, run);
}

bool call_run_is_done(const struct call_run *run)
{
    return run->state == CALL_DONE;
}

/* A failure, followed by the first `length` bytes of the output. */
static json_t *cut_short_message(const struct call_run *run, const char *text, size_t length)
{
    json_t *message = failure_message(run, text);
    AUTO_BUF struct buf output = {0};
    output_clip((struct tool_output){.is_terminal = true}, run->output.text.data, length, &output);
    if (output.length)
        json_array_append_new(json_get(message, "content"), content_text_block(json_text_of(&output)));
    return message;
}

json_t *call_run_stop(struct call_run *run)
{
    stop_waiting(run);
    retry_stop(&run->retry);
    tool_abort(run->tool);
    if (run->result)
        return run->result;
    run->result = cut_short_message(
        run,
        run->has_begun ? "This call was cancelled while it ran, and may have had some effect."
                       : "This call was cancelled before it ran.",
        run->output.text.length);
    json_put(run->result, "stopReason", json_string("cancelled"));
    return run->result;
}

void call_run_show_interrupted(struct call_run *run)
{
    json_decref(run->result);
    run->result = cut_short_message(run, repair_interrupted_text, run->output.shown);
    call_run_show_result(run);
}

void call_run_free(struct call_run *run)
{
    if (run->is_watched) /* if it was stopped, what it did is recorded without anyone waiting */
        watch_end(runner_watch(run->c->runner), WATCH_STOPPED, NULL, NULL);
    buf_free(&run->output.text);
    json_decref(run->result);
    free(run);
}
