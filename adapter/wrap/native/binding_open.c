/* Opening a binding: following one route after another until the agent has a session open. */
#include "base/log.h"
#include "session/upkeep.h"
#include "wrap/native/binding_parts.h"
#include "wrap/native/retired.h"
#include "wrap/picks.h"

/* An agent too old to resume may go on with its replay after it has answered a load. This much silence ends
 * it. Gemini CLI 0.72 and pi-acp 0.0.34 finish first. */
static const double quiet_seconds = 0.15;
/* How long the agent has to open a session again, before another route is tried. */
static const double reopening_seconds = 60;
static const double closing_check_seconds = 0.01;

static void start_timer(struct binding *binding, double seconds, delay_fn *fn)
{
    delay_start(&binding->timer, binding->link->wrap->server->loop, seconds, fn, binding);
}

static void ask(struct binding *binding, const char *method, json_t *params, rpc_answer_fn *answer)
{
    inner_send(binding->link->wrap->inner,
               (struct inner_request){method, params, opening_request(binding->link->view), answer, binding});
}

static void finish(struct binding *binding, const json_t *error)
{
    binding->state = error ? UNBOUND : BOUND;
    if (error)
        binding->attempts = 0;
    binding->done(binding->link, error);
}

/* A step has failed on the store. */
static void retry_or_fail(struct binding *binding, const struct error *err, delay_fn *step)
{
    if (retry_later(&binding->retry, binding->link->wrap->server->loop, err, step, binding))
        return;
    json_auto_t *error = rpc_error_from(err);
    finish(binding, error);
}

static void take_id(struct binding *binding, const char *id)
{
    retired_remove(binding->link->wrap, id);
    str_assign(&binding->id, id);
    str_assign(&binding->holding.id, id);
}

static void on_picks_repeated(void *ctx, const json_t *error)
{
    finish(ctx, error);
}

static void repeat_picks(struct binding *binding)
{
    picks_repeat(binding->link->picks, binding->id, on_picks_repeated, binding);
}

/* The store's side of a session that has opened */

static bool commit(struct binding *binding, const json_t *news, const struct holding *holding,
                   struct error *err)
{
    CLEANUP(holding_row_free) struct native row = holding_row(binding->link, holding);
    struct session_change change = {
        .cause = json_array_size(news) ? "catch-up" : NULL, .tail = news, .native = &row};
    json_auto_t *stored = session_commit(session_of(binding), &change, err);
    if (stored)
        binding_note_stored(binding, holding);
    return stored != NULL;
}

static bool store_news(struct binding *binding, struct error *err)
{
    struct view *view = binding->link->view;
    struct holding now;
    bool is_stale;
    if (!binding_check_stale(binding, &is_stale, err) || !binding_restate(binding, &now, err))
        return false;
    if (!is_stale && !commit(binding, binding->caught.news, &now, err)) /* else that process has caught up */
        return false;
    if (opening_request(view) && view->opening.kind == OPENING_RESUME)
        view_saved(view); /* the editor has asked for no history */
    view_catch_up(view);
    return true;
}

static bool store_opening(struct binding *binding, struct error *err)
{
    struct holding now;
    if (!json_array_size(binding->caught.news))
        return binding->route.kind != ROUTE_FORK ||
               (session_refresh(session_of(binding), err) && binding_restate(binding, &now, err) &&
                commit(binding, NULL, &now, err));
    if (!session_lock(session_of(binding), err))
        return err->kind == ERR_SESSION_BUSY; /* the turns are that other process's, and it saves them */
    const bool is_stored = store_news(binding, err);
    session_unlock(session_of(binding));
    return is_stored;
}

static void choose_route(void *ctx);

static void settle(void *ctx)
{
    struct binding *binding = ctx;
    struct error err;
    if (!store_opening(binding, &err)) {
        if (retry_later(&binding->retry, binding->link->wrap->server->loop, &err, settle, binding))
            return;
        log_error("Turns that only the agent has were not saved. %s", err.text);
    }
    binding_stop_opening(binding);
    upkeep_rest_soon(binding->link->wrap->server->upkeep);
    if (binding->id)
        repeat_picks(binding);
    else
        choose_route(binding); /* the agent has ended meanwhile */
}

/* Opening */

