#include "wrap/native/binding.h"

#include "base/log.h"
#include "session/upkeep.h"
#include "wrap/native/catch_up.h"
#include "wrap/native/retired.h"
#include "wrap/native/route.h"
#include "wrap/picks.h"
#include "wrap/relay.h"

/* After this many routes for one prompt, a new session it is. */
enum { MOST_ATTEMPTS = 4 };

/* An agent too old to resume may go on with its replay after it has answered a load. This much silence ends
 * it. Gemini CLI 0.72 and pi-acp 0.0.34 finish first. */
static const double quiet_seconds = 0.15;
/* How long the agent has to open a session again, before another route is tried. */
static const double reopening_seconds = 60;
static const double closing_check_seconds = 0.01;

struct binding {
    struct link *link;
    bound_fn *done;
    enum binding_state state;
    char *id; /* NULL unless the agent has the session open */
    struct holding holding;
    int64_t stored_revision; /* of its row, as last read or written here */
    bool is_blank;
    enum { SPEECH_GREETING, SPEECH_REPLAY, SPEECH_CONVERSATION } speech; /* what the agent's messages are */

    /* Since the last prompt. */
    int attempts;
    json_t *refused; /* the ids that the agent would not reopen */
    bool has_fork_failed;

    /* While it is being opened. */
    struct route route;
    struct catch_up *catch_up;
    struct catch_up_result caught;
    bool has_replayed, replay_is_active;
    char *last_replayed; /* the id of the reply with which the replay ends so far */
    struct retry retry;
    struct delay timer;
};

static struct inner *inner_of(const struct binding *a)
{
    return a->link->wrap->inner;
}

static struct session *session_of(const struct binding *a)
{
    return a->link->view->session;
}

static void start_timer(struct binding *a, double seconds, delay_fn *fn)
{
    delay_start(&a->timer, a->link->wrap->server->loop, seconds, fn, a);
}

static void ask(struct binding *a, const char *method, json_t *params, rpc_answer_fn *answer)
{
    inner_send(a->link->wrap->inner,
               (struct inner_request){method, params, opening_request(a->link->view), answer, a});
}

static void finish(struct binding *a, const json_t *error)
{
    a->state = error ? UNBOUND : BOUND;
    if (error)
        a->attempts = 0;
    a->done(a->link, error);
}

/* A step has failed on the store. */
static void retry_or_fail(struct binding *a, const struct error *err, delay_fn *step)
{
    if (retry_later(&a->retry, a->link->wrap->server->loop, err, step, a))
        return;
    json_auto_t *error = rpc_error_from(err);
    finish(a, error);
}

/* Letting go */

static void retire(struct binding *a)
{
    if (a->id)
        retired_add(a->link->wrap, &a->holding);
    str_assign(&a->id, NULL);
}

static void take_id(struct binding *a, const char *id)
{
    retired_remove(a->link->wrap, id);
    str_assign(&a->id, id);
    str_assign(&a->holding.id, id);
}

static void stop_opening(struct binding *a)
{
    inner_forget(inner_of(a), a);
    picks_stop_repeating(a->link->picks);
    delay_stop(&a->timer);
    retry_stop(&a->retry);
    catch_up_free(a->catch_up);
    a->catch_up = NULL;
    a->caught = (struct catch_up_result){0};
}

void binding_lose_agent(struct binding *a)
{
    str_assign(&a->id, NULL);
    if (a->state == BOUND)
        a->state = UNBOUND;
}

static void on_picks_repeated(void *ctx, const json_t *error)
{
    finish(ctx, error);
}

static void repeat_picks(struct binding *a)
{
    picks_repeat(a->link->picks, a->id, on_picks_repeated, a);
}

/* The store's side of a session that has opened */

static bool commit(struct binding *a, const json_t *news, const struct holding *holding, struct error *err)
{
    CLEANUP(holding_row_free) struct native row = holding_row(a->link, holding);
    struct session_change change = {
        .cause = json_array_size(news) ? "catch-up" : NULL, .tail = news, .native = &row};
    json_auto_t *stored = session_commit(session_of(a), &change, err);
    if (stored)
        binding_note_stored(a, holding);
    return stored != NULL;
}

/* Whether another process has taken a turn in this very session of the agent's since it was opened here. */
static bool check_stale(const struct binding *a, bool *is_stale, struct error *err)
{
    CLEANUP(holding_free) struct holding stored = {0};
    if (!holding_read(a->link, a->holding.id, &stored, err))
        return false;
    *is_stale = stored.owner && stored.revision != a->stored_revision;
    return true;
}

