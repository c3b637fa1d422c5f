#include "acp/view.h"

#include "acp/params.h"
#include "base/clock.h"
#include "base/log.h"
#include "store/natives.h"

/* About what a pipe holds, so that the editor parses one page while the next is read. */
enum { PAGE_BYTES = 64 * 1024 };

struct view_replay {
    struct view *view;
    struct encoder encoder;
    int64_t revision, count, position;
    size_t page_bytes;
    bool awaits_drain;
    struct retry retry;
    json_t *request_id;
    replayed_fn *done; /* NULL for a catch-up */
};

struct view *view_open(struct server *server, struct session *session, const char *id)
{
    struct view *view = xmalloc(sizeof *view);
    *view = (struct view){.server = server,
                          .session = session,
                          .id = xstrdup(id),
                          .shown_revision = session_info(session)->revision,

                          .unsaved_ids = json_object()};
    encoder_init(&view->encoder, server->rpc, &server->client, id);
    LIST_INSERT_HEAD(&server->views, view, link);
    return view;
}

struct view *view_find(const struct server *server, const char *id)
{
    struct view *view;
    LIST_FOREACH(view, &server->views, link)
        if (str_equal(view->id, id) || str_equal(session_id(view->session), id))
            break;
    return view;
}

struct view *view_of_call(const struct call *call, struct error *err)
{
    const char *id;
    if (!param_string(call->params, "sessionId", REQUIRED, &id, err))
        return NULL;
    struct view *view = view_find(call->server, id);
    if (view && !view->is_hidden)
        return view;
    error_set(err, ERR_NOT_FOUND, "The session %.100s is not open here; load it or start a new one.", id);
    error_set_name(err, id);
    return NULL;
}

/* An editor may remember the id that another agent gave a session before it was imported. */
static struct session *open_by_any_id(struct store *store, const char *id, struct error *err)
{
    struct session *session = session_open(store, id, err);
    struct error ignored;
    json_auto_t *natives =
        !session && err->kind == ERR_NOT_FOUND ? store_find_native(store, id, &ignored) : NULL;
    const char *owner = json_get_string(json_array_get(natives, 0), "sessionId");
    return owner ? session_open(store, owner, err) : session;
}

struct session *session_of_call(const struct call *call, struct error *err)
{
    const char *id;
    struct view *view = view_find(call->server, json_get_string(call->params, "sessionId"));
    if (view && call->server->backend->settle)
        call->server->backend->settle(view);
    struct store *store =
        param_string(call->params, "sessionId", REQUIRED, &id, err) ? server_store(call->server, err) : NULL;
    struct session *session = store ? open_by_any_id(store, id, err) : NULL;
    if (session && !session_settle(session, err)) {
        session_close(session);
        return NULL;
    }
    return session;
}

/* Pressure */

void view_check_pressure(struct view *view)
{
    if (view->runner)
        runner_set_paused(view->runner, view->replay || rpc_is_congested(view->server->rpc));
}

static void send_page(void *ctx);

void view_drained(struct view *view)
{
    struct view_replay *replay = view->replay;
    if (replay && replay->awaits_drain) {
        replay->awaits_drain = false;
        delay_start(&replay->retry.delay, view->server->loop, 0, send_page, replay);
    }
    view_check_pressure(view);
}

/* Replay */

/* A call without a result was interrupted, unless some process is still running it. */
static bool is_in_another_turn(struct view *view, const struct view_replay *replay)
{
    return session_is_locked(view->session) ? replay->done && !view->owes_catch_up
                                            : session_is_in_another_turn(view->session);
}

