#include <string.h>

#include "mcp/elicitation.h"
#include "mcp/headers.h"
#include "mcp/redact.h"
#include "mcp/server_private.h"
#include "mcp/sign_in.h"

bool mcp_server_is_modern(const struct mcp_server *s)
{
    return str_equal(s->transport->version, MCP_MODERN_VERSION);
}

json_t *mcp_server_client_info(void)
{
    return json_pack("{s:s,s:s}", "name", "stet", "version", STET_VERSION);
}

json_t *mcp_server_client_capabilities(const struct mcp_server *s)
{
    return json_pack("{s:o*}", "elicitation", mcp_elicitation_capability(s->context));
}

/* Requests */

void mcp_server_forget(struct mcp_server *s, struct mcp_request *request)
{
    if (request->id)
        s->transport->type->forget(s->transport, request);
}

void mcp_server_send(struct mcp_server *s, struct mcp_request *request, const char *method, json_t *params,
                     const json_t *headers)
{
    if (mcp_server_is_modern(s)) {
        json_t *meta =
            json_pack("{s:s,s:o,s:o}", "io.modelcontextprotocol/protocolVersion", MCP_MODERN_VERSION,
                      "io.modelcontextprotocol/clientCapabilities", mcp_server_client_capabilities(s),
                      "io.modelcontextprotocol/clientInfo", mcp_server_client_info());
        json_object_update(meta, json_get(params, "_meta"));
        json_put(params, "_meta", meta);
    }
    s->transport->type->request(s->transport, request, method, params, headers);
}

void mcp_server_describe_failure(const struct mcp_server *s, const struct mcp_failure *failure,
                                 struct buf *out)
{
    const char *text = json_get_string(failure->error, "message");
    text = text ? text : "no reason was given";
    mcp_redact_diagnostic(out, &s->info.spec, text, strlen(text));
}

/* Changes of state */

void mcp_server_announce(struct mcp_server *s, const char *notice)
{
    struct mcp_caller *caller;
    LIST_FOREACH(caller, &s->callers, link)
        caller->changed(caller->request.ctx);
    s->events->changed(s->ctx, notice);
}

void mcp_server_begin_serving(struct mcp_server *s)
{
    delay_stop(&s->deadline);
    s->info.state = MCP_SERVER_SERVING;
    s->info.needs_sign_in = false;
    mcp_server_announce(s, NULL);
}

static void end_session(struct mcp_server *s)
{
    mcp_server_forget(s, &s->step);
    delay_stop(&s->next_step);
    delay_stop(&s->deadline);
    mcp_listing_free(s->listing);
    s->listing = NULL;
}

static void disconnect(struct mcp_server *s)
{
    end_session(s);
    struct mcp_caller *caller;
    LIST_FOREACH(caller, &s->callers, link)
        mcp_server_forget(s, &caller->request);
    if (s->transport)
        s->transport->type->free(s->transport);
    s->transport = NULL;
    s->info.state = MCP_SERVER_DOWN;
    mcp_questions_cancel(s->questions);
}

static void set_problem(struct mcp_server *s, const char *what, const char *detail)
{
    buf_clear(&s->info.problem);
    buf_printf(&s->info.problem, "The MCP server \"%s\" %s%s", s->info.spec.name, what, detail);
    if (s->info.problem.data[s->info.problem.length - 1] != '.')
        buf_putc(&s->info.problem, '.');
}

void mcp_server_go_down(struct mcp_server *s, const char *what, const char *detail)
{
    set_problem(s, what, detail);
    disconnect(s);
    s->info.needs_sign_in = false;
    mcp_server_announce(s, s->info.problem.data);
}

void mcp_server_step_refused(struct mcp_server *s, const char *what, const struct mcp_failure *failure)
{
    if (failure->kind == MCP_FAILURE_UNAUTHORIZED) {
        disconnect(s);
        mcp_sign_in_note_refusal(s);
        mcp_server_announce(s, NULL);
        return;
    }
    AUTO_BUF struct buf detail = {0};
    mcp_server_describe_failure(s, failure, &detail);
    mcp_server_go_down(s, what, buf_text(&detail));
}

