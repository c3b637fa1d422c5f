/* The tool calls of one reply: read-only ones side by side, the others one at a time, each saved as it ends.
 */
#include "agent/call.h"
#include "agent/delegate.h"
#include "base/log.h"
#include "message/message.h"
#include "message/repair.h"

enum { MOST_AT_ONCE = 8 };

struct calls {
    json_t *reply;
    size_t count;
    struct call_run runs[];
};

static bool is_read_only(const struct call_run *run)
{
    const char *name = json_get_string(run->ref.call, "name");
    return name && tool_is_read_only(name);
}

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

static void show_output(struct call_run *run)
{
    struct streamed *output = &run->output;
    struct span unshown = {buf_text(&output->text) + output->shown, output->text.length - output->shown};
    output->shown = output->text.length;
    if (unshown.length)
        emit(run->c, (struct event){EVENT_CALL_OUTPUT, .call = run->ref, .text = unshown});
}

static void show_result(struct call_run *run)
{
    run->state = CALL_DONE;
    emit(run->c, (struct event){EVENT_CALL_DONE, .call = run->ref, .value = run->result});
}

static void free_calls(struct conversation *c)
{
    struct calls *calls = c->turn.calls;
    for (struct call_run *run = calls->runs; run < calls->runs + calls->count; run++) {
        buf_free(&run->output.text);
        json_decref(run->result);
    }
    json_decref(calls->reply);
    free(calls);
    c->turn.calls = NULL;
}

static void advance(struct conversation *c)
{
    struct calls *calls = c->turn.calls;
    size_t unfinished = 0;
    for (struct call_run *run = calls->runs; run < calls->runs + calls->count; run++) {
        if (run->state == CALL_DONE)
            continue;
        if (unfinished == MOST_AT_ONCE || (unfinished && !is_read_only(run)))
            return;
        unfinished++;
        if (run->state == CALL_WAITING) {
            run->state = CALL_RUNNING;
            run->tool = tool_start(c->toolbox, run->ref.call, &call_host, run);
        }
        if (!is_read_only(run))
            return;
    }
    if (!unfinished) {
        free_calls(c);
        turn_go(c, turn_next_step);
    }
}

static void save_result(void *ctx)
{
    struct call_run *run = ctx;
    struct conversation *c = run->c;
    struct error err;
    json_auto_t *tail = json_pack("[O]", run->result);
    json_auto_t *stored = conversation_save(c, tail, "tool", &err);
    if (stored) {
        show_output(run);
        show_result(run);
        advance(c);
    } else if (!retry_later(&run->retry, c->agent->loop, &err, save_result, run)) {
        turn_end(c, NULL, &err);
    }
}

void call_on_started(void *ctx, const json_t *display)
{
    struct call_run *run = ctx;
    run->has_begun = true;
    emit(run->c, (struct event){EVENT_CALL_STARTED, .call = run->ref, .value = display});
}

void call_on_output(void *ctx, const char *text, size_t length)
{
    struct call_run *run = ctx;
    if (!run->output.text.length) {
        json_auto_t *if_crashed = failure_message(run, interrupted_call_text);
        draft_set_message(run->c->draft, run->result_id.text, if_crashed);
    }
    buf_add(&run->output.text, text, length);
    draft_add(run->c->draft, run->result_id.text, DRAFT_TEXT, text, length);
}

void call_on_done(void *ctx, const json_t *result)
{
    struct call_run *run = ctx;
    const json_t *display = json_get(result, "display");
    run->tool = NULL;
    call_stop_waiting(run);
    json_auto_t *message = result_message(run, json_get(result, "content"), json_get_bool(result, "isError"));
    if (display && !display_problem(display))
        json_put(message, "display", json_ref(display));

    /* A server's malformed result is the model's to hear of, not a reason to fail the turn. */
    struct error why;
    run->result = message_normalize(message, 0, &why);
    if (!run->result)
        run->result = failure_message(run, "The tool gave a result that cannot be understood.");
    run->state = CALL_SAVING;
    save_result(run);
}

void calls_start(struct conversation *c, const json_t *reply)
{
    const json_t *list = json_get(reply, "toolCalls");
    struct calls *calls = xzalloc(sizeof *calls + json_array_size(list) * sizeof *calls->runs);
    calls->reply = json_ref(reply);
    calls->count = json_array_size(list);
    c->turn.calls = calls;
    json_each(list, i, call) {
        calls->runs[i] =
            (struct call_run){.c = c, .ref = {message_id(reply), i, call}, .result_id = id_ordered()};
        emit(c, (struct event){EVENT_CALL, .call = calls->runs[i].ref});
    }
    if (delegate_is_undone(c))
        turn_end(c, "cancelled", NULL);
    else
        advance(c);
}

void calls_show_written(struct conversation *c)
{
    struct calls *calls = c->turn.calls;
    for (size_t i = 0; calls && i < calls->count; i++)
        show_output(&calls->runs[i]);
}

static void stop_run(struct call_run *run)
{
    call_stop_waiting(run);
    retry_stop(&run->retry);
    tool_abort(run->tool);
    if (run->result)
        return;
    run->result = failure_message(
        run, run->has_begun ? "This call was cancelled while it ran, and may have had some effect."
                            : "This call was cancelled before it ran.");
    json_put(run->result, "stopReason", json_string("cancelled"));
    if (run->output.text.length)
        json_array_append_new(json_get(run->result, "content"),
                              content_text_block(json_text_of(&run->output.text)));
}

void calls_stop(struct conversation *c)
{
    struct calls *calls = c->turn.calls;
    if (!calls)
        return;
    json_auto_t *tail = json_array();
    for (struct call_run *run = calls->runs; run < calls->runs + calls->count; run++) {
        if (run->state != CALL_DONE) {
            stop_run(run);
            json_array_append(tail, run->result);
        }
    }
    struct error err;
    json_auto_t *stored = conversation_save(c, tail, "tool", &err);
    if (!stored)
        log_warn("Stopped calls will read as interrupted. %s", err.text);
    for (struct call_run *run = calls->runs; run < calls->runs + calls->count; run++) {
        if (run->state == CALL_DONE)
            continue;
        if (stored)
            show_output(run);
        show_result(run);
    }
    free_calls(c);
}
