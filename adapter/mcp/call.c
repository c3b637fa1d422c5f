#include "mcp/call.h"

#include <math.h>
#include <string.h>

#include "base/delay.h"
#include "base/digest.h"
#include "base/string_list.h"
#include "mcp/content.h"
#include "mcp/elicitation.h"
#include "mcp/redact.h"
#include "mcp/sign_in.h"
#include "message/message.h"

enum { ROUND_LIMIT = 10, LINK_REQUIRED = -32042 };
static const double ROUND_PAUSE_SECONDS = 0.1, SIGN_IN_WAIT_SECONDS = 60;

struct mcp_call {
    const struct mcp_context *context;
    struct mcp_server *server; /* NULL once the call is detached */
    const struct mcp_server_info *info;
    struct mcp_caller caller;
    const struct mcp_call_events *events;
    void *ctx;
    char *name;
    json_t *arguments;
    enum mcp_route_kind kind;
    struct delay next_step, timeout;
    bool was_sent, has_reconnected;
    bool was_refused;     /* for want of a token */
    bool may_await_login; /* it does not wait for one that the user had already left lying */

    /* What the server wants to know first. */
    json_t *questions; /* {key: params} of those not yet answered */
    json_t *input;     /* {requestState?, inputResponses?}, for the next round */
    struct mcp_elicitation *elicitation;
    struct string_list links; /* the ids of those that the editor was given */
    int rounds;
    bool ends_after_links;
};

static void detach(struct mcp_call *call)
{
    const struct mcp_options *host = &call->context->host;
    mcp_elicitation_abort(call->elicitation);
    call->elicitation = NULL;
    for (size_t i = 0; call->server && i < call->links.count; i++)
        host->events->link_done(host->ctx, call->links.items[i]);
    if (call->server)
        mcp_server_detach(call->server, &call->caller);
    call->server = NULL;
    delay_stop(&call->next_step);
    delay_stop(&call->timeout);
}

