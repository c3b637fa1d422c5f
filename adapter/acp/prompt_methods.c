#include "acp/prompt_methods.h"

#include "acp/live.h"
#include "acp/params.h"
#include "base/utf8.h"

enum { LONGEST_IDEMPOTENCY_KEY = 255 };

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

static struct view *read_prompt(const struct call *call, struct prompt_request *request, struct error *err)
{
    *request = (struct prompt_request){.content = json_get(call->params, "prompt"),
                                       .follows_context = call->server->client.sends_context_first,
                                       .rpc_params = call->params};
    struct view *view = view_of_call(call, err);
    return view && param_prompt(call->params, call->server->backend->takes_any_block, err) ? view : NULL;
}

static bool on_prompt(const struct call *call, struct error *err)
{
    struct prompt_request request;
    AUTO_FREE char *key = NULL;
    struct view *view = read_prompt(call, &request, err);
    if (!view || !read_idempotency_key(call, &key, err))
        return false;
    request.key = key;
    request.rpc_id = call->id;
    live_submit(view, call->id, LIVE_REQUEST_PROMPT, request);
    return true;
}

/* The extension that Claude's and Codex's adapters have, and that agent-shell sends. */
bool prompt_steer(const struct call *call, struct error *err)
{
    struct prompt_request request;
    struct view *view = read_prompt(call, &request, err);
    if (!view)
        return false;
    const bool is_injected = runner_is_working(view->runner) && call->server->backend->steers;
    const bool only_steers = json_member_is(json_get(json_get(call->params, "_meta"), "steering"),
                                            "idleBehavior", "promptRequired");
    const char *outcome = is_injected ? "injected" : only_steers ? "promptRequired" : "startedNewTurn";
    request.timing = only_steers ? PROMPT_ONLY_STEERS : PROMPT_STEERS;
    if (is_injected || !only_steers)
        live_submit(view, call->id, LIVE_REQUEST_STEERING, request);
    return call_reply(call, json_pack("{s:s}", "outcome", outcome));
}

static bool on_cancel(const struct call *call, struct error *err)
{
    const struct backend *backend = call->server->backend;
    const char *id = json_get_string(call->params, "sessionId");
    struct view *view = view_find(call->server, id);
    server_cancel_deferred(call->server, NULL, id);
    if (view)
        runner_cancel(view->runner, NULL, call->params);
    else if (backend->unknown) /* it may be a session of a wrapped agent's subagent */
        backend->unknown(&(struct call){call->server, NULL, call->method, call->params}, err);
    return param_string(call->params, "sessionId", REQUIRED, &id, err) && call_reply(call, json_object());
}

bool prompt_cancel_request(const struct call *call, struct error *err)
{
    const json_t *id = json_get(call->params, "requestId");
    if (!id)
        return fail(err, ERR_INVALID, "`requestId` must be the id of a request.");
    server_cancel_deferred(call->server, id, NULL);
    struct view *view;
    LIST_FOREACH(view, &call->server->views, link) {
        live_cancel_request(view, id, call->params);
        view_cancel_replay(view, id);
    }
    return call_reply(call, json_object());
}

const struct method prompt_methods[] = {
    {"session/prompt", on_prompt, V1_V2},
    {"_session/steering", prompt_steer, V1_V2},
    {"session/cancel", on_cancel, V1_V2},
    {"$/cancel_request", prompt_cancel_request, V1_V2},
    {0},
};