/* The route has come to nothing. `error` is the agent's, or NULL. */
static void try_another(struct binding *binding, const json_t *error)
{
    struct error err;
    const bool is_forked = binding->route.kind == ROUTE_FORK;
    if (is_forked && binding->id) { /* so that it is not listed as a conversation of its own */
        binding->holding.revision = HOLDING_UNKNOWN;
        commit(binding, NULL, &binding->holding, &err);
    }
    binding->has_fork_failed |= is_forked;
    if (!is_forked)
        json_array_append_new(binding->refused, json_text(binding->holding.id));
    binding_stop_opening(binding);
    if (error)
        str_assign(&binding->id, NULL);
    binding_retire(binding);
    if (!link_is_adopting(binding->link)) {
        choose_route(binding);
        return;
    }
    store_fail_no_session(&err, session_id(session_of(binding)));
    json_auto_t *not_found = rpc_error_from(&err);
    finish(binding, error ? error : not_found);
}

static void on_timeout(void *ctx)
{
    try_another(ctx, NULL);
}

static void ask_in_time(struct binding *binding, const char *method, json_t *params, rpc_answer_fn *answer)
{
    ask(binding, method, params, answer);
    start_timer(binding, reopening_seconds, on_timeout);
}

static void on_new(void *ctx, const json_t *result, const json_t *error)
{
    struct binding *binding = ctx;
    const char *id = json_get_string(result, "sessionId");
    if (!id) {
        struct error err;
        error_set(&err, ERR_AGENT, "The agent %.300s opened a session without an id.",
                  inner_name(inner_of(binding)));
        json_auto_t *nameless = rpc_error_from(&err);
        finish(binding, error ? error : nameless);
        return;
    }
    take_id(binding, id);
    picks_note_description(binding->link->picks, result);
    repeat_picks(binding);
}

static void await_quiet(void *ctx);

/* The agent is not read while the editor is behind, which is no silence of its own. */
static void check_quiet(void *ctx)
{
    struct binding *binding = ctx;
    binding->replay_is_active |= binding->id && rpc_has_input(inner_rpc(inner_of(binding)));
    await_quiet(binding);
}

static void await_quiet(void *ctx)
{
    struct binding *binding = ctx;
    if (binding->id && binding->replay_is_active) {
        binding->replay_is_active = false;
        start_timer(binding, quiet_seconds, check_quiet);
        return;
    }
    /* With no replay it has found nothing under that id. With too much, it has ignored the fork point. */
    if (!binding->id || !binding->has_replayed ||
        (binding->route.fork_point && !str_equal(binding->last_replayed, binding->route.fork_point))) {
        try_another(binding, NULL);
        return;
    }
    binding->caught = catch_up_finish(binding->catch_up);
    if (binding->route.fork_point)
        binding->caught.news = NULL;
    binding->holding.length = binding->caught.length;
    settle(binding);
}

static void on_reopened(struct binding *binding, const json_t *result, const json_t *error, delay_fn *next)
{
    delay_stop(&binding->timer);
    if (error) {
        try_another(binding, error);
        return;
    }
    picks_note_description(binding->link->picks, result);
    binding->replay_is_active = !binding->has_replayed || !inner_offers(inner_of(binding), "resume");
    next(binding);
}

static void on_loaded(void *ctx, const json_t *result, const json_t *error)
{
    on_reopened(ctx, result, error, await_quiet);
}

static void load(void *ctx)
{
    struct binding *binding = ctx;
    struct error err;
    binding->catch_up = holding_settle(binding->link, &binding->holding, &err)
                            ? catch_up_new(session_of(binding), binding->holding.revision,
                                           binding->holding.length, binding->holding.id, &err)
                            : NULL;
    binding->has_replayed = false;
    str_assign(&binding->last_replayed, NULL);
    if (binding->catch_up)
        ask_in_time(binding, "session/load",
                    route_params(binding->link, &binding->route, binding->holding.id), on_loaded);
    else if (!retry_later(&binding->retry, binding->link->wrap->server->loop, &err, load, binding))
        try_another(binding, NULL);
}

static void on_resumed(void *ctx, const json_t *result, const json_t *error)
{
    struct binding *binding = ctx;
    if (error && binding->id && inner_loads(inner_of(binding))) {
        delay_stop(&binding->timer);
        load(binding);
    } else {
        on_reopened(binding, result, error, settle);
    }
}

/* A resume is quicker, but only a load tells what the session holds. An agent that lists its sessions may
 * have gone on with this one in its terminal. */
