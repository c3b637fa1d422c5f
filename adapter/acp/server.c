#include "acp/server.h"

#include "acp/auto_import.h"
#include "acp/ending.h"
#include "acp/opening.h"
#include "acp/prompt_methods.h"
#include "acp/view.h"
#include "base/log.h"
#include "session/upkeep.h"

enum { UNSUPPORTED_VERSION = -32022 };

static const double postponed_seconds = 0.01;

/* A call that waits for the store, or behind an earlier one about its session. */
struct deferred {
    TAILQ_ENTRY(deferred) link;
    struct server *server;
    json_t *id, *params;
    char *method;
    struct retry retry;
    delay_fn *stop; /* set if it is being answered, and only holds its place */
    void *ctx;
};

struct store *server_store(struct server *server, struct error *err)
{
    if (!server->store)
        server->store = store_open(server->config->db, LOOP_PATIENCE_SECONDS, err);
    if (server->store && !server->upkeep)
        server->upkeep = upkeep_start(server->loop, server->store, server->config, server->program);
    return server->store;
}

bool call_reply(const struct call *call, json_t *result)
{
    if (call->id)
        rpc_reply(call->server->rpc, call->id, result);
    else
        json_decref(result);
    return true;
}

static void call_fail(const struct call *call, const struct error *err)
{
    if (call->id)
        rpc_reply_error(call->server->rpc, call->id, client_error(&call->server->client, err));
    else
        log_debug("Notification %s: %s", call->method, err->text);
}

bool server_initialize(const struct call *call, int highest_version, struct error *err)
{
    struct server *server = call->server;
    struct client client;
    if (!client_from_initialize(&client, call->params, highest_version, err))
        return false;
    if (server->has_served)
        return fail(err, ERR_INVALID_REQUEST, "This connection is already initialized and in use.");
    server->client = client;
    if (client.version)
        return true;
    json_t *supported = json_array();
    for (int version = 1; version <= highest_version; version++)
        json_array_append_new(supported, json_integer(version));
    rpc_reply_error(server->rpc, call->id,
                    json_pack("{s:i,s:s,s:{s:i,s:o}}", "code", UNSUPPORTED_VERSION, "message",
                              "stet needs protocol version 1 or later; update the client.", "data",
                              "requested", 0, "supported", supported));
    return true;
}

/* Dispatch */

static method_fn *find_handler(const struct server *server, const char *name)
{
    const struct method *const tables[] = {server->backend->methods, prompt_methods,    opening_methods,
                                           session_methods,          extension_methods, file_methods};
    enum method_versions version = server->client.version == 2 ? V2 : V1;
    for (size_t t = 0; t < COUNT_OF(tables); t++)
        for (const struct method *method = tables[t]; method->name; method++)
            if (method->versions & version && str_equal(method->name, name))
                return method->handle;
    return server->backend->unknown;
}

static bool is_cancellation(const char *method)
{
    return str_equal(method, "session/cancel") || str_equal(method, "$/cancel_request");
}

static bool handle(const struct call *call, struct error *err)
{
    struct server *server = call->server;
    method_fn *handler = find_handler(server, call->method);
    bool is_initialize = str_equal(call->method, "initialize");
    if (!handler)
        return fail(err, ERR_NO_METHOD, "stet has no method %.100s.", call->method);
    if (!server->client.version && !is_initialize)
        return fail(err, ERR_INVALID_REQUEST, "Send `initialize` first.");
    if (handler != server->backend->unknown) {
        if (!call->id && !is_cancellation(call->method))
            return fail(err, ERR_INVALID_REQUEST, "A request needs an id.");
        if (call->params && !json_is_object(call->params))
            return fail(err, ERR_INVALID, "`params` must be an object.");
    }
    server->has_served |= !is_initialize;
    server->has_postponed = false;
    if (auto_import_holds_back(&server->auto_import, call)) {
        server_postpone(call, err);
        return false;
    }
    return handler(call, err);
}

/* Calls that wait */

static struct call call_of(const struct deferred *deferred)
{
    return (struct call){deferred->server, deferred->id, deferred->method, deferred->params};
}

static struct deferred *first_about(const struct server *server, const char *session_id)
{
    struct deferred *deferred;
    TAILQ_FOREACH(deferred, &server->deferred, link)
        if (json_member_is(deferred->params, "sessionId", session_id))
            break;
    return deferred;
}

static void try_again(void *ctx);

static void drop_deferred(struct deferred *deferred)
{
    struct server *server = deferred->server;
    TAILQ_REMOVE(&server->deferred, deferred, link);
    struct deferred *successor = first_about(server, json_get_string(deferred->params, "sessionId"));
    if (successor && !successor->stop)
        delay_soon(&successor->retry.delay, server->loop, try_again, successor);
    retry_stop(&deferred->retry);
    json_decref(deferred->id);
    json_decref(deferred->params);
    free(deferred->method);
    free(deferred);
}

void server_postpone(const struct call *call, struct error *err)
{
    call->server->has_postponed = true;
    error_set(err, ERR_STORE_BUSY, "This session is still being opened; try again.");
}

