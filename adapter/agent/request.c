#include "agent/request.h"

#include "agent/choices.h"
#include "agent/memo.h"
#include "agent/pin.h"
#include "base/log.h"
#include "message/message.h"
#include "message/repair.h"

struct request {
    const struct conversation *c;
    const struct request_events *events;
    void *ctx;
    char *model;
    struct model_call *call;
    struct id reply_id; /* "" when no reply is open */
    struct streamed text, reasoning;
    json_t *reply; /* once it is whole */

    json_t *left_out; /* by the request in hand */
};

struct request *request_new(const struct conversation *c, const struct request_events *events, void *ctx)
{
    struct request *request = xmalloc(sizeof *request);
    *request = (struct request){.c = c, .events = events, .ctx = ctx};
    return request;
}

bool request_is_open(const struct request *request)
{
    return request && request->reply_id.text[0];
}

void request_set_paused(struct request *request, bool paused)
{
    if (request && request->call)
        model_call_set_paused(request->call, paused);
}

/* Streaming */

static void stream(struct request *request, struct streamed *into, enum draft_part part, const char *text,
                   size_t length)
{
    buf_add(&into->text, text, length);
    draft_add(runner_draft(request->c->runner), request->reply_id.text, part, text, length);
}

static void on_text(void *ctx, const char *text, size_t length)
{
    struct request *request = ctx;
    stream(request, &request->text, DRAFT_TEXT, text, length);
}

static void on_thought(void *ctx, const char *text, size_t length)
{
    struct request *request = ctx;
    stream(request, &request->reasoning, DRAFT_REASONING, text, length);
}

static void on_notice(void *ctx, const char *text)
{
    const struct request *request = ctx;
    runner_notify(request->c->runner, "%s", text);
}

static void show(struct request *request, struct streamed *streamed, enum event_kind kind)
{
    struct span unshown = streamed_take_unshown(streamed);
    if (unshown.length)
        runner_emit(request->c->runner,
                    (struct event){kind, .message_id = request->reply_id.text, .text = unshown});
}

void request_show_written(struct request *request)
{
    if (!request)
        return;
    show(request, &request->reasoning, EVENT_THOUGHT);
    show(request, &request->text, EVENT_TEXT);
}

/* The reply as far as these many bytes of its two parts. */
static json_t *partial_reply(const struct request *request, size_t text, size_t reasoning)
{
    return json_pack("{s:s,s:s,s:[o*],s:o*}", "id", request->reply_id.text, "role", "assistant", "content",
                     text ? content_text_block(json_textn(request->text.text.data, text)) : NULL, "reasoning",
                     reasoning ? json_textn(request->reasoning.text.data, reasoning) : NULL);
}

json_t *request_unsaved_reply(const struct request *request)
{
    return request && (request->text.shown || request->reasoning.shown)
               ? partial_reply(request, request->text.shown, request->reasoning.shown)
               : NULL;
}

static void close_reply(struct request *request)
{
    buf_free(&request->text.text);
    buf_free(&request->reasoning.text);
    request->text.shown = request->reasoning.shown = 0;
    json_decref(request->reply);
    request->reply = NULL;
    request->reply_id = (struct id){0};
}

static bool has_streamed(const struct request *request)
{
    return request->text.text.length || request->reasoning.text.length;
}

void request_stop(struct request *request, const char *stop_reason)
{
    if (!request)
        return;
    model_call_abort(request->call);
    request->call = NULL;
    if (has_streamed(request)) {
        json_auto_t *reply =
            partial_reply(request, request->text.text.length, request->reasoning.text.length);
        json_put(reply, "stopReason", json_string(stop_reason));
        json_put(reply, "model", json_text(request->model));
        struct error err;
        json_auto_t *stored = runner_append(request->c->runner, reply, "reply", &err);
        if (stored)
            request_show_written(request);
        else
            log_warn("A cut reply stays a draft until the next turn. %s", err.text);
    }
    close_reply(request);
    json_decref(request->left_out);
    free(request->model);
    free(request);
}

/* A finished reply */

static bool save_reply(void *ctx, struct error *err)
{
    struct request *request = ctx;
    struct runner *runner = request->c->runner;
    json_auto_t *tail = json_pack("[O]", request->reply);
    json_auto_t *stored = runner_commit(
        runner,
        &(struct session_change){
            .cause = "reply", .tail = tail, .refusals = request->left_out, .refused_by = request->model},
        err);
    if (!stored)
        return false;
    request_show_written(request);
    close_reply(request);
    request->events->replied(request->ctx, json_array_get(stored, 0));
    return true;
}

