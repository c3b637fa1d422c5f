#include "tool/mcp/server.h"

#include <string.h>

#include "base/delay.h"
#include "base/log.h"
#include "tool/mcp/catalog.h"
#include "tool/mcp/headers.h"
#include "tool/mcp/redact.h"

enum { PAGE_LIMIT = 1000, HEADER_MISMATCH = -32020, UNSUPPORTED_VERSION = -32022 };
/* A legacy server may ignore `server/discover`. A modern one that is slower than this is asked again. */
static const double PROBE_SECONDS = 1;
static const double RELIST_SECONDS = 0.1, RESUBSCRIBE_SECONDS = 5;
static const char *const legacy_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

struct server {
    struct server_options options;
    enum server_state state;
    struct transport *transport; /* NULL while it is down */
    struct request step;         /* of the handshake, or a page of the list */
    struct request subscription;
    struct delay next_step, deadline, resubscribe;
    LIST_HEAD(, server_user) users;
    int64_t last_token;
    json_t *catalog, *listed; /* `listed` is NULL unless a listing is under way */
    int pages;
    bool list_is_stale;
    enum { PROBE_NONE, PROBE_SENT, PROBE_IGNORED, PROBE_REPEATED } probe; /* on this connection */
    bool skips_probe; /* it is known to be legacy, or died when it was probed */
    struct buf problem;
};

static bool is_modern(const struct server *s)
{
    return str_equal(s->transport->version, MCP_MODERN_VERSION);
}

static json_t *client_info(void)
{
    return json_pack("{s:s,s:s}", "name", "stet", "version", STET_VERSION);
}

/* Requests */

static void forget(struct server *s, struct request *request)
{
    if (request->id)
        s->transport->type->forget(s->transport, request);
}

static void send_request(struct server *s, struct request *request, const char *method, json_t *params,
                         const json_t *headers)
{
    if (is_modern(s)) {
        json_t *meta = json_pack("{s:s,s:{},s:o}", "io.modelcontextprotocol/protocolVersion",
                                 MCP_MODERN_VERSION, "io.modelcontextprotocol/clientCapabilities",
                                 "io.modelcontextprotocol/clientInfo", client_info());
        json_object_update(meta, json_get(params, "_meta"));
        json_put(params, "_meta", meta);
    }
    s->transport->type->request(s->transport, request, method, params, headers);
}

static void send_step(struct server *s, const char *method, json_t *params, answer_fn *answer)
{
    forget(s, &s->step);
    delay_stop(&s->next_step);
    s->step = (struct request){.answer = answer, .ctx = s};
    send_request(s, &s->step, method, params, NULL);
}

void server_describe_failure(const struct server *s, const struct failure *failure, struct buf *out)
{
    const char *text = json_get_string(failure->error, "message");
    text = text ? text : "no reason was given";
    redact_diagnostic(out, s->options.spec, text, strlen(text));
}

/* Changes of state */

static void enter(struct server *s, enum server_state state)
{
    s->state = state;
    struct server_user *user;
    LIST_FOREACH(user, &s->users, link)
        user->changed(user->request.ctx);
    s->options.changed(s->options.ctx, s);
}

static void abandon_listing(struct server *s)
{
    forget(s, &s->step);
    delay_stop(&s->next_step);
    delay_stop(&s->deadline);
    json_decref(s->listed);
    s->listed = NULL;
}

static void disconnect(struct server *s)
{
    abandon_listing(s);
    forget(s, &s->subscription);
    delay_stop(&s->resubscribe);
    struct server_user *user;
    LIST_FOREACH(user, &s->users, link)
        forget(s, &user->request);
    if (s->transport)
        s->transport->type->free(s->transport);
    s->transport = NULL;
}

static void go_down(struct server *s, const char *what, const char *detail)
{
    buf_clear(&s->problem);
    buf_printf(&s->problem, "The MCP server \"%s\" %s%s", s->options.name, what, detail);
    if (s->problem.data[s->problem.length - 1] != '.')
        buf_putc(&s->problem, '.');
    disconnect(s);
    enter(s, SERVER_DOWN);
}

/* A server that stops halfway through a later listing keeps the tools that it had. */
static void step_failed(struct server *s, const char *what, const char *detail)
{
    if (s->state == SERVER_SERVING) {
        log_warn("The MCP server \"%s\" %s%s", s->options.name, what, detail);
        abandon_listing(s);
    } else {
        go_down(s, what, detail);
    }
}

static void step_refused(struct server *s, const char *what, const struct failure *failure)
{
    AUTO_BUF struct buf detail = {0};
    server_describe_failure(s, failure, &detail);
    step_failed(s, what, buf_text(&detail));
}

static void on_deadline(void *ctx)
{
    struct server *s = ctx;
    AUTO_FREE char *what = xasprintf("did not answer within %g s", s->options.start_seconds);
    step_failed(s, what, s->state == SERVER_SERVING ? "" : ", and was stopped");
}

/* The list of tools */

static void on_page(void *ctx, const json_t *result, const struct failure *failure);