static void end_replay(struct view *view, const struct error *err)
{
    struct view_replay *replay = view->replay;
    if (!err && view->open_calls.count && !is_in_another_turn(view, replay))
        replay_close_calls(&replay->encoder, &view->open_calls);
    if (replay->encoder.shown_plan) {
        json_decref(view->encoder.shown_plan);
        view->encoder.shown_plan = json_ref(replay->encoder.shown_plan);
    }
    if (!replay->done && replay->encoder.last_said.length) {
        buf_clear(&view->encoder.last_said);
        buf_puts(&view->encoder.last_said, buf_text(&replay->encoder.last_said));
    }
    view->replay = NULL;
    view->encoder.is_holding = false; /* what `done` sends goes ahead of what was held */
    if (!err)
        view_show_title(view);
    if (replay->done)
        replay->done(view, replay->request_id, err);
    else if (err && err->kind != ERR_CANCELLED)
        log_warn("The editor was not shown what others added. %s", err->text);
    encoder_hold(&view->encoder, false);

    retry_stop(&replay->retry);
    encoder_free(&replay->encoder);
    json_decref(replay->request_id);
    free(replay);
    if (view->owes_catch_up)
        view_catch_up(view);
    view_check_pressure(view);
}

/* A reply that could not be saved in its own turn is recovered from its draft later, like another's message.
 */
static bool was_streamed(const struct view_replay *replay, struct span message)
{
    if (replay->done)
        return false;
    struct span id = span_member(message, "id");
    AUTO_FREE char *key = id.start ? xmemdup(id.start, id.length) : NULL;
    return key && (str_equal(key, buf_text(&replay->view->encoder.last_streamed)) ||
                   json_get(replay->view->unsaved_ids, key));
}

static bool send_message(void *ctx, int64_t position, struct span message)
{
    struct view_replay *replay = ctx;
    if (!was_streamed(replay, message))
        replay_message(&replay->encoder, &replay->view->open_calls, message);
    replay->position = position + 1;
    replay->page_bytes += message.length;
    return replay->page_bytes < PAGE_BYTES;
}

static void send_page(void *ctx)
{
    struct view_replay *replay = ctx;
    struct view *view = replay->view;
    struct error err;
    replay->page_bytes = 0;
    if (!store_scan(session_store(view->session), session_id(view->session), replay->revision,
                    replay->position, send_message, replay, &err)) {
        if (!retry_later(&replay->retry, view->server->loop, &err, send_page, replay))
            end_replay(view, &err);
    } else if (replay->page_bytes < PAGE_BYTES || replay->position == replay->count) {
        end_replay(view, NULL);
    } else {
        retry_stop(&replay->retry);
        replay->awaits_drain = true;
        /* A page of hidden messages wrote nothing, but must lead to a drain too. */
        rpc_output(view->server->rpc);
    }
}

static void start_replay(struct view *view, int64_t position, const json_t *request_id, replayed_fn *done)
{
    const struct session_info *info = session_info(view->session);
    struct view_replay *replay = xmalloc(sizeof *replay);
    *replay = (struct view_replay){.view = view,
                                   .revision = info->revision,
                                   .count = info->message_count,
                                   .position = position,
                                   .request_id = json_ref(request_id),
                                   .done = done};
    encoder_init(&replay->encoder, view->server->rpc, &view->server->client, view->id);
    replay->encoder.is_replay = true;
    view->replay = replay;
    view->shown_revision = info->revision;
    encoder_hold(&view->encoder, true);
    view_check_pressure(view);
    send_page(replay);
}

void view_replay(struct view *view, const json_t *request_id, replayed_fn *done)
{
    /* The editor starts afresh, without even the terminals of calls that are running. */
    replay_forget_calls(&view->open_calls);
    json_object_clear(view->unsaved_ids);
    json_object_clear(view->encoder.running);
    str_assign(&view->shown_title, NULL);
    start_replay(view, 0, request_id, done);
}

void view_repeat_after_replay(struct view *view, const json_t *message)
{
    AUTO_BUF struct buf text = {0};
    json_append(&text, message);
    encoder_hold(&view->encoder, true);
    replay_message(&view->encoder, &view->open_calls, span_of_buf(&text));
}

void view_cancel_replay(struct view *view, const json_t *request_id)
{
    struct error err;
    error_set(&err, ERR_CANCELLED, "The replay was cancelled.");
    if (view->replay &&
        (view->replay->request_id == request_id || json_equal(view->replay->request_id, request_id)))
        end_replay(view, &err);
}