static void reopen(struct binding *binding)
{
    const struct inner *inner = inner_of(binding);
    const bool needs_replay =
        inner_offers(inner, "list") || binding->route.fork_point || link_is_adopting(binding->link);
    binding->speech = SPEECH_REPLAY;
    if (inner_loads(inner) && (needs_replay || !inner_offers(inner, "resume")))
        load(binding);
    else if (inner_offers(inner, "resume"))
        ask_in_time(binding, "session/resume", route_params(binding->link, &binding->route, binding->id),
                    on_resumed);
    else
        settle(binding);
}

/* Claude's fork is not open until it is loaded. */
static void on_forked(void *ctx, const json_t *result, const json_t *error)
{
    struct binding *binding = ctx;
    const char *id = json_get_string(result, "sessionId");
    delay_stop(&binding->timer);
    if (!id || str_equal(id, binding->route.from.id)) {
        try_another(binding, error);
        return;
    }
    take_id(binding, id);
    picks_note_description(binding->link->picks, result);
    reopen(binding);
}

static void follow_route(void *ctx)
{
    struct binding *binding = ctx;
    const struct session_info *info = session_info(session_of(binding));
    const enum retired_close closing = retired_close(binding->link->wrap, binding->route.from.id);
    if (closing == CLOSE_PENDING) {
        start_timer(binding, closing_check_seconds, follow_route);
        return;
    }
    binding->speech = SPEECH_GREETING;
    binding->is_blank = binding->route.kind == ROUTE_NEW;
    binding->stored_revision = binding->route.from.revision;
    if (binding->route.kind != ROUTE_REOPEN) {
        holding_copy(&binding->holding,
                     &(struct holding){.owner = info->id,
                                       .revision = binding->route.revision,
                                       .length = binding->route.shared,
                                       .was_handed_over = binding->route.from.was_handed_over});
        if (binding->is_blank)
            ask(binding, "session/new", route_params(binding->link, &binding->route, NULL), on_new);
        else
            ask_in_time(binding, "session/fork", route_fork_params(binding->link, &binding->route),
                        on_forked);
        return;
    }
    /* An agent that can neither close nor load may still hold it as it was, whatever others have added. */
    const struct holding *as_left = retired_holding(binding->link->wrap, binding->route.from.id);
    const bool is_as_left =
        as_left && !inner_offers(inner_of(binding), "close") && !inner_loads(inner_of(binding));
    holding_copy(&binding->holding, is_as_left ? as_left : &binding->route.from);
    if (closing == CLOSE_OVERDUE) {
        try_another(binding, NULL);
        return;
    }
    take_id(binding, binding->route.from.id);
    reopen(binding);
}

static void choose_route(void *ctx)
{
    struct binding *binding = ctx;
    const struct route_query query = binding_route_query(binding);
    struct error err;
    if (link_is_adopting(binding->link)) {
        char *id = session_info(session_of(binding))->id;
        route_free(&binding->route);
        binding->route.kind = ROUTE_REOPEN;
        holding_copy(&binding->route.from, &(struct holding){.id = id, .owner = id});
    } else if (!route_find(binding->link, &query, &binding->route, &err)) {
        retry_or_fail(binding, &err, choose_route);
        return;
    }
    retry_stop(&binding->retry);
    binding->attempts++;
    follow_route(binding);
}

static void on_agent_ready(void *ctx, const json_t *welcome, const json_t *error)
{
    struct binding *binding = ctx;
    if (!welcome) {
        finish(binding, error);
        return;
    }
    picks_recall(binding->link->picks);
    choose_route(binding);
}

void binding_open(struct binding *binding)
{
    if (binding->state != UNBOUND)
        return;
    binding->state = BINDING;
    ask(binding, NULL, NULL, on_agent_ready);
}

bool binding_take_replay(struct binding *binding, json_t *update)
{
    if (binding->speech != SPEECH_REPLAY)
        return false;
    binding->has_replayed = binding->replay_is_active = true;
    if (json_member_is(update, "sessionUpdate", "agent_message_chunk"))
        str_assign(&binding->last_replayed, json_get_string(update, "messageId"));
    else if (json_member_is(update, "sessionUpdate", "user_message_chunk"))
        str_assign(&binding->last_replayed, NULL);
    if (binding->catch_up && !binding->caught.news)
        catch_up_take(binding->catch_up, update);
    return true;
}
