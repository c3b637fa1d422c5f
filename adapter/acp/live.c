#include "acp/live.h"

#include "acp/opening.h"
#include "acp/questions.h"
#include "base/digest.h"
#include "message/message.h"

/* A request that the runner is working on. */
struct live_request {
    LIST_ENTRY(live_request) link;
    json_t *id;
    enum live_request_kind kind;
    bool is_taken;    /* its prompt is in the running turn */
    bool has_joined;  /* and that turn is another prompt's */
    bool is_answered; /* as v2 does when it is taken */
};

static bool speaks_v2(const struct view *view)
{
    return view->server->client.version > 1;
}

void live_submit(struct view *view, const json_t *request_id, enum live_request_kind kind,
                 struct prompt_request request)
{
    struct live_request *pending = xmalloc(sizeof *pending);
    *pending = (struct live_request){
        .id = json_ref(request_id), .kind = kind, .is_answered = kind == LIVE_REQUEST_STEERING};
    LIST_INSERT_HEAD(&view->live.pending, pending, link);
    request.tag = pending;
    runner_submit(view->runner, &request);
}

void live_cancel_request(struct view *view, const json_t *request_id, const json_t *rpc_params)
{
    const struct live_request *pending;
    LIST_FOREACH(pending, &view->live.pending, link)
        if (!pending->is_answered && json_equal(pending->id, request_id))
            break;
    if (pending)
        runner_cancel(view->runner, pending, rpc_params);
}

static void close_if_unwanted(void *ctx)
{
    struct view *view = ctx;
    if (view->is_hidden && !runner_is_working(view->runner))
        view_close(view);
}

static void forget_request(struct view *view, struct live_request *pending)
{
    LIST_REMOVE(pending, link);
    json_decref(pending->id);
    free(pending);
    if (view->is_hidden)
        delay_soon(&view->live.closing, view->server->loop, close_if_unwanted, view);
}

static bool has_taken_prompt(const struct view *view)
{
    const struct live_request *pending;
    LIST_FOREACH(pending, &view->live.pending, link)
        if (pending->is_taken)
            return true;
    return false;
}

static void show_state(struct view *view, enum live_state state, bool force)
{
    static const char *const names[] = {
        [LIVE_IDLE] = "idle", [LIVE_RUNNING] = "running", [LIVE_REQUIRES_ACTION] = "requires_action"};
    if (speaks_v2(view) && (force || state != view->live.state))
        encoder_send_update(&view->encoder, "state_update", json_pack("{s:s}", "state", names[state]));
    view->live.state = state;
}

void live_show_state(struct view *view, bool force)
{
    enum live_state active = view->live.permissions_open ? LIVE_REQUIRES_ACTION : LIVE_RUNNING;
    show_state(view, has_taken_prompt(view) ? active : LIVE_IDLE, force);
}

static void acknowledge(struct view *view, const struct live_request *pending, const char *message_id)
{
    encoder_send_reply(&view->encoder, pending->id, json_pack("{s:s}", "messageId", message_id));
}

static void on_prompt_taken(struct view *view, const struct event *event)
{
    struct live_request *pending = event->tag;
    if (speaks_v2(view)) {
        /* /retry takes a second prompt under the tag of its command. */
        if (!pending->is_answered)
            acknowledge(view, pending, event->message_id);
        pending->is_answered = true;
        encoder_send_prompt(&view->encoder, event->message_id, json_get(event->value, "content"));
    }
    pending->has_joined |= !pending->is_taken && has_taken_prompt(view);
    pending->is_taken = true;
    live_show_state(view, false);
}

static json_t *usage_of(const json_t *counted)
{
    if (!counted)
        return NULL;
    json_t *usage = json_shallow_copy(counted);
    int64_t input = json_get_int(usage, "inputTokens", 0), output = json_get_int(usage, "outputTokens", 0);
    json_object_update_new(usage, json_pack("{s:I,s:I,s:I}", "inputTokens", (json_int_t)input, "outputTokens",
                                            (json_int_t)output, "totalTokens", (json_int_t)input + output));
    return usage;
}

/* Under v2 the request was answered long ago, and the end of the work is a change of state. */
static void show_idle(struct view *view, const struct outcome *outcome)
{
    struct live_request *pending;
    LIST_FOREACH(pending, &view->live.pending, link)
        pending->is_taken = false;
    if (view->live.state == LIVE_IDLE)
        return;
    view->live.state = LIVE_IDLE;
    encoder_send_update(&view->encoder, "state_update",
                        json_pack("{s:s,s:s,s:o*,s:o*}", "state", "idle", "stopReason",
                                  outcome->error ? "error" : outcome->stop_reason, "error",
                                  outcome->error ? rpc_error_from(outcome->error) : NULL, "usage",
                                  usage_of(outcome->usage)));
}

