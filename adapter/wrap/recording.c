/* From the recorder to the store. Output to the editor is held until the drafts behind it are written. */
#include <string.h>

#include "base/log.h"
#include "base/utf8.h"
#include "message/message.h"
#include "wrap/link.h"

enum { TITLE_BYTES = 500 };

/* What the agent says between turns is saved when it has been silent for this long. */
static const double late_silence_seconds = 0.25;

/* Holding */

static void set_holding(struct link *link, bool holding)
{
    struct wrap *wrap = link->wrap;
    if (link->is_holding == holding)
        return;
    link->is_holding = holding;
    if (!wrap->holds)
        wrap->held_from = rpc_output(wrap->server->rpc)->length;
    wrap->holds += holding ? 1 : -1;
    rpc_set_held(wrap->server->rpc, wrap->holds > 0);
}

/* Requests and answers stay, since someone waits on each. */
static void withdraw_held_updates(struct link *link)
{
    struct buf *out = rpc_output(link->wrap->server->rpc);
    AUTO_BUF struct buf kept = {0};
    for (size_t at = link->wrap->held_from; at < out->length;) {
        size_t length = strcspn(out->data + at, "\n") + 1;
        json_auto_t *message = json_parse(out->data + at, length, NULL);
        const json_t *params = json_get(message, "params");
        if (link_of(link->wrap, params) != link || !recorder_wants(json_get(params, "update")))
            buf_add(&kept, out->data + at, length);
        at += length;
    }
    buf_truncate(out, link->wrap->held_from);
    buf_add(out, kept.data, kept.length);
}

static void on_release(void *ctx, const struct error *err)
{
    struct link *link = ctx;
    if (err && link->is_holding) {
        withdraw_held_updates(link);
        link->wrap->streaming = NULL;
    }
    if (err && link->is_recording && !link->failure) {
        link->failure = rpc_error_from(err);
        if (turn_prompt_id(link))
            link_cancel(link);
    }
    set_holding(link, false);
}

static void on_piece(void *ctx, const char *message_id, enum draft_part part, struct span data)
{
    struct link *link = ctx;
    set_holding(link, true);
    draft_add(link->draft, message_id, part, data.start, data.length);
}

void recording_init(struct link *link)
{
    link->recorder = recorder_new(on_piece, link);
    link->draft = draft_new(link->wrap->server->loop, link->view->session, on_release, link);
}

/* What stands beside the messages */

static bool store_title(struct link *link, struct error *err)
{
    struct session *session = link->view->session;
    return !link->title ||
           store_set_title(session_store(session), session_id(session), link->title, false, err);
}

void recording_note_title(struct link *link, json_t *update)
{
    struct session *session = link->view->session;
    const json_t *title = json_get(update, "title");
    AUTO_BUF struct buf line = {0};
    struct error err;
    if (json_is_string(title))
        utf8_append_line(&line, json_string_value(title), json_string_length(title), TITLE_BYTES);
    if (!line.length || !session_refresh(session, &err))
        return;
    /* After a hand-over, the agent would name the session for the account that it was given. */
    if (session_info(session)->title_is_fixed || link->was_handed_over) {
        json_object_del(update, "title");
    } else if (!str_equal(line.data, session_info(session)->title)) {
        str_assign(&link->title, line.data);
        if (store_title(link, &err) && session_refresh(session, &err)) { /* else it goes with the next save */
            str_assign(&link->title, NULL);
            view_note_title(link->view);
        }
    }
}

static double dollars_in(const json_t *usage)
{
    const json_t *cost = json_get(usage, "cost");
    return json_member_is(cost, "currency", "USD") ? json_number_value(json_get(cost, "amount")) : 0;
}

void recording_recall_usage(struct link *link, const json_t *usage)
{
    int64_t used = json_get_int(usage, "used", -1), size = json_get_int(usage, "size", -1);
    if (used < 0 || size < 0)
        return;
    double dollars = json_get(usage, "cost") ? dollars_in(usage) : dollars_in(link->usage);
    json_decref(link->usage);
    link->usage =
        json_pack("{s:I,s:I,s:o*}", "used", (json_int_t)used, "size", (json_int_t)size, "cost",
                  dollars > 0 ? json_pack("{s:f,s:s}", "amount", dollars, "currency", "USD") : NULL);
}

void recording_note_usage(struct link *link, const json_t *update)
{
    /* The cost is a running total, which some agents begin again in each process. */
    double before = dollars_in(link->usage);
    recording_recall_usage(link, update);
    double now = dollars_in(link->usage);
    link->unsaved_cost += now >= before ? now - before : now;
}

