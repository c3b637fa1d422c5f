/* A conversation's events, as session updates and as answers to prompts. */
#include "acp/own/worker.h"
#include "base/digest.h"
#include "message/message.h"

static bool speaks_v2(const struct worker *worker)
{
    return worker->view->server->client.version > 1;
}

struct ticket *ticket_new(struct worker *worker, const json_t *id, bool is_compaction)
{
    struct ticket *ticket = xmalloc(sizeof *ticket);
    *ticket = (struct ticket){.next = worker->tickets, .id = json_ref(id), .is_compaction = is_compaction};
    return worker->tickets = ticket;
}

static void close_if_idle(void *ctx)
{
    struct worker *worker = ctx;
    if (!conversation_is_working(worker->conversation))
        view_close(worker->view);
}

static void ticket_free(struct worker *worker, struct ticket *ticket)
{
    struct ticket **link = &worker->tickets;
    while (*link != ticket)
        link = &(*link)->next;
    *link = ticket->next;
    json_decref(ticket->id);
    free(ticket);
    if (worker->view->is_hidden)
        delay_soon(&worker->announcement, worker->view->server->loop, close_if_idle, worker);
}

static bool has_taken_prompt(const struct worker *worker)
{
    const struct ticket *ticket = worker->tickets;
    while (ticket && !ticket->is_taken)
        ticket = ticket->next;
    return ticket != NULL;
}

static void show_state(struct worker *worker, const char *state, bool force)
{
    if (speaks_v2(worker) && (force || !str_equal(state, worker->state)))
        encode_update(&worker->view->live, "state_update", json_pack("{s:s}", "state", state));
    worker->state = state;
}

void worker_show_state(struct worker *worker, bool force)
{
    const char *active = worker->permissions_open ? "requires_action" : "running";
    show_state(worker, has_taken_prompt(worker) ? active : "idle", force);
}

void worker_show_usage(struct worker *worker)
{
    struct context_use use;
    if (!conversation_context_use(worker->conversation, &use))
        return;
    double cost = session_info(worker->view->session)->cost;
    encode_update(&worker->view->live, "usage_update",
                  json_pack("{s:I,s:I,s:o*}", "used", (json_int_t)use.used, "size", (json_int_t)use.size,
                            "cost",
                            cost > 0 ? json_pack("{s:f,s:s}", "amount", cost, "currency", "USD") : NULL));
}

static void acknowledge(struct worker *worker, const struct ticket *ticket, const char *message_id)
{
    encode_reply(&worker->view->live, ticket->id, json_pack("{s:s}", "messageId", message_id));
}

static void on_prompt_taken(struct worker *worker, const struct event *event)
{
    struct ticket *ticket = event->ticket;
    if (speaks_v2(worker)) {
        /* /retry takes a second prompt under the ticket of its command. */
        if (!ticket->is_answered)
            acknowledge(worker, ticket, event->message_id);
        ticket->is_answered = true;
        encode_prompt(&worker->view->live, event->message_id, json_get(event->value, "content"));
    }
    ticket->is_taken = true;
    worker_show_state(worker, false);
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
static void show_idle(struct worker *worker, const struct event *stop)
{
    for (struct ticket *ticket = worker->tickets; ticket; ticket = ticket->next)
        ticket->is_taken = false;
    if (str_equal(worker->state, "idle"))
        return;
    worker->state = "idle";
    encode_update(
        &worker->view->live, "state_update",
        json_pack("{s:s,s:s,s:o*,s:o*}", "state", "idle", "stopReason", stop->error ? "error" : stop->status,
                  "error", stop->error ? rpc_error_from(stop->error) : NULL, "usage", usage_of(stop->value)));
}

static void on_stop(struct worker *worker, const struct event *stop)
{
    struct ticket *ticket = stop->ticket;
    struct encoder *e = &worker->view->live;
    struct error cancelled;
    error_set(&cancelled, ERR_CANCELLED, "The request was cancelled, and nothing was changed.");
    if (ticket->is_answered) {
        show_idle(worker, stop);
    } else if (stop->error ||
               ((ticket->is_compaction || speaks_v2(worker)) && str_equal(stop->status, "cancelled"))) {
        encode_reply_error(e, ticket->id, stop->error ? stop->error : &cancelled);
    } else if (ticket->is_compaction) {
        json_t *result = json_shallow_copy(stop->value);
        json_put(result, "revision", json_integer(session_info(worker->view->session)->revision));
        encode_reply(e, ticket->id, result);
    } else {
        encode_reply(e, ticket->id,
                     json_pack("{s:s,s:o*}", "stopReason", stop->status, "usage", usage_of(stop->value)));
    }
    buf_clear(&e->last_said);
    ticket_free(worker, ticket);
}

static void on_compaction(struct worker *worker, const struct event *event)
{
    static const char told[] =
        "Earlier turns were summarised to free the model's window. The history is unchanged.\n";
    struct encoder *e = &worker->view->live;
    if (e->client->shows_compaction)
        encode_compaction(e, event->message_id, event->status, event->value,
                          event->error ? event->error->text : NULL);
    else if (event->value && has_taken_prompt(worker))
        encode_text(e, SPEAKER_THOUGHT, id_ordered().text, (struct span){told, sizeof told - 1});
}

static void show(struct worker *worker, const struct event *event)
{
    struct view *view = worker->view;
    struct encoder *e = &view->live;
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
        on_prompt_taken(worker, event);
        break;
    case EVENT_REPEAT:
        acknowledge(worker, event->ticket, event->message_id);
        ticket_free(worker, event->ticket);
        break;
    case EVENT_TEXT:
    case EVENT_THOUGHT:
        /* A question from a delegate in the background does not hold up a turn that is talking. */
        if (str_equal(worker->state, "requires_action"))
            show_state(worker, "running", false);
        encode_text(e, event->kind == EVENT_TEXT ? SPEAKER_AGENT : SPEAKER_THOUGHT, event->message_id,
                    event->text);
        break;
    case EVENT_CALL:
        encode_call(e, event->call, worker->cwd);
        break;
    case EVENT_CALL_STARTED:
        encode_call_started(e, event->call, event->value);
        break;
    case EVENT_CALL_OUTPUT:
        encode_call_output(e, event->call, event->text);
        break;
    case EVENT_CALL_DONE:
        encode_call_done(e, event->call, event->value);
        if (message_plan(event->value))
            encode_plan(e, message_plan(event->value));
        break;
    case EVENT_NOTICE:
        encode_notice(e, event->text.start);
        break;
    case EVENT_COMPACTION:
        on_compaction(worker, event);
        break;
    case EVENT_USAGE:
        worker_show_usage(worker);
        break;
    case EVENT_OPTIONS:
        options_show(view, true);
        break;
    case EVENT_STOP:
        on_stop(worker, event);
        break;
    }
}

static void on_event(void *ctx, const struct event *event)
{
    struct worker *worker = ctx;
    if (worker->view->is_hidden && event->kind != EVENT_STOP)
        return;
    show(worker, event);
    if (event->kind != EVENT_CALL_OUTPUT) /* a command that never ends may well keep printing */
        server_note_progress(worker->view->server);
    view_check_pressure(worker->view);
}

const struct observer worker_observer = {on_event, worker_ask, worker_withdraw};