bool binding_restate(const struct binding *a, struct holding *now, struct error *err)
{
    struct overlap overlap;
    *now = a->holding;
    if (!holding_overlap(a->link, &a->holding, &overlap, err))
        return false;
    now->revision = session_info(session_of(a))->revision;
    now->length = overlap.shared;
    now->has_more = overlap.has_more;
    now->awaits_reply = false;
    if (!now->has_more && now->length == session_info(session_of(a))->message_count)
        now->length = HOLDING_ALL;
    return true;
}

static bool store_news(struct binding *a, struct error *err)
{
    struct view *view = a->link->view;
    struct holding now;
    bool is_stale;
    if (!check_stale(a, &is_stale, err) || !binding_restate(a, &now, err))
        return false;
    if (!is_stale && !commit(a, a->caught.news, &now, err)) /* else that process has caught up */
        return false;
    if (opening_request(view) && view->opening.kind == OPENING_RESUME)
        view_saved(view); /* the editor has asked for no history */
    view_catch_up(view);
    return true;
}

static bool store_opening(struct binding *a, struct error *err)
{
    struct holding now;
    if (!json_array_size(a->caught.news))
        return a->route.kind != ROUTE_FORK || (session_refresh(session_of(a), err) &&
                                               binding_restate(a, &now, err) && commit(a, NULL, &now, err));
    if (!session_lock(session_of(a), err))
        return err->kind == ERR_SESSION_BUSY; /* the turns are that other process's, and it saves them */
    const bool is_stored = store_news(a, err);
    session_unlock(session_of(a));
    return is_stored;
}

static void choose_route(void *ctx);

static void settle(void *ctx)
{
    struct binding *a = ctx;
    struct error err;
    if (!store_opening(a, &err)) {
        if (retry_later(&a->retry, a->link->wrap->server->loop, &err, settle, a))
            return;
        log_error("Turns that only the agent has were not saved. %s", err.text);
    }
    stop_opening(a);
    upkeep_rest_soon(a->link->wrap->server->upkeep);
    if (a->id)
        repeat_picks(a);
    else
        choose_route(a); /* the agent has ended meanwhile */
}

/* Opening */

/* The route has come to nothing. `error` is the agent's, or NULL. */
static void try_another(struct binding *a, const json_t *error)
{
    struct error err;
    const bool is_forked = a->route.kind == ROUTE_FORK;
    if (is_forked && a->id) { /* so that it is not listed as a conversation of its own */
        a->holding.revision = HOLDING_UNKNOWN;
        commit(a, NULL, &a->holding, &err);
    }
    a->has_fork_failed |= is_forked;
    if (!is_forked)
        json_array_append_new(a->refused, json_text(a->holding.id));
    stop_opening(a);
    if (error)
        str_assign(&a->id, NULL);
    retire(a);
    if (!link_is_adopting(a->link)) {
        choose_route(a);
        return;
    }
    store_fail_no_session(&err, session_id(session_of(a)));
    json_auto_t *not_found = rpc_error_from(&err);
    finish(a, error ? error : not_found);
}

static void on_timeout(void *ctx)
{
    try_another(ctx, NULL);
}

static void ask_in_time(struct binding *a, const char *method, json_t *params, rpc_answer_fn *answer)
{
    ask(a, method, params, answer);
    start_timer(a, reopening_seconds, on_timeout);
}

static void on_new(void *ctx, const json_t *result, const json_t *error)
{
    struct binding *a = ctx;
    const char *id = json_get_string(result, "sessionId");
    if (!id) {
        struct error err;
        error_set(&err, ERR_AGENT, "The agent %.300s opened a session without an id.",
                  inner_name(inner_of(a)));
        json_auto_t *nameless = rpc_error_from(&err);
        finish(a, error ? error : nameless);
        return;
    }
    take_id(a, id);
    picks_note_description(a->link->picks, result);
    repeat_picks(a);
}

static void await_quiet(void *ctx);

/* The agent is not read while the editor is behind, which is no silence of its own. */
static void check_quiet(void *ctx)
{
    struct binding *a = ctx;
    a->replay_is_active |= a->id && rpc_has_input(inner_rpc(inner_of(a)));
    await_quiet(a);
}

static void await_quiet(void *ctx)
{
    struct binding *a = ctx;
    if (a->id && a->replay_is_active) {
        a->replay_is_active = false;
        start_timer(a, quiet_seconds, check_quiet);
        return;
    }
    /* With no replay it has found nothing under that id. With too much, it has ignored the fork point. */
    if (!a->id || !a->has_replayed ||
        (a->route.fork_point && !str_equal(a->last_replayed, a->route.fork_point))) {
        try_another(a, NULL);
        return;
    }
    a->caught = catch_up_finish(a->catch_up);
    if (a->route.fork_point)
        a->caught.news = NULL;
    a->holding.length = a->caught.length;
    settle(a);
}

