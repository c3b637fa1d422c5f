#include "wrap/native/binding.h"

#include "wrap/native/binding_parts.h"
#include "wrap/native/retired.h"
#include "wrap/picks.h"
#include "wrap/relay.h"

/* After this many routes for one prompt, a new session it is. */
enum { MOST_ATTEMPTS = 4 };

/* Letting go */

void binding_retire(struct binding *binding)
{
    if (binding->id)
        retired_add(binding->link->wrap, &binding->holding);
    str_assign(&binding->id, NULL);
}

void binding_stop_opening(struct binding *binding)
{
    inner_forget(inner_of(binding), binding);
    picks_stop_repeating(binding->link->picks);
    delay_stop(&binding->timer);
    retry_stop(&binding->retry);
    catch_up_free(binding->catch_up);
    binding->catch_up = NULL;
    binding->caught = (struct catch_up_result){0};
}

void binding_lose_agent(struct binding *binding)
{
    str_assign(&binding->id, NULL);
    if (binding->state == BOUND)
        binding->state = UNBOUND;
}

/* What the agent's session holds */

bool binding_check_stale(const struct binding *binding, bool *is_stale, struct error *err)
{
    CLEANUP(holding_free) struct holding stored = {0};
    if (!holding_read(binding->link, binding->holding.id, &stored, err))
        return false;
    *is_stale = stored.owner && stored.revision != binding->stored_revision;
    return true;
}

bool binding_restate(const struct binding *binding, struct holding *now, struct error *err)
{
    struct overlap overlap;
    *now = binding->holding;
    if (!holding_overlap(binding->link, &binding->holding, &overlap, err))
        return false;
    now->revision = session_info(session_of(binding))->revision;
    now->length = overlap.shared;
    now->has_more = overlap.has_more;
    now->awaits_reply = false;
    if (!now->has_more && now->length == session_info(session_of(binding))->message_count)
        now->length = HOLDING_ALL;
    return true;
}

struct route_query binding_route_query(const struct binding *binding)
{
    const bool may_go_on = binding->attempts < MOST_ATTEMPTS;
    return (struct route_query){.refused = binding->refused,
                                .may_fork = may_go_on && !binding->has_fork_failed,
                                .may_reopen = may_go_on,
                                .wants_latest = !binding->attempts && opening_request(binding->link->view)};
}

/* Fitting */

static bool find_route_from_here(const struct binding *binding, struct route *route, struct error *err)
{
    struct route_query query = binding_route_query(binding);
    bool is_stale = false;
    if (binding->state == BOUND && inner_reopens(inner_of(binding)) &&
        !binding_check_stale(binding, &is_stale, err))
        return false;
    query.current = binding->state == BOUND && !is_stale ? &binding->holding : NULL;
    query.wants_latest = false;
    return route_find(binding->link, &query, route, err);
}

bool binding_fit(struct binding *binding, struct error *err)
{
    CLEANUP(route_free) struct route route = {0};
    if (binding->state == BOUND && !find_route_from_here(binding, &route, err))
        return false;
    if (route.kind == ROUTE_KEEP) {
        binding->holding.revision = route.revision;
        binding->holding.length = route.shared;
        binding->holding.awaits_reply = false;
        return true;
    }
    if (binding->state == BOUND) {
        relay_let_go(binding->link->wrap, binding->link->view->id);
        binding_retire(binding);
        binding->state = UNBOUND;
    }
    binding_open(binding);
    return true;
}

bool binding_needs_handover(const struct binding *binding)
{
    CLEANUP(route_free) struct route route = {0};
    struct error ignored; /* it is only for a warning */
    return inner_capabilities(inner_of(binding)) && find_route_from_here(binding, &route, &ignored) &&
           route.shared < session_info(session_of(binding))->message_count &&
           (route.kind == ROUTE_NEW || (route.kind == ROUTE_KEEP && binding->is_blank));
}

/* An open one */

struct binding *binding_new(struct link *link, bound_fn *done)
{
    struct binding *binding = xmalloc(sizeof *binding);
    *binding = (struct binding){.link = link, .done = done, .refused = json_array()};
    return binding;
}

void binding_free(struct binding *binding)
{
    binding_stop_opening(binding);
    binding_retire(binding);
    holding_free(&binding->holding);
    route_free(&binding->route);
    json_decref(binding->refused);
    free(binding->last_replayed);
    free(binding);
}

enum binding_state binding_state(const struct binding *binding)
{
    return binding->state;
}

const char *binding_id(const struct binding *binding)
{
    return binding->id;
}

json_t *binding_params(const struct binding *binding, const json_t *params)
{
    json_t *copy = params ? json_shallow_copy(params) : json_object();
    json_put(copy, "sessionId", json_text(binding->id));
    return copy;
}

void binding_cancel(const struct binding *binding, const json_t *params)
{
    if (binding->id)
        inner_send(
            binding->link->wrap->inner,
            (struct inner_request){.method = "session/cancel", .params = binding_params(binding, params)});
}

const struct holding *binding_holding(const struct binding *binding)
{
    return &binding->holding;
}

void binding_note_stored(struct binding *binding, const struct holding *holding)
{
    holding_copy(&binding->holding, holding);
    if (binding->holding.revision != HOLDING_UNKNOWN)
        binding->holding.revision = session_info(session_of(binding))->revision;
    binding->stored_revision = binding->holding.revision;
}

void binding_note_prompt(struct binding *binding, bool was_told_all)
{
    binding->is_blank &= !was_told_all;
    binding->attempts = 0;
    binding->has_fork_failed = false;
    json_array_clear(binding->refused);
}

bool binding_is_blank(const struct binding *binding)
{
    return binding->is_blank;
}

void binding_listen(struct binding *binding)
{
    binding->speech = SPEECH_CONVERSATION;
}

bool binding_is_listening(const struct binding *binding)
{
    return binding->speech == SPEECH_CONVERSATION;
}

bool binding_is_replaying(const struct binding *binding)
{
    return binding->speech == SPEECH_REPLAY;
}
