#include <string.h>

#include "base/log.h"
#include "mcp/headers.h"
#include "mcp/redact.h"
#include "mcp/server_private.h"

bool mcp_server_is_modern(const struct mcp_server *s)
{
    return str_equal(s->transport->version, MCP_MODERN_VERSION);
}

json_t *mcp_server_client_info(void)
{
    return json_pack("{s:s,s:s}", "name", "stet", "version", STET_VERSION);
}

/* Requests */

static void forget(struct mcp_server *s, struct mcp_request *request)
{
    if (request->id)
        s->transport->type->forget(s->transport, request);
}

void mcp_server_send(struct mcp_server *s, struct mcp_request *request, const char *method, json_t *params,
                     const json_t *headers)
{
    if (mcp_server_is_modern(s)) {
        json_t *meta = json_pack("{s:s,s:{},s:o}", "io.modelcontextprotocol/protocolVersion",
                                 MCP_MODERN_VERSION, "io.modelcontextprotocol/clientCapabilities",
                                 "io.modelcontextprotocol/clientInfo", mcp_server_client_info());
        json_object_update(meta, json_get(params, "_meta"));
        json_put(params, "_meta", meta);
    }
    s->transport->type->request(s->transport, request, method, params, headers);
}

void mcp_server_send_step(struct mcp_server *s, const char *method, json_t *params, mcp_answer_fn *answer)
{
    forget(s, &s->step);
    delay_stop(&s->next_step);
    s->step = (struct mcp_request){.answer = answer, .ctx = s};
    mcp_server_send(s, &s->step, method, params, NULL);
}

void mcp_server_describe_failure(const struct mcp_server *s, const struct mcp_failure *failure,
                                 struct buf *out)
{
    const char *text = json_get_string(failure->error, "message");
    text = text ? text : "no reason was given";
    mcp_redact_diagnostic(out, &s->info.spec, text, strlen(text));
}

/* Changes of state */

void mcp_server_enter(struct mcp_server *s, enum mcp_server_state state)
{
    s->info.state = state;
    struct mcp_caller *caller;
    LIST_FOREACH(caller, &s->callers, link)
        caller->changed(caller->request.ctx);
    s->changed(s->ctx, &s->info);
}

void mcp_server_end_procedure(struct mcp_server *s)
{
    forget(s, &s->step);
    delay_stop(&s->next_step);
    delay_stop(&s->deadline);
    json_decref(s->listed);
    s->listed = NULL;
}

static void disconnect(struct mcp_server *s)
{
    mcp_server_end_procedure(s);
    forget(s, &s->subscription);
    delay_stop(&s->resubscribe);
    struct mcp_caller *caller;
    LIST_FOREACH(caller, &s->callers, link)
        forget(s, &caller->request);
    if (s->transport)
        s->transport->type->free(s->transport);
    s->transport = NULL;
}

void mcp_server_go_down(struct mcp_server *s, const char *what, const char *detail)
{
    buf_clear(&s->info.problem);
    buf_printf(&s->info.problem, "The MCP server \"%s\" %s%s", s->info.spec.name, what, detail);
    if (s->info.problem.data[s->info.problem.length - 1] != '.')
        buf_putc(&s->info.problem, '.');
    disconnect(s);
    mcp_server_enter(s, MCP_SERVER_DOWN);
}

/* A server that stops halfway through a later listing keeps the tools that it had. */
static void step_failed(struct mcp_server *s, const char *what, const char *detail)
{
    if (s->info.state == MCP_SERVER_SERVING) {
        log_warn("The MCP server \"%s\" %s%s", s->info.spec.name, what, detail);
        mcp_server_end_procedure(s);
    } else {
        mcp_server_go_down(s, what, detail);
    }
}

void mcp_server_step_refused(struct mcp_server *s, const char *what, const struct mcp_failure *failure)
{
    AUTO_BUF struct buf detail = {0};
    mcp_server_describe_failure(s, failure, &detail);
    step_failed(s, what, buf_text(&detail));
}

static void on_deadline(void *ctx)
{
    struct mcp_server *s = ctx;
    AUTO_FREE char *what = xasprintf("did not answer within %g s", s->context->start_seconds);
    step_failed(s, what, s->info.state == MCP_SERVER_SERVING ? "" : ", and was stopped");
}

void mcp_server_set_deadline(struct mcp_server *s)
{
    if (!delay_is_waiting(&s->deadline))
        delay_start(&s->deadline, s->context->loop, s->context->start_seconds, on_deadline, s);
}