static void request_page(struct server *s, const json_t *cursor)
{
    send_step(s, "tools/list", json_pack("{s:O*}", "cursor", cursor), on_page);
}

static void list_tools(void *ctx)
{
    struct server *s = ctx;
    s->listed = json_object();
    s->pages = 0;
    s->list_is_stale = false;
    if (!delay_is_waiting(&s->deadline))
        delay_start(&s->deadline, s->options.loop, s->options.start_seconds, on_deadline, s);
    request_page(s, NULL);
}

static void publish_tools(struct server *s)
{
    struct catalog_options options = {.prefix = s->options.prefix,
                                      .spec = s->options.spec,
                                      .sends_headers = is_modern(s) && json_get(s->options.spec, "url")};
    json_decref(s->catalog);
    s->catalog = catalog_build(s->listed, &options);
    abandon_listing(s);
    if (s->list_is_stale)
        delay_start(&s->next_step, s->options.loop, RELIST_SECONDS, list_tools, s);
    if (s->state != SERVER_SERVING)
        enter(s, SERVER_SERVING);
}

static void on_page(void *ctx, const json_t *result, const struct failure *failure)
{
    struct server *s = ctx;
    /* A server of prompts or resources alone has no tools, which is no fault. */
    if (failure && json_get_int(failure->error, "code", 0) != JSONRPC_NO_METHOD) {
        step_refused(s, "did not list its tools: ", failure);
        return;
    }
    size_t known = json_object_size(s->listed);
    json_each(json_get(result, "tools"), i, tool) {
        const char *name = json_get_string(tool, "name");
        if (name && !json_get(s->listed, name))
            json_put(s->listed, name, json_ref(tool));
    }
    const json_t *cursor = json_get(result, "nextCursor");
    bool repeats = json_array_size(json_get(result, "tools")) && json_object_size(s->listed) == known;
    if (json_is_string(cursor) && !repeats && ++s->pages < PAGE_LIMIT)
        request_page(s, cursor);
    else
        publish_tools(s);
}

static void tools_changed(struct server *s)
{
    s->list_is_stale = true;
    if (s->state == SERVER_SERVING && !s->listed && !delay_is_waiting(&s->next_step))
        list_tools(s);
}

static void on_subscription_end(void *ctx, const json_t *result, const struct failure *failure);

static void subscribe(struct server *s)
{
    s->subscription = (struct request){.answer = on_subscription_end, .ctx = s};
    send_request(s, &s->subscription, "subscriptions/listen",
                 json_pack("{s:{s:b}}", "notifications", "toolsListChanged", true), NULL);
}

static void resubscribe(void *ctx)
{
    subscribe(ctx);
    tools_changed(ctx); /* a change may have been missed */
}

static void on_subscription_end(void *ctx, const json_t *result, const struct failure *failure)
{
    (void)result;
    struct server *s = ctx;
    if (failure && failure->kind == FAILURE_LOST)
        delay_start(&s->resubscribe, s->options.loop, RESUBSCRIBE_SECONDS, resubscribe, s);
}

static void begin_work(struct server *s, const json_t *greeting)
{
    bool may_change = json_get_bool(json_get(json_get(greeting, "capabilities"), "tools"), "listChanged");
    if (may_change && is_modern(s))
        subscribe(s);
    else if (may_change && s->transport->type->listen)
        s->transport->type->listen(s->transport);
    list_tools(s);
}

/* The handshake */

static void probe(struct server *s);

static void on_initialized(void *ctx, const json_t *result, const struct failure *failure)
{
    struct server *s = ctx;
    if (failure && s->probe == PROBE_IGNORED) {
        s->probe = PROBE_REPEATED;
        probe(s);
        return;
    }
    if (failure) {
        s->skips_probe = false;
        step_refused(s, "could not be reached: ", failure);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(legacy_versions); i++)
        if (json_member_is(result, "protocolVersion", legacy_versions[i]))
            s->transport->version = legacy_versions[i];
    if (!s->transport->version) {
        go_down(s, "speaks a version of the protocol that stet does not know", "");
        return;
    }
    s->skips_probe = true;
    s->probe = PROBE_NONE;
    s->transport->type->notify(s->transport, "notifications/initialized", NULL);
    begin_work(s, result);
}

static void initialize(struct server *s)
{
    s->transport->version = NULL;
    send_step(s, "initialize",
              json_pack("{s:s,s:{},s:o}", "protocolVersion", legacy_versions[0], "capabilities", "clientInfo",
                        client_info()),
              on_initialized);
}

static void on_discovered(void *ctx, const json_t *result, const struct failure *failure)
{
    struct server *s = ctx;
    const json_t *error = failure ? failure->error : NULL;
    int64_t code = json_get_int(error, "code", 0);
    bool offers_ours = json_array_has(json_get(json_get(error, "data"), "supported"), MCP_MODERN_VERSION);
    if (json_array_has(json_get(result, "supportedVersions"), MCP_MODERN_VERSION)) {
        s->probe = PROBE_NONE;
        begin_work(s, result);
    } else if (offers_ours && s->probe != PROBE_REPEATED) {
        s->probe = PROBE_REPEATED;
        probe(s);
    } else if (failure && code <= HEADER_MISMATCH && code > UNSUPPORTED_VERSION) {
        step_refused(s, "could not be reached: ", failure);
    } else {
        initialize(s);
    }
}

