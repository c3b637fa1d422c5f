#include "wrap/native/route.h"

#include <string.h>

#include "message/message.h"
#include "wrap/native/handover.h"
#include "wrap/native/vendor.h"
#include "wrap/recorder.h"

void route_free(struct route *route)
{
    holding_free(&route->from);
    free(route->fork_point);
    *route = (struct route){0};
}

static void replace(struct route *route, struct route better)
{
    route_free(route);
    *route = better;
}

static bool can_fork(const struct link *link, const struct route_query *query)
{
    return query->may_fork && inner_offers(link->wrap->inner, "fork");
}

/* Whole sessions */

/* Codex refuses to open a session that another process has open, but forks it. */
static bool consider_whole(const struct link *link, const struct route_query *query, const char *id,
                           struct route *route, struct error *err)
{
    CLEANUP(holding_free) struct holding holding = {0};
    struct overlap overlap;
    if (!holding_read(link, id, &holding, err) || !holding_overlap(link, &holding, &overlap, err))
        return false;
    struct holding settled = holding;
    if (!holding_settle(link, &settled, err))
        return false;
    if (settled.revision == HOLDING_UNKNOWN)
        return true;
    const struct inner *inner = link->wrap->inner;
    const bool can_reopen = query->may_reopen && inner_reopens(inner) &&
                            !json_array_has(query->refused, id) &&
                            str_equal(holding.owner, session_id(link->view->session));
    const bool is_latest = query->wants_latest && can_reopen && inner_loads(inner);
    if (is_latest ||
        (!overlap.has_more && overlap.shared > route->shared && (can_reopen || can_fork(link, query)))) {
        replace(route, (struct route){can_reopen ? ROUTE_REOPEN : ROUTE_FORK, .from = holding,
                                      .shared = overlap.shared});
        holding = (struct holding){0};
    }
    return true;
}

static bool has_latest(const struct link *link, const struct route_query *query, const struct route *route)
{
    return query->wants_latest && route->kind == ROUTE_REOPEN && inner_loads(link->wrap->inner);
}

static bool consider_wholes(const struct link *link, const struct route_query *query, const char *owner,
                            struct route *route, struct error *err)
{
    const int64_t count = session_info(link->view->session)->message_count;
    json_auto_t *ids = holding_ids(link, owner, err);
    json_each(ids, i, id) {
        if (!consider_whole(link, query, json_string_value(id), route, err))
            return false;
        if (has_latest(link, query, route) || (count && route->shared == count))
            break;
    }
    return ids != NULL;
}

/* Fork points. Codex forks only between turns, so the last reply of a turn is the only kind. */

struct route_scan {
    int64_t after_reset; /* or 0 */
    json_t *last_reply;  /* the message just read, if it has an origin */
    json_t *ends; /* the agent's session -> [{messageId, length}] for each reply of its that ends a turn */
};

static void route_scan_free(struct route_scan *scan)
{
    json_decref(scan->last_reply);
    json_decref(scan->ends);
}

static void note_turn_end(struct route_scan *scan, int64_t length)
{
    const struct recorder_origin origin = recorder_origin_of(scan->last_reply);
    if (!origin.session_id || !origin.message_id)
        return;
    if (!json_get(scan->ends, origin.session_id))
        json_put(scan->ends, origin.session_id, json_array());
    json_array_append_new(
        json_get(scan->ends, origin.session_id),
        json_pack("{s:s,s:I}", "messageId", origin.message_id, "length", (json_int_t)length));
}

static bool scan_message(void *ctx, int64_t position, struct span message)
{
    struct route_scan *scan = ctx;
    const struct span meta = span_member(message, "_meta");
    if (span_is(span_member(message, "role"), "\"user\""))
        note_turn_end(scan, position);
    json_decref(scan->last_reply);
    scan->last_reply =
        meta.start ? json_pack("{s:o*}", "_meta", json_parse(meta.start, meta.length, NULL)) : NULL;
    if (handover_is_reset(message)) {
        scan->after_reset = position + 1;
        json_object_clear(scan->ends);
    }
    return true;
}