/* The JSON-RPC error that ends a request, or NULL. */
static json_t *error_of(const struct view *view, const struct live_request *pending,
                        const struct outcome *outcome)
{
    if (outcome->rpc_error || outcome->error)
        return outcome->rpc_error ? client_relayed_error(&view->server->client, outcome->rpc_error)
                                  : client_error(&view->server->client, outcome->error);
    struct error cancelled;
    error_set(&cancelled, ERR_CANCELLED, "The request was cancelled, and nothing was changed.");
    bool has_no_stop_reason =
        pending->kind == LIVE_REQUEST_COMPACTION || (speaks_v2(view) && !pending->is_answered);
    return has_no_stop_reason && str_equal(outcome->stop_reason, "cancelled") ? rpc_error_from(&cancelled)
                                                                              : NULL;
}

static void on_stop(struct view *view, struct live_request *pending, const struct outcome *outcome)
{
    struct encoder *e = &view->encoder;
    json_auto_t *error = error_of(view, pending, outcome);
    if (speaks_v2(view) && pending->is_taken && pending->is_answered) {
        show_idle(view, outcome);
    } else if (pending->is_answered) {
        if (pending->kind == LIVE_REQUEST_STEERING && !pending->has_joined &&
            json_get_string(error, "message"))
            encoder_send_notice(e, json_get_string(error, "message")); /* no request is left to carry it */
    } else if (error) {
        if (e->client->hides_auth_errors && outcome->error && outcome->error->kind == ERR_AUTH_REQUIRED)
            encoder_send_notice(e, outcome->error->text);
        encoder_send_reply_error(e, pending->id, json_incref(error));
    } else {
        encoder_send_reply(e, pending->id,
                           outcome->rpc_result ? json_ref(outcome->rpc_result)
                                               : json_pack("{s:s,s:o*}", "stopReason", outcome->stop_reason,
                                                           "usage", usage_of(outcome->usage)));
    }
    buf_clear(&e->last_said);
    forget_request(view, pending);
}

static void on_compaction(struct view *view, const struct event *event)
{
    static const char told[] =
        "Earlier turns were summarised to free the model's window. The history is unchanged.\n";
    struct encoder *e = &view->encoder;
    if (e->client->shows_compaction)
        encoder_send_compaction(e, event->message_id, event->status, event->value,
                                event->error ? event->error->text : NULL);
    else if (event->value && has_taken_prompt(view))
        encoder_send_text(e, SPEAKER_THOUGHT, id_ordered().text, (struct span){told, sizeof told - 1});
}

static void show(struct view *view, const struct event *event)
{

    struct encoder *e = &view->encoder;
    switch (event->kind) {
    case EVENT_LOCKED:
        view_catch_up(view);
        break;
    case EVENT_SAVED:
        view_saved(view);
        break;
    case EVENT_REWRITTEN:
        view_changed_by_editor(view, event->revision);
        break;
    case EVENT_PROMPT:
        on_prompt_taken(view, event);
        break;
    case EVENT_REPEAT:
        acknowledge(view, event->tag, event->message_id);
        forget_request(view, event->tag);
        break;
    case EVENT_TEXT:
    case EVENT_THOUGHT:
        /* A question from a delegate in the background does not hold up a turn that is talking. */
        if (view->live.state == LIVE_REQUIRES_ACTION)
            show_state(view, LIVE_RUNNING, false);
        encoder_send_text(e, event->kind == EVENT_TEXT ? SPEAKER_AGENT : SPEAKER_THOUGHT, event->message_id,
                          event->text);
        break;
    case EVENT_CALL:
        encoder_send_call(e, event->call, runner_cwd(view->runner));
        break;
    case EVENT_CALL_STARTED:
        encoder_send_call_started(e, event->call, event->value);
        break;
    case EVENT_CALL_OUTPUT:
        encoder_send_call_output(e, event->call, event->text);
        break;
    case EVENT_CALL_DONE:
        encoder_send_call_done(e, event->call, event->value);
        if (message_plan(event->value))
            encoder_send_plan(e, message_plan(event->value));
        break;
    case EVENT_NOTICE:
        encoder_send_notice(e, event->text.start);
        break;
    case EVENT_COMPACTION:
        on_compaction(view, event);
        break;
    case EVENT_USAGE:
        view->server->backend->show_usage(view);
        break;
    case EVENT_OPTIONS:
        view->server->backend->show_options(view);
        break;
    case EVENT_COMMANDS:
        opening_show_commands(view);
        break;
    case EVENT_LINK_DONE:
        encoder_send_notification(e, "elicitation/complete",
                                  json_pack("{s:s}", "elicitationId", event->text.start));
        break;
    case EVENT_STOP:
        on_stop(view, event->tag, event->outcome);
        break;
    }
}

static void on_event(void *ctx, const struct event *event)
{
    struct view *view = ctx;
    if (view->is_hidden && event->kind != EVENT_STOP)
        return;
    show(view, event);
    if (event->kind != EVENT_CALL_OUTPUT) /* a command that never ends may well keep printing */
        server_note_progress(view->server);
    view_check_pressure(view);
}

const struct observer live_observer = {on_event, questions_ask, questions_withdraw};
