#include "wrap/relay.h"

#include "acp/params.h"
#include "acp/prompt_methods.h"
#include "acp/release.h"
#include "turn/engine.h"
#include "wrap/native/binding.h"
#include "wrap/picks.h"
#include "wrap/recording.h"
#include "wrap/sessions.h"
#include "wrap/subagents.h"

struct relay {
    TAILQ_ENTRY(relay) link;
    struct wrap *wrap;
    enum { AWAITS_LINK, AWAITS_AGENT, AWAITS_EDITOR } state;
    json_t *id; /* the asker's, or NULL where stet itself asks */
    char *method;
    json_t *params; /* as the editor knows them */
    int64_t editors_id;
};

static struct relay *relay_new(struct wrap *wrap, const json_t *id, const char *method, json_t *params)
{
    struct relay *relay = xmalloc(sizeof *relay);
    *relay = (struct relay){.wrap = wrap, .id = json_ref(id), .method = xstrdup(method), .params = params};
    TAILQ_INSERT_TAIL(&wrap->relays, relay, link);
    return relay;
}

static void relay_free(struct relay *relay)
{
    TAILQ_REMOVE(&relay->wrap->relays, relay, link);
    json_decref(relay->id);
    json_decref(relay->params);
    free(relay->method);
    free(relay);
}

static void answer(struct rpc *rpc, const json_t *id, const json_t *result, const json_t *error)
{
    if (error)
        rpc_reply_error(rpc, id, json_ref(error));
    else
        rpc_reply(rpc, id, json_ref(result));
}

/* From the editor */

static const char steering_method[] = "_session/steering";

/* Records steering that the agent has taken. True if it has no such method, and the runner has answered. */
static bool take_steering(const struct relay *relay, struct link *link, const json_t *result,
                          const json_t *error)
{
    enum { NO_METHOD_CODE = -32601 };
    struct error err;
    if (json_get_int(error, "code", 0) == NO_METHOD_CODE)
        return prompt_steer(&(struct call){relay->wrap->server, relay->id, relay->method, relay->params},
                            &err);
    bool is_taken = result && !json_member_is(result, "outcome", "promptRequired") &&
                    !json_member_is(result, "outcome", "failed");
    if (is_taken && recording_is_ready(link->recording)) {
        relay->wrap->streaming = NULL;
        recorder_take_prompt(recording_recorder(link->recording),
                             prompt_known_blocks(json_get(relay->params, "prompt")));
    }
    return false;
}

static void on_agents_answer(void *ctx, const json_t *result, const json_t *error)
{
    struct relay *relay = ctx;
    struct wrap *wrap = relay->wrap;
    struct link *link = link_of(wrap, relay->params);
    if (link && str_equal(relay->method, steering_method) && take_steering(relay, link, result, error)) {
        relay_free(relay);
        return;
    }
    struct error err;
    const bool has_rewound =
        link && str_equal(relay->method, wrap_sessions_rewind_method) && json_get_bool(result, "success");
    if (has_rewound && !wrap_sessions_follow_rewind(link, relay->params, result, &err)) {
        rpc_reply_error(wrap->server->rpc, relay->id, client_error(&wrap->server->client, &err));
        relay_free(relay);
        return;
    }
    if (result)
        inner_note_setting(wrap->inner, relay->method, relay->params);
    if (result && link && picks_note_request(link->picks, relay->method, relay->params, result))
        picks_store(link->picks);
    json_auto_t *renamed = link && json_member_is(result, "sessionId", binding_id(link->binding))
                               ? json_shallow_copy(result)
                               : NULL;
    if (renamed)
        json_put(renamed, "sessionId", json_text(link->view->id));
    json_auto_t *shown = error ? client_relayed_error(&wrap->server->client, error) : NULL;
    answer(wrap->server->rpc, relay->id, renamed ? renamed : result, shown);
    relay_free(relay);
}

