/* The backend's table, and what concerns the connection as a whole. */
#include "wrap/link.h"

static const double editor_check_seconds = 1, rest_seconds = 0.3;

struct link *link_after(const struct wrap *wrap, const struct link *link)
{
    const struct view *view = link ? link->view->next : wrap->server ? wrap->server->views : NULL;
    while (view && !view->worker)
        view = view->next;
    return view ? view->worker : NULL;
}

struct link *link_of(const struct wrap *wrap, const json_t *params)
{
    const struct view *view = view_find(wrap->server, json_get_string(params, "sessionId"));
    return view ? view->worker : NULL;
}

static void rest(void *ctx)
{
    struct wrap *wrap = ctx;
    struct error ignored; /* a save has opened it */
    store_drop_cache(server_store(wrap->server, &ignored));
    mem_give_back();
}

void wrap_rest_soon(struct wrap *wrap)
{
    delay_start(&wrap->rest, wrap->server->loop, rest_seconds, rest, wrap);
}

/* Pressure */

/* The end of the editor's input goes unnoticed while it is not read. */
static void check_editor(void *ctx)
{
    struct wrap *wrap = ctx;
    if (rpc_reader_is_gone(wrap->server->rpc))
        ev_break(wrap->server->loop, EVBREAK_ALL);
    else
        wrap_check_pressure(wrap);
}

void wrap_check_pressure(struct wrap *wrap)
{
    struct server *server = wrap->server;
    struct rpc *agent = inner_rpc(wrap->inner);
    bool editor_is_behind = rpc_is_congested(server->rpc), agent_is_behind = agent && rpc_is_congested(agent);
    for_each_link(link, wrap)
        editor_is_behind |= view_is_replaying(link->view);
    if (agent)
        rpc_set_paused(agent, editor_is_behind);
    /* With both paused, an editor that reads only after it has written would wait for ever. */
    rpc_set_paused(server->rpc, agent_is_behind && !editor_is_behind);
    if (!agent_is_behind)
        delay_stop(&wrap->editor_check);
    else if (!delay_is_waiting(&wrap->editor_check))
        delay_start(&wrap->editor_check, server->loop, editor_check_seconds, check_editor, wrap);
}

static void on_agent_drained(void *wrap)
{
    wrap_check_pressure(wrap);
}

static void on_editor_drained(struct server *server)
{
    struct wrap *wrap = server->backend_state;
    if (wrap->server)
        wrap_check_pressure(wrap);
}

static void set_paused(struct view *view, bool paused)
{
    struct link *link = view->worker;
    wrap_check_pressure(link->wrap);
    if (!paused)
        turn_continue(link);
}

/* Methods */

static bool on_cancel(const struct call *call, struct error *err)
{
    struct link *link = link_of(call->server->backend_state, call->params);
    server_cancel_deferred(call->server, NULL, json_get_string(call->params, "sessionId"));
    if (link)
        turn_cancel_waiting(link, NULL);
    return relay_to_agent(&(struct call){call->server, NULL, call->method, call->params}, err) &&
           call_reply(call, json_object());
}

static bool on_cancel_request(const struct call *call, struct error *err)
{
    struct wrap *wrap = call->server->backend_state;
    const json_t *id = json_get(call->params, "requestId");
    if (!id)
        return fail(err, ERR_INVALID, "`requestId` must be the id of a request.");
    server_cancel_deferred(call->server, id, NULL);
    for_each_link(link, wrap) {
        turn_cancel_waiting(link, id);
        view_cancel_replay(link->view, id);
    }
    inner_cancel(wrap->inner, id);
    return call_reply(call, json_object());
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
    {"initialize", wrap_initialize, V1},       {"session/new", wrap_new_session, V1},
    {"session/load", wrap_load, V1},           {"session/resume", wrap_resume, V1},
    {"session/fork", wrap_fork, V1},           {"session/prompt", wrap_prompt, V1},
    {"session/cancel", on_cancel, V1},         {"$/cancel_request", on_cancel_request, V1},
    {"_stet/session/compact", on_compact, V1}, {0},
};

static bool is_working(const struct server *server)
{
    const struct wrap *wrap = server->backend_state;
    for_each_link(link, wrap)
        if (link->prompts || link->opening_id || link->attachment == ATTACHING)
            return true;
    return inner_is_awaited(wrap->inner);
}

static void settle(struct view *view)
{
    struct error ignored; /* its own timer tries again */
    if (!turn_has_lock(view->worker))
        recording_save_late(view->worker, &ignored);
}

const struct backend wrap_backend = {
    .methods = methods,
    .unknown = relay_to_agent,
    .drained = on_editor_drained,
    .is_working = is_working,
    .set_paused = set_paused,
    .close = link_free,
    .settle = settle,
};

/* Lifetime */

static void on_agent_ended(void *ctx)
{
    struct wrap *wrap = ctx;
    wrap->streaming = NULL;
    json_array_clear(wrap->early);
    json_object_clear(wrap->retired);
    json_object_clear(wrap->subagents);
    for_each_link(link, wrap)
        link_lose_agent(link);
    relay_let_go(wrap, NULL);
    if (wrap->server)
        wrap_check_pressure(wrap);
}

struct wrap *wrap_new(struct ev_loop *loop, const char *const *argv)
{
    static const struct inner_events events = {.call = from_agent_call,
                                               .line = from_agent_line,
                                               .drained = on_agent_drained,
                                               .ended = on_agent_ended};
    struct wrap *wrap = xmalloc(sizeof *wrap);
    *wrap = (struct wrap){.early = json_array(),
                          .retired = json_object(),
                          .closing = json_object(),
                          .subagents = json_object(),
                          .terminals = json_array()};
    wrap->inner = inner_new(loop, argv, &events, wrap);
    return wrap;
}

void wrap_disconnect(struct wrap *wrap)
{
    while (wrap->server && wrap->server->views)
        view_close(wrap->server->views);
    inner_disconnect(wrap->inner);
    delay_stop(&wrap->rest);
}

void wrap_free(struct wrap *wrap)
{
    inner_free(wrap->inner);
    json_t *const owned[] = {wrap->early, wrap->retired, wrap->closing, wrap->subagents, wrap->terminals};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        json_decref(owned[i]);
    buf_free(&wrap->chunk_in.before);
    buf_free(&wrap->chunk_in.after);
    buf_free(&wrap->chunk_out.before);
    buf_free(&wrap->chunk_out.after);
    buf_free(&wrap->chunk_text);
    free(wrap);
}