static json_t *with_id_and_displays(const struct request *request, const json_t *reply)
{
    json_t *message = json_deep_copy(reply);
    json_put(message, "id", json_string(request->reply_id.text));
    json_each(json_get(message, "toolCalls"), i, call) {
        json_auto_t *display = tool_describe(request->c->toolbox, call);
        if (!message_display_problem(display))
            json_object_set(call, "display", display);
    }
    return message;
}

static void on_done(void *ctx, const json_t *reply, const struct model_failure *failure)
{
    struct request *request = ctx;
    request->call = NULL;
    if (reply) {
        request->reply = with_id_and_displays(request, reply);
        runner_step(request->c->runner, save_reply, request);
        return;
    }
    if (!has_streamed(request))
        close_reply(request);
    request->events->failed(request->ctx, failure, has_streamed(request));
}

/* The request */

static bool start_call(struct request *request, const json_t *sent, const struct model_events *events,
                       bool is_probe, struct error *err)
{
    const struct conversation *c = request->c;
    json_auto_t *refusals =
        store_read_refusals(session_store(c->session), session_id(c->session), request->model, err);
    if (!refusals)
        return false;
    const char *id;
    json_t *kind;
    json_object_foreach(request->left_out, id, kind)
        json_put(refusals, id, json_integer(json_get_int(refusals, id, 0) | json_integer_value(kind)));
    json_auto_t *messages = json_ref(repair_context(memo_repair(c->memo), sent, refusals, request->model));
    /* What was appended during a compaction may end with an assistant's message, which models refuse. */
    if (!json_array_size(messages) || message_role(json_array_last(messages)) == ROLE_ASSISTANT) {
        json_auto_t *repaired = messages;
        messages = json_shallow_copy(repaired);
        json_array_append_new(messages, message_new(ROLE_USER, "Go on with my latest request."));
    }

    const struct model_request asked = {
        .model = request->model,
        .effort = choices_effort(c->choices, request->model),
        .session_id = session_id(c->session),
        .system = json_get_string(pin_value(c->pin), "system"),
        .tools = json_get(pin_value(c->pin), "tools"),
        .messages = messages,
        .is_probe = is_probe,
        .body = memo_body(c->memo),
    };
    request->call = model_call_start(c->agent->providers, &asked, events, request);
    return true;
}

static void aim(struct request *request, const char *model, const json_t *left_out)
{
    str_assign(&request->model, model);
    json_decref(request->left_out);
    request->left_out = json_ref(left_out);
}

bool request_send(struct request *request, const char *model, const json_t *left_out, struct error *err)
{
    static const struct model_events events = {
        .text = on_text, .thought = on_thought, .done = on_done, .notice = on_notice};
    aim(request, model, left_out);
    const struct memo_facts *facts = memo_read(request->c->memo, err);
    if (!facts || !start_call(request, facts->sent, &events, false, err))
        return false;
    request->reply_id = id_ordered();
    return true;
}

/* A probe */

static void on_probe_text(void *ctx, const char *text, size_t length)
{
    (void)text, (void)length;
    struct request *request = ctx;
    model_call_abort(request->call);
    request->call = NULL;
    request->events->probed(request->ctx, true);
}

static void on_probe_done(void *ctx, const json_t *reply, const struct model_failure *failure)
{
    struct request *request = ctx;
    request->call = NULL;
    request->events->probed(request->ctx, reply || failure->fault == MODEL_BAD_REPLY);
}

bool request_probe(struct request *request, const char *model, size_t first, struct error *err)
{
    static const struct model_events events = {
        .text = on_probe_text, .thought = on_probe_text, .done = on_probe_done, .notice = on_notice};
    aim(request, model, NULL);
    const json_t *context = session_context(request->c->session, err);
    json_auto_t *kept = json_array();
    for (size_t i = first; i < json_array_size(context); i++)
        json_array_append(kept, json_array_get(context, i));
    json_array_append_new(kept, message_new(ROLE_SUMMARY, "This request is only a test. Reply with OK."));
    json_auto_t *sent = repair_without_refused(kept, SIZE_MAX);
    return context && start_call(request, sent, &events, true, err);
}