static bool try_later(struct deferred *deferred, const struct error *err)
{
    struct server *server = deferred->server;
    if (!server->has_postponed)
        return retry_later(&deferred->retry, server->loop, err, try_again, deferred);
    retry_stop(&deferred->retry);
    delay_start(&deferred->retry.delay, server->loop, postponed_seconds, try_again, deferred);
    return true;
}

static void try_again(void *ctx)
{
    struct deferred *deferred = ctx;
    struct call call = call_of(deferred);
    struct error err;
    if (!handle(&call, &err)) {
        if (try_later(deferred, &err))
            return;
        call_fail(&call, &err);
    }
    drop_deferred(deferred);
}

static struct deferred *defer(const struct call *call)
{
    struct deferred *deferred = xmalloc(sizeof *deferred);
    *deferred = (struct deferred){.server = call->server,
                                  .id = json_ref(call->id),
                                  .params = json_ref(call->params),
                                  .method = xstrdup(call->method)};
    TAILQ_INSERT_TAIL(&call->server->deferred, deferred, link);
    return deferred;
}

struct deferred *server_hold(const struct call *call, delay_fn *stop, void *ctx)
{
    struct deferred *held = defer(call);
    held->stop = stop;
    held->ctx = ctx;
    TAILQ_REMOVE(&call->server->deferred, held, link);
    TAILQ_INSERT_HEAD(&call->server->deferred, held, link);
    return held;
}

void server_release(struct deferred *held)
{
    drop_deferred(held);
}

static void cancel_deferred(struct deferred *deferred)
{
    if (deferred->stop) {
        deferred->stop(deferred->ctx);
        return;
    }
    struct call call = call_of(deferred);
    struct error err;
    error_set(&err, ERR_CANCELLED,
              "The request was cancelled while it waited for the store; nothing was changed.");
    if (str_equal(call.method, "session/prompt") && call.server->client.version == 1)
        call_reply(&call, json_pack("{s:s}", "stopReason", "cancelled"));
    else
        call_fail(&call, &err);
    drop_deferred(deferred);
}

void server_cancel_deferred(struct server *server, const json_t *id, const char *session_id)
{
    for (struct deferred *deferred = TAILQ_FIRST(&server->deferred), *next; deferred; deferred = next) {
        next = TAILQ_NEXT(deferred, link);
        if ((json_equal(deferred->id, id) && !deferred->stop) ||
            (json_member_is(deferred->params, "sessionId", session_id) &&
             str_equal(deferred->method, "session/prompt")))
            cancel_deferred(deferred);
    }
}

/* The connection */

static void on_call(void *ctx, const json_t *id, const char *method, const json_t *params)
{
    struct server *server = ctx;
    struct call call = {server, id, method, params};
    struct error err;
    if (!is_cancellation(method) && first_about(server, json_get_string(params, "sessionId"))) {
        defer(&call);
    } else if (!handle(&call, &err)) {
        struct deferred *deferred = err.kind == ERR_STORE_BUSY ? defer(&call) : NULL;
        if (deferred)
            try_later(deferred, &err);
        else
            call_fail(&call, &err);
    }
    ending_note_input(server->ending);
}

static void on_ended(void *ctx)
{
    struct server *server = ctx;
    ending_input_ended(server->ending);
}

static void on_broken(void *ctx)
{
    struct server *server = ctx;
    ev_break(server->loop, EVBREAK_ALL);
}

static void on_drained(void *ctx)
{
    struct server *server = ctx;
    struct view *view;
    LIST_FOREACH(view, &server->views, link)
        view_drained(view);
    if (server->backend->drained)
        server->backend->drained(server);
    ending_check(server->ending);
}

bool server_is_working(const struct server *server)
{
    const struct view *view;
    LIST_FOREACH(view, &server->views, link)
        if (runner_is_working(view->runner) || opening_request(view))
            return true;
    return server->backend->is_working && server->backend->is_working(server);
}

void server_note_progress(struct server *server)
{
    ending_note_progress(server->ending);
}

struct server *server_open(struct ev_loop *loop, struct config *config, int in, int out,
                           const struct backend *backend, void *backend_state)
{
    static const struct rpc_events events = {
        .call = on_call, .ended = on_ended, .broken = on_broken, .drained = on_drained};
    struct server *server = xmalloc(sizeof *server);
    *server =
        (struct server){.loop = loop, .config = config, .backend = backend, .backend_state = backend_state};
    TAILQ_INIT(&server->deferred);
    server->rpc = rpc_new(loop, in, out, &events, server);
    server->ending = ending_new(server);
    return server;
}

void server_run(struct server *server)
{
    ev_run(server->loop, 0);
}

void server_close(struct server *server)
{
    while (!TAILQ_EMPTY(&server->deferred))
        cancel_deferred(TAILQ_FIRST(&server->deferred));
    view_close_all(server);
    rpc_free(server->rpc);
    auto_import_free(server->auto_import);
    upkeep_stop(server->upkeep);
    store_close(server->store);
    ending_free(server->ending);
    free(server);
}