static void on_reopened(struct binding *a, const json_t *result, const json_t *error, delay_fn *next)
{
    delay_stop(&a->timer);
    if (error) {
        try_another(a, error);
        return;
    }
    picks_note_description(a->link->picks, result);
    a->replay_is_active = !a->has_replayed || !inner_offers(inner_of(a), "resume");
    next(a);
}

static void on_loaded(void *ctx, const json_t *result, const json_t *error)
{
    on_reopened(ctx, result, error, await_quiet);
}

static void load(void *ctx)
{
    struct binding *a = ctx;
    struct error err;
    a->catch_up =
        holding_settle(a->link, &a->holding, &err)
            ? catch_up_new(session_of(a), a->holding.revision, a->holding.length, a->holding.id, &err)
            : NULL;
    a->has_replayed = false;
    str_assign(&a->last_replayed, NULL);
    if (a->catch_up)
        ask_in_time(a, "session/load", route_params(a->link, &a->route, a->holding.id), on_loaded);
    else if (!retry_later(&a->retry, a->link->wrap->server->loop, &err, load, a))
        try_another(a, NULL);
}

static void on_resumed(void *ctx, const json_t *result, const json_t *error)
{
    struct binding *a = ctx;
    if (error && a->id && inner_loads(inner_of(a))) {
        delay_stop(&a->timer);
        load(a);
    } else {
        on_reopened(a, result, error, settle);
    }
}

/* A resume is quicker, but only a load tells what the session holds. An agent that lists its sessions may
 * have gone on with this one in its terminal. */
static void reopen(struct binding *a)
{
    const struct inner *inner = inner_of(a);
    const bool needs_replay = inner_offers(inner, "list") || a->route.fork_point || link_is_adopting(a->link);
    a->speech = SPEECH_REPLAY;
    if (inner_loads(inner) && (needs_replay || !inner_offers(inner, "resume")))
        load(a);
    else if (inner_offers(inner, "resume"))
        ask_in_time(a, "session/resume", route_params(a->link, &a->route, a->id), on_resumed);
    else
        settle(a);
}

/* Claude's fork is not open until it is loaded. */
static void on_forked(void *ctx, const json_t *result, const json_t *error)
{
    struct binding *a = ctx;
    const char *id = json_get_string(result, "sessionId");
    delay_stop(&a->timer);
    if (!id || str_equal(id, a->route.from.id)) {
        try_another(a, error);
        return;
    }
    take_id(a, id);
    picks_note_description(a->link->picks, result);
    reopen(a);
}

static void follow_route(void *ctx)
{
    struct binding *a = ctx;
    const struct session_info *info = session_info(session_of(a));
    const enum retired_close closing = retired_close(a->link->wrap, a->route.from.id);
    if (closing == CLOSE_PENDING) {
        start_timer(a, closing_check_seconds, follow_route);
        return;
    }
    a->speech = SPEECH_GREETING;
    a->is_blank = a->route.kind == ROUTE_NEW;
    a->stored_revision = a->route.from.revision;
    if (a->route.kind != ROUTE_REOPEN) {
        holding_copy(&a->holding, &(struct holding){.owner = info->id,
                                                    .revision = a->route.revision,
                                                    .length = a->route.shared,
                                                    .was_handed_over = a->route.from.was_handed_over});
        if (a->is_blank)
            ask(a, "session/new", route_params(a->link, &a->route, NULL), on_new);
        else
            ask_in_time(a, "session/fork", route_fork_params(a->link, &a->route), on_forked);
        return;
    }
    /* An agent that can neither close nor load may still hold it as it was, whatever others have added. */
    const struct holding *as_left = retired_holding(a->link->wrap, a->route.from.id);
    const bool is_as_left = as_left && !inner_offers(inner_of(a), "close") && !inner_loads(inner_of(a));
    holding_copy(&a->holding, is_as_left ? as_left : &a->route.from);
    if (closing == CLOSE_OVERDUE) {
        try_another(a, NULL);
        return;
    }
    take_id(a, a->route.from.id);
    reopen(a);
}

static struct route_query query_of(const struct binding *a)
{
    const bool may_go_on = a->attempts < MOST_ATTEMPTS;
    return (struct route_query){.refused = a->refused,
                                .may_fork = may_go_on && !a->has_fork_failed,
                                .may_reopen = may_go_on,
                                .wants_latest = !a->attempts && opening_request(a->link->view)};
}

static void choose_route(void *ctx)
{
    struct binding *a = ctx;
    const struct route_query query = query_of(a);
    struct error err;
    if (link_is_adopting(a->link)) {
        char *id = session_info(session_of(a))->id;
        route_free(&a->route);
        a->route.kind = ROUTE_REOPEN;
        holding_copy(&a->route.from, &(struct holding){.id = id, .owner = id});
    } else if (!route_find(a->link, &query, &a->route, &err)) {
        retry_or_fail(a, &err, choose_route);
        return;
    }
    retry_stop(&a->retry);
    a->attempts++;
    follow_route(a);
}