void mcp_call_abort(struct mcp_call *call)
{
    if (!call)
        return;
    detach(call);
    json_decref(call->arguments);
    json_decref(call->questions);
    json_decref(call->input);
    string_list_free(&call->links);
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

/* Sending */

static void on_silence(void *ctx);

static void restart_timeout(struct mcp_call *call)
{
    delay_start(&call->timeout, call->context->host.loop, call->context->silence_seconds, on_silence, call);
}

static void on_silence(void *ctx)
{
    struct mcp_call *call = ctx;
    if (mcp_server_is_asking(call->server))
        restart_timeout(call);
    else
        finish_with_error(call, json_textf("The MCP server \"%s\" was silent for %g s, so the call was "
                                           "cancelled. It may have taken effect.",
                                           call->info->spec.name, call->context->silence_seconds));
}

static json_t *params_for(const struct mcp_route *route, const json_t *arguments)
{
    const char *cursor = json_get_string(arguments, "cursor");
    if (route->kind == MCP_ROUTE_RESOURCE_LIST)
        return json_pack("{s:s*}", "cursor", cursor && *cursor ? cursor : NULL);
    if (route->kind == MCP_ROUTE_RESOURCE)
        return json_pack("{s:s}", "uri", json_get_string(arguments, "uri"));
    return json_pack("{s:O,s:O}", "name", json_get(route->listed, "name"), "arguments", arguments);
}

static void send_call(struct mcp_call *call)
{
    static const char *const methods[] = {[MCP_ROUTE_TOOL] = "tools/call",
                                          [MCP_ROUTE_RESOURCE_LIST] = "resources/list",
                                          [MCP_ROUTE_RESOURCE] = "resources/read",
                                          [MCP_ROUTE_PROMPT] = "prompts/get"};
    const struct mcp_route *route = call->server ? mcp_catalog_find(&call->info->catalog, call->name) : NULL;
    json_t *params = route ? params_for(route, call->arguments) : NULL;
    if (!params) {
        finish_with_error(call, json_textf(route ? "%s needs \"uri\", a string."
                                                 : "No MCP server of this session has a tool named %s.",
                                           call->name));
        return;
    }
    json_object_update(params, call->input);
    call->kind = route->kind;
    call->was_sent = true;
    call->was_refused = false;
    restart_timeout(call);
    mcp_server_call(call->server, &call->caller, methods[route->kind],
                    route->kind == MCP_ROUTE_TOOL ? json_get(route->listed, "inputSchema") : NULL, params);
}

static void finish_unsent(void *ctx)
{
    struct mcp_call *call = ctx;
    if (call->info->needs_sign_in && mcp_sign_in_is_under_way(call->info))
        finish_with_error(call, json_textf("The user has not finished signing in to the MCP server \"%s\". "
                                           "The call was not made.",
                                           call->info->spec.name));
    else
        finish_with_error(call, json_textf("%s The call was not made.", buf_text(&call->info->problem)));
}

static void advance(void *ctx)
{
    struct mcp_call *call = ctx;
    const struct mcp_server_info *info = call->info;
    if (call->caller.request.id || call->elicitation)
        return;
    if (call->was_sent) {
        finish_with_error(call, json_textf("%s The call may have taken effect.", buf_text(&info->problem)));
    } else if (!info || (info->state == MCP_SERVER_SERVING && !(call->was_refused && info->needs_sign_in))) {
        send_call(call);
    } else if (info->state == MCP_SERVER_CONNECTING) {
        delay_stop(&call->timeout); /* the server has a deadline of its own */
    } else if (!call->may_await_login || !mcp_sign_in_is_under_way(info)) {
        finish_unsent(call);
    } else if (!delay_is_waiting(&call->timeout)) {
        delay_start(&call->timeout, call->context->host.loop,
                    fmin(SIGN_IN_WAIT_SECONDS, call->context->silence_seconds), finish_unsent, call);
    }
}

static void on_server_changed(void *ctx)
{
    struct mcp_call *call = ctx;
    delay_soon(&call->next_step, call->context->host.loop, advance, call);
}

static void on_progress(void *ctx, const json_t *params)
{
    struct mcp_call *call = ctx;
    restart_timeout(call);
    if (!params || !call->events->progress)
        return;
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%g", json_number_value(json_get(params, "progress")));
    if (json_is_number(json_get(params, "total")))
        buf_printf(&text, "/%g", json_number_value(json_get(params, "total")));
    const char *message = json_get_string(params, "message");
    if (message) {
        buf_putc(&text, ' ');
        mcp_redact_diagnostic(&text, &call->info->spec, message, strlen(message));
    }
    call->events->progress(call->ctx, buf_text(&text));
}

/* Questions for the user, one at a time */

static void ask_next(struct mcp_call *call);

static void on_answered(void *ctx, const json_t *result)
{
    struct mcp_call *call = ctx;
    call->elicitation = NULL;
    if (call->ends_after_links && !json_member_is(result, "action", "accept")) {
        finish_with_error(call, json_textf("The MCP server \"%s\" needs the user to open a link, which they "
                                           "did not. The call was not made.",
                                           call->info->spec.name));
        return;
    }
    const char *key = json_object_iter_key(json_object_iter(call->questions));
    json_put(json_get(call->input, "inputResponses"), key, json_ref(result));
    json_object_del(call->questions, key);
    ask_next(call);
}

static void ask_next(struct mcp_call *call)
{
    const json_t *params = json_object_iter_value(json_object_iter(call->questions));
    const struct id link_id = id_random();
    if (params) {
        if (json_member_is(params, "mode", "url") && call->context->host.shows_links)
            string_list_add(&call->links, link_id.text);
        call->elicitation =
            mcp_elicitation_start(call->context, &call->info->spec, params, link_id.text, on_answered, call);
    } else if (call->ends_after_links) {
        finish_with_error(call,
                          json_textf("The MCP server \"%s\" has sent the user to a web page. Call again "
                                     "when they say that they are done there.",
                                     call->info->spec.name));
    } else {
        delay_start(&call->next_step, call->context->host.loop, ROUND_PAUSE_SECONDS * (call->rounds - 1),
                    advance, call);
    }
}

/* stet declares neither sampling nor roots, so only a question for the user can be answered. */
static void on_input_required(struct mcp_call *call, const json_t *result)
{
    bool can_answer = ++call->rounds <= ROUND_LIMIT;
    const char *key;
    json_t *request;
    json_object_foreach(json_get(result, "inputRequests"), key, request) {
        can_answer &= json_member_is(request, "method", "elicitation/create");
        json_put(call->questions, key,
                 json_get(request, "params") ? json_ref(json_get(request, "params")) : json_null());
    }
    if (!can_answer) {
        finish_with_error(call, json_textf("The MCP server \"%s\" needs input that stet cannot give.",
                                           call->info->spec.name));
        return;
    }
    json_decref(call->input);
    call->input = json_pack("{s:O*,s:o*}", "requestState", json_get(result, "requestState"), "inputResponses",
                            json_object_size(call->questions) ? json_object() : NULL);
    ask_next(call);
}

/* MCP 2025-11-25 lets a server fail a call until the user has been to a page of its own. */
static bool ask_for_links(struct mcp_call *call, const json_t *error)
{
    const json_t *links = json_get(json_get(error, "data"), "elicitations");
    if (json_get_int(error, "code", 0) != LINK_REQUIRED || !json_array_size(links) ||
        !call->context->host.shows_links)
        return false;
    json_each(links, i, link) {
        AUTO_FREE char *key = xasprintf("%zu", i);
        json_put(call->questions, key, json_ref(link));
    }
    call->ends_after_links = true;
    json_put(call->input, "inputResponses", json_object());
    ask_next(call);
    return true;
}

/* The answer */

static void on_failure(struct mcp_call *call, const struct mcp_failure *failure)
{
    if (failure->kind == MCP_FAILURE_EXPIRED && !call->has_reconnected) {
        call->has_reconnected = true;
        mcp_server_reconnect(call->server);
    } else if (failure->kind == MCP_FAILURE_UNAUTHORIZED) {
        call->was_refused = true;
        mcp_sign_in_note_refusal(call->server);
        advance(call);
    } else if (!ask_for_links(call, failure->error)) {
        AUTO_BUF struct buf why = {0};
        mcp_server_describe_failure(call->server, failure, &why);
        const char *what = failure->kind == MCP_FAILURE_LOST
                               ? "gave no result, though the call may have taken effect"
                               : "answered with an error";
        finish_with_error(
            call, json_textf("The MCP server \"%s\" %s: %s", call->info->spec.name, what, buf_text(&why)));
    }
}

static json_t *content_of(const struct mcp_call *call, const json_t *given)
{
    json_auto_t *result = mcp_redact_json(&call->info->spec, given);
    if (call->kind == MCP_ROUTE_TOOL)
        return mcp_content_of_result(result);
    if (call->kind == MCP_ROUTE_RESOURCE)
        return mcp_content_of_resource(result);
    if (call->kind == MCP_ROUTE_PROMPT)
        return mcp_content_of_prompt(result);
    const struct mcp_route *route = mcp_catalog_find(&call->info->catalog, call->name);
    return mcp_content_of_resource_list(result,
                                        route && !json_get(result, "nextCursor") ? route->listed : NULL);
}

static void on_answer(void *ctx, const json_t *result, const struct mcp_failure *failure)
{
    struct mcp_call *call = ctx;
    call->was_sent = false;
    delay_stop(&call->timeout);
    const bool has_only_templates = failure && call->kind == MCP_ROUTE_RESOURCE_LIST &&
                                    json_get_int(failure->error, "code", 0) == MCP_NO_METHOD;
    if (failure && !has_only_templates) {
        on_failure(call, failure);
    } else if (json_member_is(result, "resultType", "input_required")) {
        on_input_required(call, result);
    } else {
        mcp_sign_in_note_success(call->server);
        finish(call, content_of(call, result), json_get_bool(result, "isError"));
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
        .arguments = json_is_object(arguments) ? json_ref(arguments) : json_object(),
        .questions = json_object(),
        .input = json_object(),
    };
    if (server) {
        call->info = mcp_server_info(server);
        call->may_await_login = !mcp_sign_in_is_under_way(call->info);
        mcp_server_attach(server, &call->caller);
        if (call->info->state == MCP_SERVER_DOWN && call->may_await_login)
            mcp_server_reconnect(server);
    }
    delay_soon(&call->next_step, context->host.loop, advance, call);
    return call;
}