/* The counts of a prompt's answer and the cost, or NULL if there are none that can be stored. */
static json_t *usage_to_store(const struct link *link, const json_t *counts)
{
    json_auto_t *usage = json_object();
    const char *key;
    json_t *count;
    json_object_foreach((json_t *)counts, key, count)
        if (json_is_integer(count) && !str_equal(key, "totalTokens"))
            json_put(usage, key, json_ref(count));
    if (link->unsaved_cost > 0)
        json_put(usage, "cost", json_real(link->unsaved_cost));
    struct error ignored;
    json_auto_t *trial = json_pack("{s:s,s:O}", "role", "assistant", "usage", usage);
    json_auto_t *valid = message_normalize(trial, 0, &ignored);
    return valid && json_object_size(usage) ? json_incref(usage) : NULL;
}

/* Saving */

/* The revision that the agent has seen is written only when a turn ends. Saving a prompt moves the session
 * past it, so after a crash in between the two differ, and the agent's session is not trusted. */
static bool store_memory(struct link *link, bool was_seen, struct error *err)
{
    struct session *session = link->view->session;
    const char *name = inner_name(link->wrap->inner);
    json_auto_t *changes = json_pack("{s:{s:o,s:O*}}", "inner", "agent", json_text(name), "choices",
                                     json_object_size(link->choices) ? link->choices : NULL);
    if (was_seen)
        json_object_update_new(json_get(changes, "inner"),
                               json_pack("{s:s*,s:I,s:b,s:O*}", "sessionId", link->agents_id, "revision",
                                         (json_int_t)session_info(session)->revision, "handedOver",
                                         link->was_handed_over, "usage", link->usage));
    return (str_equal(name, session_info(session)->agent) ||
            store_set_agent(session_store(session), session_id(session), name, err)) &&
           session_change_settings(session, changes, err);
}

static bool commit(struct link *link, const json_t *messages, bool was_seen, struct error *err)
{
    struct session *session = link->view->session;
    if (!session_refresh(session, err) || !store_begin(session_store(session), STORE_WRITE, err))
        return false;
    json_auto_t *stored = save_session(session, KEEP_ALL, messages, "reply", err);
    return store_end(session_store(session),
                     stored && store_title(link, err) && store_memory(link, was_seen, err), err);
}

bool recording_save(struct link *link, const char *stop_reason, const json_t *counts, bool was_seen,
                    struct error *err)
{
    json_auto_t *usage = usage_to_store(link, counts);
    json_auto_t *messages = recorder_messages(link->recorder, stop_reason, usage);
    if (!commit(link, messages, was_seen, err)) {
        if (err->kind != ERR_STORE_BUSY)
            recording_abandon(link);
        return false;
    }
    json_each(messages, i, message) {
        draft_forget(link->draft, message_id(message));
        if (json_get(message, "usage"))
            link->unsaved_cost = 0;
    }
    recorder_clear(link->recorder);
    if (was_seen)
        link->seen = session_info(link->view->session)->revision;
    str_assign(&link->title, NULL);
    view_saved(link->view);
    wrap_rest_soon(link->wrap);
    recording_end(link);
    return true;
}

/* Beginning and ending */

static void save_late_words(void *ctx)
{
    struct link *link = ctx;
    struct error err;
    if (recording_save_late(link, &err) ||
        retry_later(&link->late_save, link->wrap->server->loop, &err, save_late_words, link))
        return;
    log_error("What the agent said between turns was not saved. %s", err.text);
    recording_abandon(link);
}

bool recording_save_late(struct link *link, struct error *err)
{
    return !link->is_recording ||
           recording_save(link, NULL, NULL, link->seen == session_info(link->view->session)->revision, err);
}

bool recording_begin(struct link *link, struct error *err)
{
    link->is_recording = draft_flush(link->draft, err) && session_lock(link->view->session, err);
    if (link->is_recording)
        view_catch_up(link->view);
    return link->is_recording;
}

bool recording_is_ready(struct link *link)
{
    struct error err;
    if (turn_prompt_id(link))
        return true;
    /* A greeting is no part of the conversation, and would be stored again by each load. */
    if (!link->has_prompted || turn_has_lock(link))
        return link->has_prompted;
    if (!link->is_recording && !recording_begin(link, &err)) {
        log_warn("What the agent says between turns is not recorded. %s", err.text);
        return false;
    }
    delay_start(&link->late_save.delay, link->wrap->server->loop, late_silence_seconds, save_late_words,
                link);
    return true;
}

void recording_end(struct link *link)
{
    json_auto_t *unsaved = recorder_messages(link->recorder, NULL, NULL);
    json_each(unsaved, i, message)
        view_note_unsaved(link->view, message);
    link->wrap->streaming = NULL;
    retry_stop(&link->late_save);
    recorder_clear(link->recorder);
    set_holding(link, false);
    json_decref(link->failure);
    link->failure = NULL;
    if (link->is_recording)
        session_unlock(link->view->session);
    link->is_recording = false;
}

void recording_abandon(struct link *link)
{
    struct error err;
    if (!draft_flush(link->draft, &err) && link->is_holding)
        withdraw_held_updates(link);
    link->seen = SEEN_UNKNOWN;
    recording_end(link);
}
