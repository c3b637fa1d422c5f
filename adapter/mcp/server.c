#include <string.h>

#include "base/log.h"
#include "mcp/headers.h"
#include "mcp/redact.h"
#include "mcp/server_private.h"

bool server_is_modern(const struct server *s)
{
    return str_equal(s->transport->version, MCP_MODERN_VERSION);
}

json_t *server_client_info(void)
{
    return json_pack("{s:s,s:s}", "name", "stet", "version", STET_VERSION);
}

/* Requests */

static void forget(struct server *s, struct request *request)
{
    if (request->id)
        s->transport->type->forget(s->transport, request);
}

void server_send(struct server *s, struct request *request, const char *method, json_t *params,
                 const json_t *headers)
{
    if (server_is_modern(s)) {
        json_t *meta = json_pack("{s:s,s:{},s:o}", "io.modelcontextprotocol/protocolVersion",
                                 MCP_MODERN_VERSION, "io.modelcontextprotocol/clientCapabilities",
                                 "io.modelcontextprotocol/clientInfo", server_client_info());
        json_object_update(meta, json_get(params, "_meta"));
        json_put(params, "_meta", meta);
    }
    s->transport->type->request(s->transport, request, method, params, headers);
}

void server_send_step(struct server *s, const char *method, json_t *params, answer_fn *answer)
{
    forget(s, &s->step);
    delay_stop(&s->next_step);
    s->step = (struct request){.answer = answer, .ctx = s};
    server_send(s, &s->step, method, params, NULL);
}

void server_describe_failure(const struct server *s, const struct failure *failure, struct buf *out)
{
    const char *text = json_get_string(failure->error, "message");
    text = text ? text : "no reason was given";
    redact_diagnostic(out, s->options.spec, text, strlen(text));
}

/* Changes of state */

void server_enter(struct server *s, enum server_state state)
{
    s->state = state;
    struct server_user *user;
    LIST_FOREACH(user, &s->users, link)
        user->changed(user->request.ctx);
    s->options.changed(s->options.ctx, s);
}

void server_end_procedure(struct server *s)
{
    forget(s, &s->step);
    delay_stop(&s->next_step);
    delay_stop(&s->deadline);
    json_decref(s->listed);
    s->listed = NULL;
}

static void disconnect(struct server *s)
{
    server_end_procedure(s);
    forget(s, &s->subscription);
    delay_stop(&s->resubscribe);
    struct server_user *user;
    LIST_FOREACH(user, &s->users, link)
        forget(s, &user->request);
    if (s->transport)
        s->transport->type->free(s->transport);
    s->transport = NULL;
}

void server_go_down(struct server *s, const char *what, const char *detail)
{
    buf_clear(&s->problem);
    buf_printf(&s->problem, "The MCP server \"%s\" %s%s", s->options.name, what, detail);
    if (s->problem.data[s->problem.length - 1] != '.')
        buf_putc(&s->problem, '.');
    disconnect(s);
    server_enter(s, SERVER_DOWN);
}

/* A server that stops halfway through a later listing keeps the tools that it had. */
static void step_failed(struct server *s, const char *what, const char *detail)
{
    if (s->state == SERVER_SERVING) {
        log_warn("The MCP server \"%s\" %s%s", s->options.name, what, detail);
        server_end_procedure(s);
    } else {
        server_go_down(s, what, detail);
    }
}

void server_step_refused(struct server *s, const char *what, const struct failure *failure)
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

void server_set_deadline(struct server *s)
{
    if (!delay_is_waiting(&s->deadline))
        delay_start(&s->deadline, s->options.loop, s->options.start_seconds, on_deadline, s);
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
        listing_refresh(s);
}

static void on_closed(void *ctx, const char *why)
{
    struct server *s = ctx;
    if (s->probe == PROBE_NONE) {
        server_go_down(s, why, "");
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
        server_go_down(s, "could not be started: ", err.text);
        return;
    }
    server_set_deadline(s);
    handshake_start(s);
}

void server_reconnect(struct server *s)
{
    if (s->state == SERVER_CONNECTING)
        return;
    server_end_procedure(s);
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
    if (user->request.id && !(server_is_modern(s) && s->transport->type->forgetting_cancels))
        s->transport->type->notify(s->transport, "notifications/cancelled",
                                   json_pack("{s:I}", "requestId", (json_int_t)user->request.id));
    forget(s, &user->request);
    LIST_REMOVE(user, link);
}

void server_call_tool(struct server *s, struct server_user *user, const json_t *tool, json_t *params)
{
    json_auto_t *headers = json_array();
    if (server_is_modern(s))
        headers_add_arguments(headers, json_get(tool, "inputSchema"), json_get(params, "arguments"));
    json_put(params, "name", json_ref(json_get(tool, "name")));
    json_put(params, "_meta", json_pack("{s:I}", "progressToken", (json_int_t)user->progress_token));
    server_send(s, &user->request, "tools/call", params, headers);
}
