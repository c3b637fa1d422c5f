#include "acp/opening.h"

#include "acp/live.h"
#include "acp/params.h"
#include "base/log.h"
#include "session/history.h"

/* Zed drops updates until it has handled the answer, so commands are announced a second time. */
static const double second_announcement_seconds = 0.3;

static void opening_free(struct opening *opening)
{
    json_decref(opening->settings);
}

static bool read_opening(const struct call *call, enum opening_kind kind, struct opening *opening,
                         struct error *err)
{
    *opening = (struct opening){.call = call, .kind = kind, .settings = json_object()};
    if (!param_path(call->params, "cwd", REQUIRED, &opening->cwd, err) ||
        !param_directories(call->params, &opening->directories, err))
        return false;
    if (opening->directories || kind != OPENING_NEW)
        json_put(opening->settings, "directories",
                 opening->directories ? json_ref(opening->directories) : json_null());
    return call->server->backend->check_opening(opening, err);
}

static struct view *open_view(const struct opening *opening, struct session *session)
{
    struct server *server = opening->call->server;
    const bool is_stored = opening->kind == OPENING_LOAD || opening->kind == OPENING_RESUME;
    struct view *view =
        view_open(server, session,
                  is_stored ? json_get_string(opening->call->params, "sessionId") : session_id(session));
    server->backend->open(view, opening);
    return view;
}

/* Answering */

void opening_show_commands(struct view *view)
{
    encoder_send_update(&view->encoder, "available_commands_update",
                        json_pack("{s:o}", "availableCommands", view->server->backend->commands(view)));
}

static void show_commands_again(void *view)
{
    opening_show_commands(view);
}

/* What the editor must know beside the transcript. */
static void show_status(struct view *view)
{
    view_show_title(view);
    if (session_info(view->session)->message_count)
        view->server->backend->show_usage(view);
    runner_show_leftovers(view->runner);
}

void opening_answer(struct view *view, json_t *description)
{
    json_auto_t *id = view->opening.request_id, *result = description;
    const enum opening_kind kind = view->opening.kind;
    const bool speaks_v1 = view->server->client.version == 1;
    if (!id)
        return;
    view->opening.request_id = NULL;
    if (kind == OPENING_NEW || kind == OPENING_FORK)
        json_put(result, "sessionId", json_text(session_id(view->session)));
    if (!speaks_v1)
        json_put(result, "availableCommands", view->server->backend->commands(view));

    if (kind == OPENING_LOAD)
        show_status(view);
    if (kind == OPENING_LOAD || kind == OPENING_RESUME)
        live_show_state(view, true);
    if (kind == OPENING_LOAD && !speaks_v1)
        encoder_send_update(&view->encoder, "replay_complete", json_object());
    rpc_reply(view->server->rpc, id, json_incref(result));
    if (speaks_v1) {
        rpc_hurry(view->server->rpc); /* the commands take reading the folders of skills */
        opening_show_commands(view);
        delay_start(&view->opening.announcement, view->server->loop, second_announcement_seconds,
                    show_commands_again, view);
    }
    if (kind == OPENING_RESUME)
        show_status(view);
    else
        view_show_title(view);
}

void opening_refuse(struct view *view, const json_t *rpc_error)
{
    json_auto_t *id = view->opening.request_id;
    view->opening.request_id = NULL;
    if (id)
        rpc_reply_error(view->server->rpc, id, client_relayed_error(&view->server->client, rpc_error));
}

const json_t *opening_request(const struct view *view)
{
    return view->opening.request_id;
}

static bool await_backend(struct view *view, const json_t *request_id, enum opening_kind kind)
{
    view->opening.request_id = json_ref(request_id);
    view->opening.kind = kind;
    view->server->backend->describe(view);
    return true;
}

/* New sessions */

static bool on_new(const struct call *call, struct error *err)
{
    CLEANUP(opening_free) struct opening opening = {0};
    struct store *store =
        read_opening(call, OPENING_NEW, &opening, err) ? server_store(call->server, err) : NULL;
    struct session_info seed = {
        .cwd = (char *)opening.cwd, .agent = (char *)opening.agent, .settings = opening.settings};
    struct session *session = store ? session_create(store, &seed, err) : NULL;
    return session && await_backend(open_view(&opening, session), call->id, OPENING_NEW);
}

/* JetBrains names the last reply that a fork keeps. Returns the id of the first message that it leaves out,
 * or JSON null if there is none. */
static json_t *after_fork_point(const struct call *call, struct session *source, struct error *err)
{
    enum { MOST_RESULTS = 100 };
    const json_t *air = json_get(json_get(json_get(call->params, "_meta"), "jetbrains"), "air");
    struct page_query query = {.revision = CURRENT_REVISION,
                               .limit = MOST_RESULTS,
                               .from = PAGE_AFTER,
                               .anchor = json_get_string(json_get(air, "fork"), "messageId")};
    if (!query.anchor)
        return json_null();
    json_auto_t *page = store_read_page(session_store(source), session_id(source), &query, err);
    json_each(json_get(page, "messages"), i, message)
        if (!json_member_is(message, "role", "tool"))
            return json_ref(json_get(message, "id"));
    return page ? json_null() : NULL;
}

