#include "wrap/sessions.h"

#include <string.h>

#include "acp/params.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/log.h"
#include "message/message.h"
#include "wrap/native/binding.h"
#include "wrap/native/handover.h"
#include "wrap/relay.h"

enum { LONGEST_ID = 256 };

/* How long a list waits for the agent's part of it. */
static const double listing_seconds = 10;

static bool call_shared(const struct method *table, const struct call *call, struct error *err)
{
    while (!str_equal(table->name, call->method))
        table++;
    return table->handle(call, err);
}

/* Listing. A page holds one of stet's and one of the agent's, and its cursor holds both of theirs. */

static const char cursor_prefix[] = "w";

struct listing {
    struct wrap *wrap;
    json_t *id, *sessions;
    json_t *cursors; /* {stet?, agent?} for the next page */
    struct delay patience;
};

static json_t *read_cursors(const char *cursor)
{
    AUTO_BUF struct buf text = {0};
    if (!str_starts(cursor, cursor_prefix) || !base64_append_decoded(&text, cursor + 1, strlen(cursor + 1)))
        return NULL;
    json_auto_t *cursors = json_parse(text.data, text.length, NULL);
    return json_object_size(cursors) ? json_incref(cursors) : NULL;
}

static json_t *write_cursors(const json_t *cursors)
{
    AUTO_FREE char *encoded = json_encode(cursors);
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, cursor_prefix);
    base64_append(&text, encoded, strlen(encoded));
    return json_object_size(cursors) ? json_text_of(&text) : NULL;
}

/* Whether stet's own list speaks for it. One that was deleted or archived there stays out of sight. */
static bool is_known(const struct wrap *wrap, const char *agents_id)
{
    struct error ignored;
    for_each_link(link, wrap)
        if (str_equal(binding_id(link->binding), agents_id) && !link_is_adopting(link))
            return true;
    json_auto_t *rows = store_find_native(server_store(wrap->server, &ignored), agents_id, &ignored);
    return json_array_size(rows) > 0;
}

static int64_t time_of(const json_t *session)
{
    const char *text = json_get_string(session, "updatedAt");
    int64_t time;
    return text && clock_parse(text, &time) ? time : 0;
}

static void insert_by_time(json_t *sessions, json_t *session)
{
    const int64_t time = time_of(session);
    size_t at = json_array_size(sessions);
    while (at && time_of(json_array_get(sessions, at - 1)) < time)
        at--;
    json_array_insert(sessions, at, session);
}

static void on_listed(void *ctx, const json_t *result, const json_t *error)
{
    AUTO_FREE struct listing *listing = ctx;
    struct wrap *wrap = listing->wrap;
    if (error)
        log_warn("The agent's own sessions are not listed. %s", json_get_string(error, "message"));
    json_each(json_get(result, "sessions"), i, session) {
        const char *id = json_get_string(session, "sessionId");
        if (!id || !json_get_string(session, "cwd") || is_known(wrap, id))
            continue;
        insert_by_time(listing->sessions, session);
        json_put(wrap->titles, id,
                 json_text(json_get_string(session, "title") ? json_get_string(session, "title") : ""));
    }
    json_put(listing->cursors, "agent", json_text(json_get_string(result, "nextCursor")));
    rpc_reply(wrap->server->rpc, listing->id,
              json_pack("{s:o,s:o*}", "sessions", listing->sessions, "nextCursor",
                        write_cursors(listing->cursors)));
    delay_stop(&listing->patience);
    json_decref(listing->cursors);
    json_decref(listing->id);
}

static void stop_waiting(void *ctx)
{
    const struct listing *listing = ctx;
    inner_forget(listing->wrap->inner, listing);
    on_listed(ctx, NULL, NULL);
}

static json_t *with_cursor(const json_t *params, const json_t *cursor)
{
    json_t *copy = params ? json_shallow_copy(params) : json_object();
    json_object_del(copy, "cursor");
    json_put(copy, "cursor", json_ref(cursor));
    return copy;
}

bool wrap_sessions_list(const struct call *call, struct error *err)
{
    struct wrap *wrap = call->server->backend_state;
    json_auto_t *cursors = read_cursors(json_get_string(call->params, "cursor"));
    if (!cursors && (json_get(call->params, "cursor") || !inner_offers(wrap->inner, "list")))
        return call_shared(session_methods, call, err);
    json_auto_t *params = with_cursor(call->params, json_get(cursors, "stet"));
    AUTO_BUF struct buf text = {0};
    if (!session_methods_append_list(&text, call->server, params, err))
        return false;
    const bool has_own = !cursors || json_get(cursors, "stet");
    json_auto_t *own = has_own ? json_parse(text.data, text.length, NULL) : json_pack("{s:[]}", "sessions");

    struct listing *listing = xmalloc(sizeof *listing);
    *listing = (struct listing){wrap, json_ref(call->id), json_ref(json_get(own, "sessions")),
                                .cursors = json_pack("{s:O*}", "stet", json_get(own, "nextCursor"))};
    /* An agent that cannot archive would take "only" for all. */
    if ((cursors && !json_get(cursors, "agent")) ||
        (json_member_is(params, "archived", "only") && !inner_offers(wrap->inner, "archive"))) {
        on_listed(listing, NULL, NULL);
        return true;
    }
    delay_start(&listing->patience, call->server->loop, listing_seconds, stop_waiting, listing);
    inner_send(wrap->inner,
               (struct inner_request){call->method, with_cursor(params, json_get(cursors, "agent")), call->id,
                                      on_listed, listing});
    return true;
}