/* A session that is not open here, such as a subagent's, is named as the agent named it. */
static json_t *params_for_agent(const struct link *link, const json_t *params)
{
    if (!link)
        return json_ref(params);
    json_t *renamed = binding_params(link->binding, params);
    recorder_restore_call(recording_recorder(link->recording), renamed);
    return renamed;
}

static void send_to_agent(struct relay *relay, struct link *link)
{
    if (link && str_starts(relay->method, "_")) /* it may set the agent to work, as a prompt does */
        binding_listen(link->binding);
    relay->state = AWAITS_AGENT;
    inner_send(relay->wrap->inner,
               (struct inner_request){relay->method, params_for_agent(link, relay->params), relay->id,
                                      on_agents_answer, relay});
}

void relay_pass(const struct call *call)
{
    send_to_agent(relay_new(call->server->backend_state, call->id, call->method, json_ref(call->params)),
                  NULL);
}

/* What the editor sent behind a prompt must not overtake it while that waits for its snapshot. */
static bool waits_for_scan(const struct link *link, const struct call *call, struct error *err)
{
    if (!link || runner_state(link->view->runner) != TURN_SCANNING)
        return false;
    server_postpone(call, err);
    return true;
}

bool relay_to_agent(const struct call *call, struct error *err)
{
    struct wrap *wrap = call->server->backend_state;
    struct link *link = link_of(wrap, call->params);
    if (waits_for_scan(link, call, err))
        return false;
    if (str_starts(call->method, "_stet/"))
        return fail(err, ERR_NO_METHOD, "stet has no method %.100s.", call->method);
    /* The agent has never heard stet's id, and would refuse it in whatever way it likes. */
    if (str_starts(call->method, "session/set_") &&
        !subagents_root(wrap, json_get_string(call->params, "sessionId")) && !view_of_call(call, err))
        return false;
    if (call->id) {
        struct relay *relay = relay_new(wrap, call->id, call->method, json_ref(call->params));
        if (link && binding_state(link->binding) != BOUND)
            binding_open(link->binding);
        else
            send_to_agent(relay, link);
    } else if (!link || binding_id(link->binding)) {
        inner_send(wrap->inner, (struct inner_request){.method = call->method,
                                                       .params = params_for_agent(link, call->params)});
    }
    link_check_pressure(wrap);
    return true;
}

bool relay_steering(const struct call *call, struct error *err)
{
    const struct link *link = link_of(call->server->backend_state, call->params);
    if (waits_for_scan(link, call, err))
        return false;
    if (link && !link_is_running(link))
        return prompt_steer(call, err);
    return param_prompt(call->params, true, err) && relay_to_agent(call, err);
}

void relay_bound(struct link *link, const json_t *error)
{
    for (struct relay *relay = TAILQ_FIRST(&link->wrap->relays), *next; relay; relay = next) {
        next = TAILQ_NEXT(relay, link);
        if (relay->state != AWAITS_LINK || link_of(link->wrap, relay->params) != link)
            continue;
        if (error)
            on_agents_answer(relay, NULL, error);
        else
            send_to_agent(relay, link);
    }
}

/* From the agent */

static void note_terminal(const struct relay *relay, const json_t *result)
{
    const char *session = json_get_string(relay->params, "sessionId"),
               *id = json_get_string(result, "terminalId");
    if (session && id)
        json_array_append_new(relay->wrap->terminals,
                              json_pack("{s:s,s:s}", "sessionId", session, "terminalId", id));
}

static void forget_terminal(struct wrap *wrap, const json_t *names)
{
    for (size_t i = json_array_size(wrap->terminals); i--;) {
        const json_t *terminal = json_array_get(wrap->terminals, i);
        if (json_equal(json_get(terminal, "sessionId"), json_get(names, "sessionId")) &&
            json_equal(json_get(terminal, "terminalId"), json_get(names, "terminalId")))
            json_array_remove(wrap->terminals, i);
    }
}

