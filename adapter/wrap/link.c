#include "wrap/link.h"

#include "turn/engine.h"

static const double editor_check_seconds = 1;

struct link *link_after(const struct wrap *wrap, const struct link *link)
{
    const struct view *view = link           ? LIST_NEXT(link->view, link)
                              : wrap->server ? LIST_FIRST(&wrap->server->views)
                                             : NULL;
    while (view && !view->engine)
        view = LIST_NEXT(view, link);
    return view ? view->engine : NULL;
}

struct link *link_of(const struct wrap *wrap, const json_t *params)
{
    const struct view *view = view_find(wrap->server, json_get_string(params, "sessionId"));
    return view ? view->engine : NULL;
}

const json_t *link_memory(const struct link *link)
{
    const json_t *memory = json_get(session_info(link->view->session)->settings, "inner");
    return json_member_is(memory, "agent", inner_name(link->wrap->inner)) ? memory : NULL;
}

bool link_is_adopting(const struct link *link)
{
    return !session_info(link->view->session)->revision && json_get_bool(link_memory(link), "adopts");
}

bool link_is_running(const struct link *link)
{
    return runner_prompt_id(link->view->runner) != NULL;
}

/* Pressure */

/* The end of the editor's input goes unnoticed while it is not read. */
static void check_editor(void *ctx)
{
    struct wrap *wrap = ctx;
    if (rpc_reader_is_gone(wrap->server->rpc))
        ev_break(wrap->server->loop, EVBREAK_ALL);
    else
        link_check_pressure(wrap);
}

void link_check_pressure(struct wrap *wrap)
{
    struct server *server = wrap->server;
    struct rpc *agent = inner_rpc(wrap->inner);
    bool editor_is_behind = rpc_is_congested(server->rpc), agent_is_behind = agent && rpc_is_congested(agent);
    for_each_link(link, wrap)
        /* While an answer waits for its snapshot, the lines behind it must not overtake it. */
        editor_is_behind |= view_is_replaying(link->view) ||
                            (link->view->runner && runner_state(link->view->runner) == TURN_RECORDING);
    if (agent)
        rpc_set_paused(agent, editor_is_behind);
    /* With both paused, an editor that reads only after it has written would wait for ever. */
    rpc_set_paused(server->rpc, agent_is_behind && !editor_is_behind);
    if (!agent_is_behind)
        delay_stop(&wrap->editor_check);
    else if (!delay_is_waiting(&wrap->editor_check))
        delay_start(&wrap->editor_check, server->loop, editor_check_seconds, check_editor, wrap);
}
