/* The backend's table, and what concerns the connection as a whole. */
#include "acp/prompt_methods.h"
#include "wrap/commands.h"
#include "wrap/engine.h"
#include "wrap/from_agent.h"
#include "wrap/handshake.h"
#include "wrap/native/binding.h"
#include "wrap/native/retired.h"
#include "wrap/picks.h"
#include "wrap/recording.h"
#include "wrap/relay.h"
#include "wrap/sessions.h"
#include "wrap/subagents.h"

static void on_agent_drained(void *wrap)
{
    link_check_pressure(wrap);
}

static void on_editor_drained(struct server *server)
{
    struct wrap *wrap = server->backend_state;
    if (wrap->server)
        link_check_pressure(wrap);
}

/* Opening */

static bool check_opening(struct opening *opening, struct error *err)
{
    const struct server *server = opening->call->server;
    const struct wrap *wrap = server->backend_state;
    (void)err;
    opening->agent = inner_name(wrap->inner);
    return true;
}

static json_t *setup_of(const struct call *call)
{
    json_t *setup = json_shallow_copy(call->params);
    json_object_del(setup, "sessionId");
    /* The fork point names a message of stet's. */
    json_put(setup, "_meta", json_deep_copy(json_get(setup, "_meta")));
    json_object_del(json_get(json_get(json_get(setup, "_meta"), "jetbrains"), "air"), "fork");
    if (!json_get(setup, "mcpServers"))
        json_put(setup, "mcpServers", json_array());
    return setup;
}

static void open_link(struct view *view, const struct opening *opening)
{
    const struct call *call = opening->call;
    wrap_engine_open(view, opening->cwd, setup_of(call),
                     opening->kind == OPENING_FORK ? link_of(call->server->backend_state, call->params)
                                                   : NULL);
}

/* An open session keeps the agent's side, unless the request has other servers or folders. */
static bool keeps(struct view *view, const struct opening *opening)
{
    const struct link *link = view->engine;
    json_auto_t *setup = setup_of(opening->call);
    return recording_is_late(link->recording) ||
           (json_equal(setup, link->setup) && !wrap_engine_seems_dead(link));
}

static json_t *unsaved(const struct view *view)
{
    const struct link *link = view->engine;
    return recorder_messages(recording_recorder(link->recording), NULL, NULL);
}

/* An open session */

static json_t *commands(const struct view *view)
{
    const struct link *link = view->engine;
    return wrap_commands_all(link->commands, &view->encoder);
}

static void show_usage(struct view *view)
{
    const struct link *link = view->engine;
    recording_show_usage(link->recording);
}

static void show_options(struct view *view)
{
    const struct link *link = view->engine;
    picks_show(link->picks);
}

static bool on_cancel_request(const struct call *call, struct error *err)
{
    struct wrap *wrap = call->server->backend_state;
    if (!prompt_cancel_request(call, err))
        return false;
    inner_cancel(wrap->inner, json_get(call->params, "requestId"));
    return true;
}

static bool on_compact(const struct call *call, struct error *err)
{
    AUTO_SESSION struct session *session = session_of_call(call, err);
    return session &&
           fail(err, ERR_AGENT,
                "A wrapped agent manages its own context. Use its command for that, such as /compact, or "
                "open the session in stet's own agent.");
}

static const struct method methods[] = {
    {"initialize", wrap_handshake_initialize, V1},   {"session/list", wrap_sessions_list, V1},
    {"session/load", wrap_sessions_reopen, V1},      {"session/resume", wrap_sessions_reopen, V1},
    {"session/fork", wrap_sessions_change, V1},      {"session/delete", wrap_sessions_change, V1},
    {"session/archive", wrap_sessions_change, V1},   {"session/unarchive", wrap_sessions_change, V1},
    {"session/set_title", wrap_sessions_change, V1}, {wrap_sessions_rewind_method, wrap_sessions_rewind, V1},
    {"_session/steering", relay_steering, V1},       {"$/cancel_request", on_cancel_request, V1},
    {"_stet/session/compact", on_compact, V1},       {0},
};

static bool is_working(const struct server *server)
{
    const struct wrap *wrap = server->backend_state;
    for_each_link(link, wrap)
        if (binding_state(link->binding) == BINDING)
            return true;
    return inner_is_awaited(wrap->inner);
}

static void settle(struct view *view)
{
    struct error ignored; /* its own timer tries again */
    const struct link *link = view->engine;
    recording_save_late(link->recording, &ignored);
}

const struct backend wrap_backend = {
    .methods = methods,
    .unknown = relay_to_agent,
    .drained = on_editor_drained,
    .is_working = is_working,
    .takes_any_block = true,
    .check_opening = check_opening,
    .open = open_link,
    .keeps = keeps,
    .unsaved = unsaved,
    .describe = wrap_engine_describe,
    .commands = commands,
    .show_usage = show_usage,
    .show_options = show_options,
    .settle = settle,
};

/* Lifetime */

static void on_agent_ended(void *ctx)
{
    struct wrap *wrap = ctx;
    wrap->streaming = NULL;
    json_array_clear(wrap->early);
    retired_clear(wrap);
    for_each_link(link, wrap) {
        subagents_end(link);
        json_auto_t *running = recorder_running_calls(recording_recorder(link->recording));
        json_each(running, i, id)
            encoder_send_update(&link->view->encoder, "tool_call_update",
                                json_pack("{s:O,s:s}", "toolCallId", id, "status", "failed"));
        binding_lose_agent(link->binding);
    }
    relay_let_go(wrap, NULL);
    if (wrap->server)
        link_check_pressure(wrap);
}

struct wrap *wrap_new(struct ev_loop *loop, const char *const *argv)
{
    static const struct inner_events events = {.call = from_agent_call,
                                               .line = from_agent_line,
                                               .drained = on_agent_drained,
                                               .ended = on_agent_ended};
    struct wrap *wrap = xmalloc(sizeof *wrap);
    *wrap = (struct wrap){.early = json_array(), .titles = json_object(), .terminals = json_array()};
    TAILQ_INIT(&wrap->relays);
    wrap->inner = inner_new(loop, argv, &events, wrap);
    return wrap;
}

void wrap_disconnect(struct wrap *wrap)
{
    if (wrap->server)
        view_close_all(wrap->server);
    inner_disconnect(wrap->inner);
}

void wrap_free(struct wrap *wrap)
{
    retired_clear(wrap);
    inner_free(wrap->inner);
    json_decref(wrap->early);
    json_decref(wrap->titles);
    json_decref(wrap->terminals);
    buf_free(&wrap->chunk_in.before);
    buf_free(&wrap->chunk_in.after);
    buf_free(&wrap->chunk_out.before);
    buf_free(&wrap->chunk_out.after);
    buf_free(&wrap->chunk_text);
    free(wrap);
}