bool view_is_replaying(const struct view *view)
{
    return view->replay != NULL;
}

/* Changes */

/* The plan follows the transcript, back as well as forth. */
static void show_plan(struct view *view)
{
    struct error err;
    json_auto_t *plan = store_read_plan(session_store(view->session), session_id(view->session), &err);
    json_auto_t *entries = json_is_null(plan) ? json_array() : json_ref(plan);
    bool is_news = view->encoder.shown_plan ? !json_equal(entries, view->encoder.shown_plan)
                                            : json_array_size(entries) > 0;
    if (entries && is_news)
        encoder_send_plan(&view->encoder, entries);
}

/* Tells the editor if messages that it was shown have been set aside, and finds where the new ones start. */
static bool announce_changes(struct view *view, int64_t *common)
{
    const struct session_info *info = session_info(view->session);
    struct divergence since;
    struct error err;
    if (view->is_hidden || info->revision == view->shown_revision ||
        !store_read_divergence(session_store(view->session), info->id, view->shown_revision, &since, &err))
        return false;
    *common = since.common;
    if (since.common < since.count) {
        replay_forget_calls(&view->open_calls);
        buf_clear(&view->encoder.last_streamed);
        json_object_clear(view->unsaved_ids);
        if (view->server->client.knows_stet)
            encoder_send_notification(
                &view->encoder, "_stet/session/changed",
                json_pack("{s:s,s:I}", "sessionId", view->id, "revision", (json_int_t)info->revision));
    }
    show_plan(view);
    return true;
}

void view_catch_up(struct view *view)
{
    int64_t common;
    view->owes_catch_up = view->replay != NULL;
    if (!view->replay && announce_changes(view, &common))
        start_replay(view, common, NULL, NULL);
}

void view_saved(struct view *view)
{
    if (!view->replay)
        replay_forget_calls(&view->open_calls); /* those that a load repeated are the turn's to finish */
    if (session_info(view->session)->revision == view->shown_revision + 1)
        view->shown_revision++;
    view_show_title(view);
}

void view_note_unsaved(struct view *view, const json_t *message)
{
    AUTO_FREE char *id = json_encode(json_get(message, "id"));
    json_put(view->unsaved_ids, id, json_true());
}

void view_changed_by_editor(struct view *view, int64_t before)
{
    int64_t common;
    if (view->shown_revision != before)
        view_catch_up(view);
    else if (announce_changes(view, &common))
        view->shown_revision = session_info(view->session)->revision;
    view_show_title(view);
}

void view_note_change(const struct server *server, const char *id, int64_t before)
{
    struct error ignored; /* the view catches up at its next turn */
    struct view *view = view_find(server, id);
    if (view && session_refresh(view->session, &ignored))
        view_changed_by_editor(view, before);
}

void view_note_title(struct view *view)
{
    str_assign(&view->shown_title, session_info(view->session)->title);
}

void view_show_title(struct view *view)
{
    const struct session_info *info = session_info(view->session);
    if (view->is_hidden || !info->title || str_equal(info->title, view->shown_title))
        return;
    view_note_title(view);
    encoder_send_update(&view->encoder, "session_info_update",
                        json_pack("{s:o,s:s}", "title", json_text(info->title), "updatedAt",
                                  clock_format(info->updated_at).text));
}

void view_close(struct view *view)
{
    view->owes_catch_up = false;
    if (view->replay)
        view_cancel_replay(view, view->replay->request_id);
    runner_free(view->runner);
    delay_stop(&view->opening.announcement);
    delay_stop(&view->live.closing);
    LIST_REMOVE(view, link);
    encoder_free(&view->encoder);
    session_close(view->session);
    replay_forget_calls(&view->open_calls);
    json_decref(view->unsaved_ids);
    free(view->shown_title);
    free(view->id);
    free(view);
}

void view_close_all(struct server *server)
{
    for (struct view *view = LIST_FIRST(&server->views), *next; view; view = next) {
        next = LIST_NEXT(view, link);
        view_close(view);
    }
}
