#include "mcp/call.h"

#include <string.h>

#include "base/delay.h"
#include "mcp/content.h"
#include "mcp/redact.h"
#include "message/message.h"

enum { ROUND_LIMIT = 10 };
static const double ROUND_PAUSE_SECONDS = 0.1;

struct mcp_call {
    const struct mcp_context *context;
    struct mcp_server *server; /* NULL once the call is detached */
    const struct mcp_server_info *info;
    struct mcp_caller caller;
    const struct mcp_call_events *events;
    void *ctx;
    char *name;
    json_t *params;
    struct delay next_step, silence;
    int rounds;
    bool was_sent, has_reconnected;
};

static void detach(struct mcp_call *call)
{
    if (call->server)
        mcp_server_detach(call->server, &call->caller);
    call->server = NULL;
    delay_stop(&call->next_step);
    delay_stop(&call->silence);
}

void mcp_call_abort(struct mcp_call *call)
{
    if (!call)
        return;
    detach(call);
    json_decref(call->params);
    free(call->name);
    free(call);
}

/* Takes the reference to `content`. */
static void finish(struct mcp_call *call, json_t *content, bool is_error)
{
    detach(call); /* first, since `done` may free the server */
    call->events->done(call->ctx, content, is_error);
    json_decref(content);
    mcp_call_abort(call);
}

static void finish_with_error(struct mcp_call *call, json_t *text)
{
    finish(call, json_pack("[o]", content_text_block(text)), true);
}

static void on_silence(void *ctx)
{
    struct mcp_call *call = ctx;
    finish_with_error(call,
                      json_textf("The MCP server \"%s\" was silent for %g s, so the call was cancelled. "
                                 "It may have taken effect.",
                                 call->info->spec.name, call->context->silence_seconds));
}

static void send_call(struct mcp_call *call)
{
    const struct mcp_route *route = call->server ? mcp_catalog_find(&call->info->catalog, call->name) : NULL;
    if (!route) {
        finish_with_error(call, json_textf("No MCP server of this session has a tool named %s.", call->name));
        return;
    }
    call->was_sent = true;
    delay_start(&call->silence, call->context->loop, call->context->silence_seconds, on_silence, call);
    mcp_server_call_tool(call->server, &call->caller, route->tool, json_shallow_copy(call->params));
}

static void advance(void *ctx)
{
    struct mcp_call *call = ctx;
    if (call->caller.request.id)
        return;
    if (!call->server || (call->info->state == MCP_SERVER_SERVING && !call->was_sent))
        send_call(call);
    else if (call->was_sent || call->info->state == MCP_SERVER_DOWN)
        finish_with_error(
            call, json_textf("%s %s", buf_text(&call->info->problem),
                             call->was_sent ? "The call may have taken effect." : "The call was not made."));
}

static void on_server_changed(void *ctx)
{
    struct mcp_call *call = ctx;
    delay_soon(&call->next_step, call->context->loop, advance, call);
}

static void on_progress(void *ctx, const json_t *params)
{
    struct mcp_call *call = ctx;
    delay_start(&call->silence, call->context->loop, call->context->silence_seconds, on_silence, call);
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%g", json_number_value(json_get(params, "progress")));
    if (json_is_number(json_get(params, "total")))
        buf_printf(&text, "/%g", json_number_value(json_get(params, "total")));
    const char *message = json_get_string(params, "message");
    if (message) {
        buf_putc(&text, ' ');
        mcp_redact_diagnostic(&text, &call->info->spec, message, strlen(message));
    }
    if (call->events->progress)
        call->events->progress(call->ctx, buf_text(&text));
}

static void on_failure(struct mcp_call *call, const struct mcp_failure *failure)
{
    if (failure->kind == MCP_FAILURE_EXPIRED && !call->has_reconnected) {
        call->has_reconnected = true;
        call->was_sent = false;
        delay_stop(&call->silence);
        mcp_server_reconnect(call->server);
        return;
    }
    AUTO_BUF struct buf why = {0};
    mcp_server_describe_failure(call->server, failure, &why);
    const char *what = failure->kind == MCP_FAILURE_LOST
                           ? "gave no result, though the call may have taken effect"
                           : "answered with an error";
    finish_with_error(
        call, json_textf("The MCP server \"%s\" %s: %s", call->info->spec.name, what, buf_text(&why)));
}

/* stet declares no capability, so a server should ask for nothing. A question for the user can still be
 * declined. NULL if there is a request that has no such answer. */
static json_t *decline_all(json_t *requests)
{
    json_auto_t *responses = json_object();
    const char *key;
    json_t *request;
    json_object_foreach(requests, key, request) {
        if (!json_member_is(request, "method", "elicitation/create"))
            return NULL;
        json_put(responses, key, json_pack("{s:s}", "action", "decline"));
    }
    return json_ref(responses);
}

static void on_input_required(struct mcp_call *call, const json_t *result)
{
    json_auto_t *responses = decline_all(json_get(result, "inputRequests"));
    if (!responses || ++call->rounds > ROUND_LIMIT) {
        finish_with_error(call, json_textf("The MCP server \"%s\" needs input that stet cannot give.",
                                           call->info->spec.name));
        return;
    }
    json_object_del(call->params, "requestState");
    json_object_del(call->params, "inputResponses");
    json_put(call->params, "requestState", json_ref(json_get(result, "requestState")));
    if (json_object_size(responses))
        json_put(call->params, "inputResponses", json_ref(responses));
    call->was_sent = false;
    delay_start(&call->next_step, call->context->loop, ROUND_PAUSE_SECONDS * (call->rounds - 1), advance,
                call);
}

static void on_answer(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    struct mcp_call *call = ctx;
    if (failure) {
        on_failure(call, failure);
    } else if (json_member_is(result, "resultType", "input_required")) {
        on_input_required(call, result);
    } else {
        json_auto_t *redacted = mcp_redact_json(&call->info->spec, result);
        finish(call, mcp_content_of_result(redacted), json_get_bool(result, "isError"));
    }
}

struct mcp_call *mcp_call_new(const struct mcp_context *context, struct mcp_server *server, const char *name,
                              const json_t *arguments, const struct mcp_call_events *events, void *ctx)
{
    struct mcp_call *call = xmalloc(sizeof *call);
    *call = (struct mcp_call){
        .context = context,
        .server = server,
        .caller = {.changed = on_server_changed,
                   .progress = on_progress,
                   .request = {.answer = on_answer, .ctx = call}},
        .events = events,
        .ctx = ctx,
        .name = xstrdup(name),
        .params =
            json_pack("{s:o}", "arguments", json_is_object(arguments) ? json_ref(arguments) : json_object()),
    };
    if (call->server) {
        call->info = mcp_server_info(server);
        mcp_server_attach(call->server, &call->caller);
        if (call->info->state == MCP_SERVER_DOWN)
            mcp_server_reconnect(call->server);
    }
    delay_soon(&call->next_step, call->context->loop, advance, call);
    return call;
}
