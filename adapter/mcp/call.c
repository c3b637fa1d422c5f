#include "mcp/call.h"

#include <string.h>

#include "base/delay.h"
#include "mcp/content.h"
#include "mcp/redact.h"
#include "message/message.h"

enum { ROUND_LIMIT = 10 };
static const double ROUND_PAUSE_SECONDS = 0.1;

struct mcp_call {
    struct ev_loop *loop;
    struct server *server; /* NULL once the call has let go of it */
    struct server_user user;
    const struct mcp_call_events *events;
    void *ctx;
    char *name;
    json_t *params;
    double silence_seconds;
    struct delay next_step, silence;
    int rounds;
    bool was_sent, has_reconnected;
};

static void let_go(struct mcp_call *call)
{
    if (call->server)
        server_detach(call->server, &call->user);
    call->server = NULL;
    delay_stop(&call->next_step);
    delay_stop(&call->silence);
}

void mcp_call_abort(struct mcp_call *call)
{
    if (!call)
        return;
    let_go(call);
    json_decref(call->params);
    free(call->name);
    free(call);
}

/* Takes the reference to `content`. */
static void finish(struct mcp_call *call, json_t *content, bool is_error)
{
    let_go(call); /* first, since `done` may free the server */
    call->events->done(call->ctx, content, is_error);
    json_decref(content);
    mcp_call_abort(call);
}

static void finish_with_error(struct mcp_call *call, json_t *text)
{
    finish(call, json_pack("[o]", content_text_block(text)), true);
}

static const char *server_name(const struct mcp_call *call)
{
    return server_options(call->server)->name;
}

static void on_silence(void *ctx)
{
    struct mcp_call *call = ctx;
    finish_with_error(call,
                      json_textf("The MCP server \"%s\" was silent for %g s, so the call was cancelled. "
                                 "It may have taken effect.",
                                 server_name(call), call->silence_seconds));
}

static void send_call(struct mcp_call *call)
{
    const json_t *entry = call->server ? json_get(server_catalog(call->server), call->name) : NULL;
    if (!entry) {
        finish_with_error(call, json_textf("No MCP server of this session has a tool named %s.", call->name));
        return;
    }
    call->was_sent = true;
    delay_start(&call->silence, call->loop, call->silence_seconds, on_silence, call);
    server_call_tool(call->server, &call->user, json_get(entry, "tool"), json_shallow_copy(call->params));
}

static void advance(void *ctx)
{
    struct mcp_call *call = ctx;
    if (call->user.request.id)
        return;
    if (!call->server || (server_state(call->server) == SERVER_SERVING && !call->was_sent))
        send_call(call);
    else if (call->was_sent || server_state(call->server) == SERVER_DOWN)
        finish_with_error(
            call, json_textf("%s %s", server_problem(call->server),
                             call->was_sent ? "The call may have taken effect." : "The call was not made."));
}

static void on_server_changed(void *ctx)
{
    struct mcp_call *call = ctx;
    delay_soon(&call->next_step, call->loop, advance, call);
}

static void on_progress(void *ctx, const json_t *params)
{
    struct mcp_call *call = ctx;
    delay_start(&call->silence, call->loop, call->silence_seconds, on_silence, call);
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%g", json_number_value(json_get(params, "progress")));
    if (json_is_number(json_get(params, "total")))
        buf_printf(&text, "/%g", json_number_value(json_get(params, "total")));
    const char *message = json_get_string(params, "message");
    if (message) {
        buf_putc(&text, ' ');
        redact_diagnostic(&text, server_options(call->server)->spec, message, strlen(message));
    }
    if (call->events->progress)
        call->events->progress(call->ctx, buf_text(&text));
}

static void on_failure(struct mcp_call *call, const struct failure *failure)
{
    if (failure->kind == FAILURE_EXPIRED && !call->has_reconnected) {
        call->has_reconnected = true;
        call->was_sent = false;
        delay_stop(&call->silence);
        server_reconnect(call->server);
        return;
    }
    AUTO_BUF struct buf why = {0};
    server_describe_failure(call->server, failure, &why);
    const char *what = failure->kind == FAILURE_LOST ? "gave no result, though the call may have taken effect"
                                                     : "answered with an error";
    finish_with_error(call,
                      json_textf("The MCP server \"%s\" %s: %s", server_name(call), what, buf_text(&why)));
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
        finish_with_error(
            call, json_textf("The MCP server \"%s\" needs input that stet cannot give.", server_name(call)));
        return;
    }
    json_object_del(call->params, "requestState");
    json_object_del(call->params, "inputResponses");
    json_put(call->params, "requestState", json_ref(json_get(result, "requestState")));
    if (json_object_size(responses))
        json_put(call->params, "inputResponses", json_ref(responses));
    call->was_sent = false;
    delay_start(&call->next_step, call->loop, ROUND_PAUSE_SECONDS * (call->rounds - 1), advance, call);
}

static void on_answer(void *ctx, const json_t *result, const struct failure *failure)
{
    struct mcp_call *call = ctx;
    if (failure) {
        on_failure(call, failure);
    } else if (json_member_is(result, "resultType", "input_required")) {
        on_input_required(call, result);
    } else {
        json_auto_t *redacted = redact_json(server_options(call->server)->spec, result);
        finish(call, content_of_result(redacted), json_get_bool(result, "isError"));
    }
}

struct mcp_call *call_start(const struct call_options *options)
{
    struct mcp_call *call = xmalloc(sizeof *call);
    json_t *arguments = json_is_object(options->arguments) ? json_ref(options->arguments) : json_object();
    *call = (struct mcp_call){
        .loop = options->loop,
        .server = options->server,
        .user = {.changed = on_server_changed,
                 .progress = on_progress,
                 .request = {.answer = on_answer, .ctx = call}},
        .events = options->events,
        .ctx = options->ctx,
        .name = xstrdup(options->name),
        .params = json_pack("{s:o}", "arguments", arguments),
        .silence_seconds = options->silence_seconds,
    };
    if (call->server) {
        server_attach(call->server, &call->user);
        if (server_state(call->server) == SERVER_DOWN)
            server_reconnect(call->server);
    }
    delay_soon(&call->next_step, call->loop, advance, call);
    return call;
}