static void on_agent_ready(void *ctx, const json_t *welcome, const json_t *error)
{
    struct binding *a = ctx;
    if (!welcome) {
        finish(a, error);
        return;
    }
    picks_recall(a->link->picks);
    choose_route(a);
}

void binding_open(struct binding *a)
{
    if (a->state != UNBOUND)
        return;
    a->state = BINDING;
    ask(a, NULL, NULL, on_agent_ready);
}

/* Fitting */

static bool find_route_from_here(const struct binding *a, struct route *route, struct error *err)
{
    struct route_query query = query_of(a);
    bool is_stale = false;
    if (a->state == BOUND && inner_reopens(inner_of(a)) && !check_stale(a, &is_stale, err))
        return false;
    query.current = a->state == BOUND && !is_stale ? &a->holding : NULL;
    query.wants_latest = false;
    return route_find(a->link, &query, route, err);
}

bool binding_fit(struct binding *a, struct error *err)
{
    CLEANUP(route_free) struct route route = {0};
    if (a->state == BOUND && !find_route_from_here(a, &route, err))
        return false;
    if (route.kind == ROUTE_KEEP) {
        a->holding.revision = route.revision;
        a->holding.length = route.shared;
        a->holding.awaits_reply = false;
        return true;
    }
    if (a->state == BOUND) {
        relay_let_go(a->link->wrap, a->link->view->id);
        retire(a);
        a->state = UNBOUND;
    }
    binding_open(a);
    return true;
}

bool binding_needs_handover(const struct binding *a)
{
    CLEANUP(route_free) struct route route = {0};
    struct error ignored; /* it is only for a warning */
    return inner_capabilities(inner_of(a)) && find_route_from_here(a, &route, &ignored) &&
           route.shared < session_info(session_of(a))->message_count &&
           (route.kind == ROUTE_NEW || (route.kind == ROUTE_KEEP && a->is_blank));
}

/* An open one */

struct binding *binding_new(struct link *link, bound_fn *done)
{
    struct binding *a = xmalloc(sizeof *a);
    *a = (struct binding){.link = link, .done = done, .refused = json_array()};
    return a;
}

void binding_free(struct binding *a)
{
    stop_opening(a);
    retire(a);
    holding_free(&a->holding);
    route_free(&a->route);
    json_decref(a->refused);
    free(a->last_replayed);
    free(a);
}

enum binding_state binding_state(const struct binding *a)
{
    return a->state;
}

const char *binding_id(const struct binding *a)
{
    return a->id;
}

json_t *binding_params(const struct binding *a, const json_t *params)
{
    json_t *copy = params ? json_shallow_copy(params) : json_object();
    json_put(copy, "sessionId", json_text(a->id));
    return copy;
}

void binding_cancel(const struct binding *a, const json_t *params)
{
    if (a->id)
        inner_send(a->link->wrap->inner,
                   (struct inner_request){.method = "session/cancel", .params = binding_params(a, params)});
}

const struct holding *binding_holding(const struct binding *a)
{
    return &a->holding;
}

void binding_note_stored(struct binding *a, const struct holding *holding)
{
    holding_copy(&a->holding, holding);
    if (a->holding.revision != HOLDING_UNKNOWN)
        a->holding.revision = session_info(session_of(a))->revision;
    a->stored_revision = a->holding.revision;
}

void binding_note_prompt(struct binding *a, bool was_told_all)
{
    a->is_blank &= !was_told_all;
    a->attempts = 0;
    a->has_fork_failed = false;
    json_array_clear(a->refused);
}

bool binding_is_blank(const struct binding *a)
{
    return a->is_blank;
}

void binding_listen(struct binding *a)
{
    a->speech = SPEECH_CONVERSATION;
}

bool binding_is_listening(const struct binding *a)
{
    return a->speech == SPEECH_CONVERSATION;
}

bool binding_is_replaying(const struct binding *a)
{
    return a->speech == SPEECH_REPLAY;
}

bool binding_take_replay(struct binding *a, json_t *update)
{
    if (a->speech != SPEECH_REPLAY)
        return false;
    a->has_replayed = a->replay_is_active = true;
    if (json_member_is(update, "sessionUpdate", "agent_message_chunk"))
        str_assign(&a->last_replayed, json_get_string(update, "messageId"));
    else if (json_member_is(update, "sessionUpdate", "user_message_chunk"))
        str_assign(&a->last_replayed, NULL);
    if (a->catch_up && !a->caught.news)
        catch_up_take(a->catch_up, update);
    return true;
}