/* A reply's origin is not enough: a save may since have changed what stands before it. */
static bool consider_points(const struct link *link, const char *id, const json_t *ends, struct route *route,
                            struct error *err)
{
    CLEANUP(holding_free) struct holding holding = {0};
    struct overlap overlap;
    if (!holding_read(link, id, &holding, err) || !holding_overlap(link, &holding, &overlap, err))
        return false;
    const json_t *last = NULL;
    json_each(ends, i, end)
        if (json_get_int(end, "length", 0) <= overlap.shared)
            last = end;
    if (json_get_int(last, "length", 0) > route->shared) {
        replace(route, (struct route){ROUTE_FORK, .from = holding,
                                      .fork_point = xstrdup(json_get_string(last, "messageId")),
                                      .shared = json_get_int(last, "length", 0)});
        holding = (struct holding){0};
    }
    return true;
}

/* Reads what the route lacks: a reset there makes it useless, and a fork point there makes a better one. */
static bool consider_rest(const struct link *link, const struct route_query *query, struct route *route,
                          struct error *err)
{
    const struct session_info *info = session_info(link->view->session);
    const struct inner *inner = link->wrap->inner;
    CLEANUP(route_scan_free) struct route_scan scan = {.ends = json_object()};
    if (route->shared == info->message_count)
        return true;
    if (!store_scan(session_store(link->view->session), info->id, info->revision, route->shared, scan_message,
                    &scan, err))
        return false;
    note_turn_end(&scan, info->message_count);
    if (scan.after_reset)
        replace(route, (struct route){ROUTE_NEW, .shared = scan.after_reset});
    /* Only its replay tells whether the agent has heeded the point. */
    if (route->kind == ROUTE_KEEP || !can_fork(link, query) || !inner_loads(inner) ||
        vendor_of(inner_name(inner))->forks_only_whole)
        return true;
    const char *id;
    json_t *ends;
    json_object_foreach(scan.ends, id, ends)
        if (!consider_points(link, id, ends, route, err))
            return false;
    return true;
}

static bool find(const struct link *link, const struct route_query *query, struct route *route,
                 struct error *err)
{
    const struct session_info *info = session_info(link->view->session);
    struct overlap overlap = {.has_more = true};
    route_free(route);
    if (query->current && !holding_overlap(link, query->current, &overlap, err))
        return false;
    if (!overlap.has_more) {
        *route = (struct route){ROUTE_KEEP, .shared = overlap.shared};
        return consider_rest(link, query, route, err);
    }
    if (!consider_wholes(link, query, info->id, route, err))
        return false;
    if (has_latest(link, query, route))
        return true;
    const bool asks_parent = str_equal(info->parent_kind, "fork") && route->shared < info->message_count;
    return (!asks_parent || consider_wholes(link, query, info->parent, route, err)) &&
           consider_rest(link, query, route, err);
}

bool route_find(const struct link *link, const struct route_query *query, struct route *route,
                struct error *err)
{
    const bool is_found = find(link, query, route, err);
    route->revision = session_info(link->view->session)->revision;
    return is_found;
}

/* Following it */

static json_t *history_server(const struct link *link)
{
    const struct session *session = link->view->session;
    const char *program = link->wrap->server->program;
    AUTO_FREE char *absolute = strchr(program, '/') ? realpath(program, NULL) : NULL;
    return json_pack("{s:s,s:o,s:[s,o,s,s,s,s],s:[]}", "name", "stet-history", "command",
                     json_text(absolute ? absolute : program), "args", "--db",
                     json_text(store_path(session_store(session))), "mcp", "serve", "--session",
                     session_id(session), "env");
}

json_t *route_params(const struct link *link, const struct route *route, const char *id)
{
    json_t *params = json_shallow_copy(link->setup);
    json_put(params, "sessionId", json_text(id));
    if (route->from.was_handed_over || route->shared < session_info(link->view->session)->message_count) {
        json_t *servers = json_shallow_copy(json_get(params, "mcpServers"));
        json_array_append_new(servers, history_server(link));
        json_put(params, "mcpServers", servers);
    }
    return params;
}

/* Claude and Codex take a fork point in JetBrains' form, and ask for no capability of the client's for it. */
json_t *route_fork_params(const struct link *link, const struct route *route)
{
    json_t *params = route_params(link, route, route->from.id);
    if (!route->fork_point)
        return params;
    json_t *meta = json_pack("{s:{s:{s:{s:i,s:s}}}}", "jetbrains", "air", "fork", "version", 1, "messageId",
                             route->fork_point);
    json_auto_t *editors = json_deep_copy(json_get(params, "_meta"));
    json_object_update_recursive(meta, editors);
    json_put(params, "_meta", meta);
    return params;
}