static void on_probe_ignored(void *ctx)
{
    struct server *s = ctx;
    s->probe = PROBE_IGNORED;
    initialize(s);
}

static void probe(struct server *s)
{
    s->transport->version = MCP_MODERN_VERSION;
    send_step(s, "server/discover", json_object(), on_discovered);
    if (s->probe == PROBE_SENT)
        delay_start(&s->next_step, s->options.loop, PROBE_SECONDS, on_probe_ignored, s);
}

/* What the server says unasked */

static void on_progress(struct server *s, const json_t *params)
{
    struct server_user *user;
    LIST_FOREACH(user, &s->users, link) {
        if (user->request.id && user->progress_token == json_get_int(params, "progressToken", 0)) {
            user->progress(user->request.ctx, params);
            return;
        }
    }
}

static void on_call(void *ctx, const json_t *id, const char *method, const json_t *params)
{
    struct server *s = ctx;
    if (id && str_equal(method, "ping"))
        s->transport->type->reply(s->transport, id, json_object(), NULL);
    else if (id)
        s->transport->type->reply(
            s->transport, id, NULL,
            json_pack("{s:i,s:s}", "code", JSONRPC_NO_METHOD, "message", "Method not found"));
    else if (str_equal(method, "notifications/progress"))
        on_progress(s, params);
    else if (str_equal(method, "notifications/tools/list_changed"))
        tools_changed(s);
}

static void on_closed(void *ctx, const char *why)
{
    struct server *s = ctx;
    if (s->probe == PROBE_NONE) {
        go_down(s, why, "");
        return;
    }
    /* Some legacy servers die of a method that they do not know. */
    disconnect(s);
    s->skips_probe = true;
    s->state = SERVER_DOWN;
    server_reconnect(s);
}

/* Lifetime */

static void connect_now(void *ctx)
{
    static const struct transport_events events = {.call = on_call, .closed = on_closed};
    struct server *s = ctx;
    const struct server_options *o = &s->options;
    struct transport_options options = {.loop = o->loop,
                                        .http = o->http,
                                        .name = o->name,
                                        .cwd = o->cwd,
                                        .spec = o->spec,
                                        .events = &events,
                                        .ctx = s};
    struct error err;
    if (!s->transport)
        s->transport =
            json_get(o->spec, "url") ? http_transport_new(&options) : stdio_transport_new(&options, &err);
    if (!s->transport) {
        go_down(s, "could not be started: ", err.text);
        return;
    }
    delay_start(&s->deadline, o->loop, o->start_seconds, on_deadline, s);
    s->probe = s->skips_probe ? PROBE_NONE : PROBE_SENT;
    if (s->skips_probe)
        initialize(s);
    else
        probe(s);
}

void server_reconnect(struct server *s)
{
    if (s->state == SERVER_CONNECTING)
        return;
    abandon_listing(s);
    s->state = SERVER_CONNECTING;
    delay_start(&s->next_step, s->options.loop, 0, connect_now, s);
}

struct server *server_new(const struct server_options *options)
{
    struct server *s = xmalloc(sizeof *s);
    *s = (struct server){.options = *options, .state = SERVER_DOWN};
    server_reconnect(s);
    return s;
}

void server_free(struct server *s)
{
    disconnect(s);
    json_decref(s->catalog);
    buf_free(&s->problem);
    free(s);
}

const struct server_options *server_options(const struct server *s)
{
    return &s->options;
}

enum server_state server_state(const struct server *s)
{
    return s->state;
}

const char *server_problem(const struct server *s)
{
    return buf_text(&s->problem);
}

const json_t *server_catalog(const struct server *s)
{
    return s->catalog;
}

/* Users */

void server_attach(struct server *s, struct server_user *user)
{
    user->progress_token = ++s->last_token;
    LIST_INSERT_HEAD(&s->users, user, link);
}

void server_detach(struct server *s, struct server_user *user)
{
    if (user->request.id && !(is_modern(s) && s->transport->type->forgetting_cancels))
        s->transport->type->notify(s->transport, "notifications/cancelled",
                                   json_pack("{s:I}", "requestId", (json_int_t)user->request.id));
    forget(s, &user->request);
    LIST_REMOVE(user, link);
}

void server_call_tool(struct server *s, struct server_user *user, const json_t *tool, json_t *params)
{
    json_auto_t *headers = json_array();
    if (is_modern(s))
        headers_add_arguments(headers, json_get(tool, "inputSchema"), json_get(params, "arguments"));
    json_put(params, "name", json_ref(json_get(tool, "name")));
    json_put(params, "_meta", json_pack("{s:I}", "progressToken", (json_int_t)user->progress_token));
    send_request(s, &user->request, "tools/call", params, headers);
}