/* What the server says unasked */

static void on_progress(struct mcp_server *s, const json_t *params)
{
    struct mcp_caller *caller;
    LIST_FOREACH(caller, &s->callers, link) {
        if (caller->request.id && caller->progress_token == json_get_int(params, "progressToken", 0)) {
            caller->progress(caller->request.ctx, params);
            return;
        }
    }
}

static void on_call(void *ctx, const json_t *id, const char *method, const json_t *params)
{
    struct mcp_server *s = ctx;
    if (id && str_equal(method, "ping"))
        s->transport->type->reply(s->transport, id, json_object(), NULL);
    else if (id)
        s->transport->type->reply(
            s->transport, id, NULL,
            json_pack("{s:i,s:s}", "code", MCP_NO_METHOD, "message", "Method not found"));
    else if (str_equal(method, "notifications/progress"))
        on_progress(s, params);
    else if (str_equal(method, "notifications/tools/list_changed"))
        mcp_listing_refresh(s);
}

static void on_closed(void *ctx, const char *why)
{
    struct mcp_server *s = ctx;
    if (s->probe == PROBE_NONE) {
        mcp_server_go_down(s, why, "");
        return;
    }
    /* Servers made with rmcp 1.7, the Rust SDK, exit on any request that comes before `initialize`.
     */
    disconnect(s);
    s->skips_probe = true;
    s->info.state = MCP_SERVER_DOWN;
    mcp_server_reconnect(s);
}

/* Lifetime */

static void connect_now(void *ctx)
{
    static const struct mcp_transport_events events = {.call = on_call, .closed = on_closed};
    struct mcp_server *s = ctx;
    struct mcp_transport base = {.context = s->context, .spec = &s->info.spec, .events = &events, .ctx = s};
    struct error err;
    if (!s->transport)
        s->transport =
            s->info.spec.url ? mcp_transport_new_http(&base) : mcp_transport_new_stdio(&base, &err);
    if (!s->transport) {
        mcp_server_go_down(s, "could not be started: ", err.text);
        return;
    }
    mcp_server_set_deadline(s);
    mcp_handshake_start(s);
}

void mcp_server_reconnect(struct mcp_server *s)
{
    if (s->info.state == MCP_SERVER_CONNECTING)
        return;
    mcp_server_end_procedure(s);
    s->info.state = MCP_SERVER_CONNECTING;
    delay_start(&s->next_step, s->context->loop, 0, connect_now, s);
}

struct mcp_server *mcp_server_new(const struct mcp_context *context, const struct mcp_spec *spec,
                                  mcp_server_changed_fn *changed, void *ctx)
{
    struct mcp_server *s = xmalloc(sizeof *s);
    *s = (struct mcp_server){.context = context, .changed = changed, .ctx = ctx, .info.spec = *spec};
    mcp_server_reconnect(s);
    return s;
}

void mcp_server_free(struct mcp_server *s)
{
    disconnect(s);
    mcp_catalog_free(&s->info.catalog);
    buf_free(&s->info.problem);
    free(s);
}

const struct mcp_server_info *mcp_server_info(const struct mcp_server *s)
{
    return &s->info;
}

/* Callers */

void mcp_server_attach(struct mcp_server *s, struct mcp_caller *caller)
{
    caller->progress_token = ++s->last_token;
    LIST_INSERT_HEAD(&s->callers, caller, link);
}

void mcp_server_detach(struct mcp_server *s, struct mcp_caller *caller)
{
    if (caller->request.id && !(mcp_server_is_modern(s) && s->transport->type->forgetting_cancels))
        s->transport->type->notify(s->transport, "notifications/cancelled",
                                   json_pack("{s:I}", "requestId", (json_int_t)caller->request.id));
    forget(s, &caller->request);
    LIST_REMOVE(caller, link);
}

void mcp_server_call_tool(struct mcp_server *s, struct mcp_caller *caller, const json_t *tool, json_t *params)
{
    json_auto_t *headers = json_array();
    if (mcp_server_is_modern(s))
        mcp_headers_add_arguments(headers, json_get(tool, "inputSchema"), json_get(params, "arguments"));
    json_put(params, "name", json_ref(json_get(tool, "name")));
    json_put(params, "_meta", json_pack("{s:I}", "progressToken", (json_int_t)caller->progress_token));
    mcp_server_send(s, &caller->request, "tools/call", params, headers);
}