static void on_deadline(void *ctx)
{
    struct mcp_server *s = ctx;
    AUTO_FREE char *what = xasprintf("did not answer within %g s", s->context->start_seconds);
    mcp_server_go_down(s, what, ", and was stopped");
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
    if (mcp_questions_take(s->questions, id, method, params))
        return;
    if (id && str_equal(method, "ping"))
        s->transport->type->reply(s->transport, id, json_object(), NULL);
    else if (id)
        s->transport->type->reply(
            s->transport, id, NULL,
            json_pack("{s:i,s:s}", "code", MCP_NO_METHOD, "message", "Method not found"));
    else if (str_equal(method, "notifications/progress"))
        on_progress(s, params);
    else
        mcp_listing_refresh(s->listing, method);
}

static void on_closed(void *ctx, const char *why)
{
    struct mcp_server *s = ctx;
    if (s->probe == PROBE_NONE) {
        mcp_server_go_down(s, why, "");
        return;
    }
    /* Servers made with rmcp 1.7, the Rust SDK, exit on any request before `initialize`. */
    s->skips_probe = true;
    mcp_server_restart(s);
}

/* Lifetime */

static void connect_now(void *ctx)
{
    static const struct mcp_transport_events events = {.call = on_call, .closed = on_closed};
    struct mcp_server *s = ctx;
    struct mcp_transport base = {
        .context = s->context, .spec = &s->info.spec, .auth = s->auth, .events = &events, .ctx = s};
    struct error err;
    if (!s->transport)
        s->transport =
            s->info.spec.url ? mcp_transport_new_http(&base) : mcp_transport_new_stdio(&base, &err);
    if (!s->transport) {
        mcp_server_go_down(s, "could not be started: ", err.text);
        return;
    }
    delay_start(&s->deadline, s->context->host.loop, s->context->start_seconds, on_deadline, s);
    mcp_handshake_start(s);
}

void mcp_server_reconnect(struct mcp_server *s)
{
    if (s->info.state == MCP_SERVER_CONNECTING)
        return;
    end_session(s);
    s->info.state = MCP_SERVER_CONNECTING;
    delay_start(&s->next_step, s->context->host.loop, 0, connect_now, s);
}

void mcp_server_restart(struct mcp_server *s)
{
    set_problem(s, "was reconnected", ""); /* for a call that loses its answer */
    disconnect(s);
    mcp_server_reconnect(s);
}

struct mcp_server *mcp_server_new(const struct mcp_context *context, const struct mcp_spec *spec,
                                  const struct mcp_server_events *events, void *ctx)
{
    struct mcp_server *s = xmalloc(sizeof *s);
    *s = (struct mcp_server){.context = context, .events = events, .ctx = ctx, .info.spec = *spec};
    s->auth = mcp_auth_new(context->host.loop, context->host.http, context->host.config_dir, &s->info.spec);
    s->questions = mcp_questions_new(s);
    s->sign_in = mcp_sign_in_new(s);
    mcp_server_reconnect(s);
    return s;
}

void mcp_server_free(struct mcp_server *s)
{
    disconnect(s);
    mcp_sign_in_free(s->sign_in);
    mcp_questions_free(s->questions);
    mcp_auth_free(s->auth);
    json_decref(s->info.instructions);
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
    LIST_REMOVE(caller, link);
    if (caller->request.id && LIST_EMPTY(&s->callers))
        mcp_questions_cancel(s->questions);
    mcp_server_forget(s, &caller->request);
}

void mcp_server_call(struct mcp_server *s, struct mcp_caller *caller, const char *method,
                     const json_t *schema, json_t *params)
{
    json_auto_t *headers = json_array();
    if (mcp_server_is_modern(s))
        mcp_headers_add_arguments(headers, schema, json_get(params, "arguments"));
    json_put(params, "_meta", json_pack("{s:I}", "progressToken", (json_int_t)caller->progress_token));
    mcp_server_send(s, &caller->request, method, params, headers);
}