/* Sessions that only the agent has */

static bool is_stranger(const struct call *call)
{
    struct error err;
    AUTO_SESSION struct session *session = session_of_call(call, &err);
    return !session && err.kind == ERR_NOT_FOUND;
}

static bool adopt(const struct call *call, struct error *err)
{
    struct wrap *wrap = call->server->backend_state;
    const char *id = json_get_string(call->params, "sessionId"), *cwd;
    const char *agent = inner_name(wrap->inner), *title = json_get_string(wrap->titles, id);
    if (!param_path(call->params, "cwd", REQUIRED, &cwd, err))
        return false;
    json_auto_t *settings = json_pack("{s:{s:o,s:b}}", "inner", "agent", json_text(agent), "adopts", true);
    struct session_info seed = {.id = (char *)id,
                                .cwd = (char *)cwd,
                                .agent = (char *)agent,
                                .title = title && *title ? (char *)title : NULL,
                                .settings = settings};
    AUTO_SESSION struct session *session = session_create(server_store(call->server, err), &seed, err);
    return session != NULL;
}

/* The agent keeps its copy of a session that was deleted here, which must not come back by a stale id. */
static bool may_adopt(const struct call *call)
{
    const struct wrap *wrap = call->server->backend_state;
    const char *id = json_get_string(call->params, "sessionId");
    return id && *id && strlen(id) <= LONGEST_ID && inner_reopens(wrap->inner) && is_stranger(call) &&
           !is_known(wrap, id);
}

bool wrap_sessions_reopen(const struct call *call, struct error *err)
{
    return (!may_adopt(call) || adopt(call, err)) && call_shared(opening_methods, call, err);
}

bool wrap_sessions_change(const struct call *call, struct error *err)
{
    const struct wrap *wrap = call->server->backend_state;
    const bool forks = str_equal(call->method, "session/fork");
    const char *capability = forks                                          ? "fork"
                             : str_equal(call->method, "session/delete")    ? "delete"
                             : str_equal(call->method, "session/set_title") ? "title"
                                                                            : "archive";
    if (!inner_offers(wrap->inner, capability) ||
        !json_get(wrap->titles, json_get_string(call->params, "sessionId")) || !is_stranger(call))
        return call_shared(forks ? opening_methods : session_methods, call, err);
    relay_pass(call);
    return true;
}

/* Qwen Code's rewind. It counts the turns that its model has had. */

const char wrap_sessions_rewind_method[] = "rewindSession";

bool wrap_sessions_rewind(const struct call *call, struct error *err)
{
    const struct link *link = link_of(call->server->backend_state, call->params);
    struct holding now;
    if (!link)
        return relay_to_agent(call, err);
    if (!session_refresh(link->view->session, err) || !binding_restate(link->binding, &now, err))
        return false;
    if (now.length != HOLDING_ALL || now.was_handed_over)
        return fail(
            err, ERR_INVALID,
            "The agent's session does not have this conversation's turns as they stand. Use /rewind.");
    return relay_to_agent(call, err);
}

static bool collect_turn(void *positions, int64_t position, struct span text)
{
    json_auto_t *message =
        span_is(span_member(text, "role"), "\"user\"") ? json_parse(text.start, text.length, NULL) : NULL;
    if (handover_is_reset(text))
        json_array_clear(positions);
    if (message && message_is_prompt(message) &&
        !str_starts(json_get_string(json_array_get(json_get(message, "content"), 0), "text"), "/"))
        json_array_append_new(positions, json_integer(position));
    return true;
}

bool wrap_sessions_follow_rewind(struct link *link, const json_t *params, const json_t *result,
                                 struct error *err)
{
    struct session *session = link->view->session;
    const int64_t before = session_info(session)->revision;
    const int64_t index =
        json_get_int(result, "targetTurnIndex", json_get_int(params, "targetTurnIndex", -1));
    json_auto_t *positions = json_array();
    if (!store_scan(session_store(session), session_id(session), before, 0, collect_turn, positions, err))
        return false;
    const json_t *position = index < 0 ? NULL : json_array_get(positions, (size_t)index);
    if (!position)
        return true;
    struct holding holding = *binding_holding(link->binding);
    holding.length = HOLDING_ALL;
    CLEANUP(holding_row_free) struct native row = holding_row(link, &holding);
    struct session_change change = {
        .cause = "rewind", .truncates = true, .keep = json_integer_value(position), .native = &row};
    json_auto_t *stored = session_commit(session, &change, err);
    if (!stored)
        return false;
    binding_note_stored(link->binding, &holding);
    view_changed_by_editor(link->view, before);
    return true;
}
