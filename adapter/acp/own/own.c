/* The backend's table, and prompts. */
#include "acp/own/worker.h"
#include "acp/params.h"
#include "base/utf8.h"

enum { LONGEST_IDEMPOTENCY_KEY = 255 };

struct agent *agent_of(const struct server *server)
{
    const struct own_agent *own = server->backend_state;
    return own->agent;
}

static struct conversation *conversation_of(const struct view *view)
{
    const struct worker *worker = view->worker;
    return worker->conversation;
}

/* As JSON text, which is as good a key and holds no NUL. */
static bool read_idempotency_key(const struct call *call, char **key, struct error *err)
{
    const json_t *given = call->server->client.version == 1 ? NULL : json_get(call->params, "idempotencyKey");
    if (!given)
        return true;
    const char *text = json_string_value(given);
    size_t length = json_string_length(given), characters = 0;
    for (size_t at = 0; at < length && characters <= LONGEST_IDEMPOTENCY_KEY; characters++)
        at += utf8_decode(text + at, length - at, NULL);
    if (!characters || characters > LONGEST_IDEMPOTENCY_KEY)
        return fail(err, ERR_INVALID, "`idempotencyKey` must be a string of 1 to %d characters.",
                    LONGEST_IDEMPOTENCY_KEY);
    *key = json_encode(given);
    return true;
}

static bool on_prompt(const struct call *call, struct error *err)
{
    const json_t *content;
    AUTO_FREE char *key = NULL;
    struct view *view = view_of_call(call, err);
    if (!view || !param_prompt(call->params, &content, err) || !read_idempotency_key(call, &key, err))
        return false;
    if (json_array_find(content, "type", "audio"))
        return fail(err, ERR_INVALID, "stet takes text, images and resources in a prompt, but not audio.");
    conversation_prompt(conversation_of(view), content, key, ticket_new(view->worker, call->id, false));
    return true;
}

static bool on_cancel(const struct call *call, struct error *err)
{
    const char *id;
    if (!param_string(call->params, "sessionId", REQUIRED, &id, err))
        return false;
    server_cancel_deferred(call->server, NULL, id);
    struct view *view = view_find(call->server, id);
    if (view)
        conversation_cancel(conversation_of(view));
    return call_reply(call, json_object());
}

static bool on_cancel_request(const struct call *call, struct error *err)
{
    const json_t *id = json_get(call->params, "requestId");
    if (!id)
        return fail(err, ERR_INVALID, "`requestId` must be the id of a request.");
    server_cancel_deferred(call->server, id, NULL);
    for (struct view *view = call->server->views; view; view = view->next) {
        struct worker *worker = view->worker;
        struct ticket *ticket = worker->tickets;
        while (ticket && !json_equal(ticket->id, id))
            ticket = ticket->next;
        if (ticket && !ticket->is_answered)
            conversation_cancel_ticket(worker->conversation, ticket);
        view_cancel_replay(view, id);
    }
    return call_reply(call, json_object());
}

static bool is_working(const struct server *server)
{
    for (const struct view *view = server->views; view; view = view->next)
        if (conversation_is_working(conversation_of(view)))
            return true;
    return false;
}

static void set_paused(struct view *view, bool paused)
{
    conversation_set_paused(conversation_of(view), paused);
}

static bool accepts_append(const struct view *view)
{
    return conversation_is_compacting(conversation_of(view));
}

static const struct method methods[] = {
    {"initialize", on_initialize, V1_V2},
    {"authenticate", on_authenticate, V1},
    {"auth/login", on_authenticate, V2},
    {"logout", on_logout, V1},
    {"auth/logout", on_logout, V2},
    {"session/new", on_new, V1_V2},
    {"session/load", on_load, V1},
    {"session/resume", on_resume, V1_V2},
    {"session/fork", on_fork, V1_V2},
    {"session/prompt", on_prompt, V1_V2},
    {"session/cancel", on_cancel, V1_V2},
    {"$/cancel_request", on_cancel_request, V1_V2},
    {"session/set_config_option", on_set_config_option, V1_V2},
    {"session/set_mode", on_set_mode, V1},
    {"session/set_model", on_set_model, V1},
    {"_stet/session/compact", on_compact, V1_V2},
    {0},
};

const struct backend own_backend = {
    .methods = methods,
    .is_working = is_working,
    .set_paused = set_paused,
    .close = worker_free,
    .accepts_append = accepts_append,
};