static void on_editors_answer(void *ctx, const json_t *result, const json_t *error)
{
    struct relay *relay = ctx;
    struct wrap *wrap = relay->wrap;
    struct link *link = link_of(wrap, relay->params);
    const char *terminal = json_get_string(relay->params, "terminalId");
    if (result && link && terminal && str_equal(relay->method, "terminal/output") &&
        recording_is_ready(link->recording)) {
        wrap->streaming = NULL;
        recorder_take_output(recording_recorder(link->recording), terminal, result);
    }
    if (str_equal(relay->method, "terminal/create"))
        note_terminal(relay, result);
    if (relay->id)
        answer(inner_rpc(wrap->inner), relay->id, result, error);
    relay_free(relay);
    link_check_pressure(wrap);
}

static void send_to_editor(struct wrap *wrap, const json_t *id, const char *method, json_t *params)
{
    struct relay *relay = relay_new(wrap, id, method, params);
    relay->state = AWAITS_EDITOR;
    relay->editors_id = rpc_request(wrap->server->rpc, method, json_ref(params), on_editors_answer, relay);
}

void relay_to_editor(struct wrap *wrap, const json_t *id, const char *method, json_t *params)
{
    if (str_equal(method, "terminal/release")) {
        /* The user has seen that output in the editor, even if the agent never asked for it. */
        const struct link *link = link_of(wrap, params);
        if (link && recorder_misses_output(recording_recorder(link->recording),
                                           json_get_string(params, "terminalId")))
            send_to_editor(wrap, NULL, "terminal/output", json_ref(params));
        forget_terminal(wrap, params);
    }
    send_to_editor(wrap, id, method, params);
}

static void cancel_in_editor(const struct relay *relay)
{
    rpc_notify(relay->wrap->server->rpc, "$/cancel_request",
               json_pack("{s:I}", "requestId", (json_int_t)relay->editors_id));
}

void relay_cancel_in_editor(struct wrap *wrap, const json_t *agents_id)
{
    const struct relay *relay;
    TAILQ_FOREACH(relay, &wrap->relays, link)
        if (relay->state == AWAITS_EDITOR && json_equal(relay->id, agents_id))
            cancel_in_editor(relay);
}

/* Letting go. The editor cannot tell that the agent's session is gone, and would keep its dialogs open and
 * its commands running. */

void relay_turn_away(struct wrap *wrap, const json_t *id, const char *method)
{
    struct rpc *agent = inner_rpc(wrap->inner);
    struct error err;
    error_set(&err, ERR_CANCELLED, "The session is closed.");
    if (str_equal(method, "session/request_permission"))
        rpc_reply(agent, id, json_pack("{s:{s:s}}", "outcome", "outcome", "cancelled"));
    else
        rpc_reply_error(agent, id, rpc_error_from(&err));
}

static void withdraw(struct relay *relay)
{
    struct wrap *wrap = relay->wrap;
    const char *session = json_get_string(relay->params, "sessionId");
    if (!str_equal(relay->method, "terminal/release"))
        cancel_in_editor(relay);
    if (session && str_equal(relay->method, "terminal/create"))
        release_terminal_once_created(wrap->server->rpc, relay->editors_id, session);
    else
        rpc_forget(wrap->server->rpc, relay->editors_id);
    if (relay->id && inner_rpc(wrap->inner))
        relay_turn_away(wrap, relay->id, relay->method);
    relay_free(relay);
}

static bool is_about(const json_t *params, const char *session_id)
{
    return !session_id || json_member_is(params, "sessionId", session_id);
}

void relay_let_go(struct wrap *wrap, const char *session_id)
{
    for (struct relay *relay = TAILQ_FIRST(&wrap->relays), *next; relay; relay = next) {
        next = TAILQ_NEXT(relay, link);
        if (relay->state == AWAITS_EDITOR && is_about(relay->params, session_id))
            withdraw(relay);
    }
    for (size_t i = json_array_size(wrap->terminals); i--;) {
        const json_t *terminal = json_array_get(wrap->terminals, i);
        if (!is_about(terminal, session_id))
            continue;
        release_terminal(wrap->server->rpc, json_get_string(terminal, "sessionId"),
                         json_get_string(terminal, "terminalId"));
        json_array_remove(wrap->terminals, i);
    }
}