static bool on_fork(const struct call *call, struct error *err)
{
    CLEANUP(opening_free) struct opening opening = {0};
    const char *before = NULL;
    if (!read_opening(call, OPENING_FORK, &opening, err) ||
        !param_string(json_get(json_get(call->params, "_meta"), "stet"), "beforeMessageId", OPTIONAL, &before,
                      err))
        return false;
    if (json_get(call->params, "cursorId"))
        return fail(err, ERR_INVALID,
                    "stet gives out no cursors; fork at a message with `_meta.stet.beforeMessageId`.");
    AUTO_SESSION struct session *source = session_of_call(call, err);
    json_auto_t *left_out = source ? after_fork_point(call, source, err) : NULL;
    struct session *fork =
        left_out ? history_fork_with(source, opening.cwd, before ? before : json_string_value(left_out),
                                     opening.settings, err)
                 : NULL;
    return fork && await_backend(open_view(&opening, fork), call->id, OPENING_FORK);
}

/* Stored sessions */

/* Writes only what differs, so that opening a session again and again adds nothing to the store. */
static bool store_settings(struct session *session, const json_t *settings, struct error *err)
{
    bool differs = false;
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)settings, key, value) {
        const json_t *stored = json_get(session_info(session)->settings, key);
        differs |= !json_equal(value, stored ? stored : json_null());
    }
    if (!differs || session_change_settings(session, settings, err))
        return true;
    /* Editors start a new session when a load fails, so a store that cannot be written must not fail it. */
    log_warn("The session's settings were not stored. %s", err->text);
    return err->kind == ERR_STORAGE;
}

/* A session that is at work here stays as it is. An idle one starts over with the request's servers and
 * folders, unless the backend keeps it. */
static struct view *reopen(const struct call *call, enum opening_kind kind, struct error *err)
{
    CLEANUP(opening_free) struct opening opening = {0};
    AUTO_SESSION struct session *session =
        read_opening(call, kind, &opening, err) ? session_of_call(call, err) : NULL;
    if (!session || !store_settings(session, opening.settings, err))
        return NULL;
    struct view *view = view_find(call->server, session_id(session));
    /* Work goes on in the folder that it began in, so a move waits for the turn, and ends background work. */
    const bool moves = view && !view->is_hidden && !str_equal(runner_cwd(view->runner), opening.cwd);
    if (view &&
        (view_is_replaying(view) || opening_request(view) || (moves && runner_is_working(view->runner)))) {
        server_postpone(call, err);
        return NULL;
    }
    const bool has_same_name = view && json_member_is(call->params, "sessionId", view->id);
    if (view && !has_same_name && runner_is_working(view->runner)) {
        error_set(err, ERR_SESSION_BUSY, "This session is in a turn here as %.100s; wait for it to end.",
                  view->id);
        return NULL;
    }
    if (has_same_name && !moves &&
        (call->server->backend->keeps(view, &opening) || runner_is_working(view->runner)))
        return session_refresh(view->session, err) ? view : NULL;
    if (view)
        view_close(view);
    view = open_view(&opening, session);
    session = NULL;
    return view;
}

static void on_replayed(struct view *view, const json_t *request_id, const struct error *err)
{
    if (err)
        rpc_reply_error(view->server->rpc, request_id, client_error(&view->server->client, err));
    else
        await_backend(view, request_id, OPENING_LOAD);
}

static bool on_load(const struct call *call, struct error *err)
{
    struct view *view = reopen(call, OPENING_LOAD, err);
    if (!view)
        return false;
    json_auto_t *unsaved = call->server->backend->unsaved(view);
    json_each(unsaved, i, message)
        view_repeat_after_replay(view, message);
    view_replay(view, call->id, on_replayed);
    return true;
}

static bool on_resume(const struct call *call, struct error *err)
{
    const json_t *from = call->server->client.version > 1 ? json_get(call->params, "replayFrom") : NULL;
    if (from)
        return json_member_is(from, "type", "start")
                   ? on_load(call, err)
                   : fail(err, ERR_INVALID, "`replayFrom` must be {\"type\": \"start\"}.");
    struct view *view = reopen(call, OPENING_RESUME, err);
    return view && await_backend(view, call->id, OPENING_RESUME);
}

const struct method opening_methods[] = {
    {"session/new", on_new, V1_V2},
    {"session/load", on_load, V1},
    {"session/resume", on_resume, V1_V2},
    {"session/fork", on_fork, V1_V2},
    {0},
};
