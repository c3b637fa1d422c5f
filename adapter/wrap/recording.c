#include "wrap/recording.h"

#include <string.h>

#include "base/log.h"
#include "base/utf8.h"
#include "message/message.h"
#include "turn/engine.h"
#include "wrap/native/binding.h"
#include "wrap/picks.h"

enum { TITLE_BYTES = 500 };

/* What the agent says between turns is saved when it has been silent for this long. */
static const double late_silence_seconds = 0.25;

struct recording {
    struct link *link;
    struct recorder *recorder;
    bool is_late; /* it goes on between turns, with a lock of its own */
    bool is_holding;
    json_t *failure;
    char *title;   /* the agent's, until it is stored */
    json_t *usage; /* its last usage_update */
    double unsaved_cost;

    struct retry late_save;
};

/* Holding */

static void set_holding(struct recording *r, bool holding)
{
    struct wrap *wrap = r->link->wrap;
    if (r->is_holding == holding)
        return;
    r->is_holding = holding;
    if (!wrap->holds.count)
        wrap->holds.from = rpc_output(wrap->server->rpc)->length;
    wrap->holds.count += holding ? 1 : -1;
    rpc_set_held(wrap->server->rpc, wrap->holds.count > 0);
}

/* Requests and answers stay, since someone waits on each. */
static void withdraw_held_updates(struct link *link)
{
    struct buf *out = rpc_output(link->wrap->server->rpc);
    AUTO_BUF struct buf kept = {0};
    for (size_t at = link->wrap->holds.from; at < out->length;) {
        size_t length = strcspn(out->data + at, "\n") + 1;
        json_auto_t *message = json_parse(out->data + at, length, NULL);
        const json_t *params = json_get(message, "params");
        if (link_of(link->wrap, params) != link || !recorder_wants(json_get(params, "update")))
            buf_add(&kept, out->data + at, length);
        at += length;
    }
    buf_truncate(out, link->wrap->holds.from);
    buf_add(out, kept.data, kept.length);
}

void recording_show(struct recording *r, const struct error *err)
{
    const bool is_running = link_is_running(r->link);
    if (err && r->is_holding) {
        withdraw_held_updates(r->link);
        r->link->wrap->streaming = NULL;
    }
    if (err && (is_running || r->is_late) && !r->failure) {
        r->failure = rpc_error_from(err);
        if (is_running)
            binding_cancel(r->link->binding, NULL);
    }
    set_holding(r, false);
}

static void on_piece(void *ctx, const char *message_id, enum draft_part part, struct span data)
{
    struct recording *r = ctx;
    set_holding(r, true);
    draft_add(runner_draft(r->link->view->runner), message_id, part, data.start, data.length);
}

struct recording *recording_new(struct link *link)
{
    struct recording *r = xmalloc(sizeof *r);
    *r = (struct recording){.link = link, .recorder = recorder_new(on_piece, r)};
    return r;
}

void recording_free(struct recording *r)
{
    set_holding(r, false);
    recorder_free(r->recorder);
    json_decref(r->failure);
    json_decref(r->usage);
    free(r->title);
    free(r);
}

struct recorder *recording_recorder(const struct recording *r)
{
    return r->recorder;
}

const json_t *recording_failure(const struct recording *r)
{
    return r->failure;
}

/* What stands beside the messages */

void recording_note_title(struct recording *r, json_t *update)
{
    struct link *link = r->link;
    struct session *session = link->view->session;
    const json_t *title = json_get(update, "title");
    AUTO_BUF struct buf line = {0};
    struct error err;
    if (json_is_string(title))
        utf8_append_line(&line, json_string_value(title), json_string_length(title), TITLE_BYTES);
    if (!line.length || !session_refresh(session, &err))
        return;
    /* After a hand-over, the agent would name the session for the text that it was given. */
    if (session_info(session)->title_is_fixed || binding_holding(link->binding)->was_handed_over) {
        json_object_del(update, "title");
    } else if (!str_equal(line.data, session_info(session)->title)) {
        str_assign(&r->title, line.data);
        json_auto_t *stored = session_commit(session, &(struct session_change){.title = r->title}, &err);
        if (stored) { /* else it goes with the next save */
            str_assign(&r->title, NULL);
            view_note_title(link->view);
        }
    }
}

static double dollars_in(const json_t *usage)
{
    const json_t *cost = json_get(usage, "cost");
    return json_member_is(cost, "currency", "USD") ? json_number_value(json_get(cost, "amount")) : 0;
}

static void take_usage(struct recording *r, const json_t *usage)
{
    int64_t used = json_get_int(usage, "used", -1), size = json_get_int(usage, "size", -1);
    if (used < 0 || size < 0)
        return;
    double dollars = json_get(usage, "cost") ? dollars_in(usage) : dollars_in(r->usage);
    json_decref(r->usage);
    r->usage = json_pack("{s:I,s:I,s:o*}", "used", (json_int_t)used, "size", (json_int_t)size, "cost",
                         dollars > 0 ? json_pack("{s:f,s:s}", "amount", dollars, "currency", "USD") : NULL);
}

void recording_note_usage(struct recording *r, const json_t *update)
{
    /* The cost is a running total, which Claude's adapter begins again in each process. */
    double before = dollars_in(r->usage);
    take_usage(r, update);
    double now = dollars_in(r->usage);
    r->unsaved_cost += now >= before ? now - before : now;
}

/* The counts of a prompt's answer and the cost, or NULL if there are none that can be stored. */
static json_t *usage_to_store(const struct recording *r, const json_t *counts)
{
    json_auto_t *usage = json_object();
    const char *key;
    json_t *count;
    json_object_foreach((json_t *)counts, key, count)
        if (json_is_integer(count) && !str_equal(key, "totalTokens"))
            json_put(usage, key, json_ref(count));
    if (r->unsaved_cost > 0)
        json_put(usage, "cost", json_real(r->unsaved_cost));
    struct error ignored;
    json_auto_t *trial = json_pack("{s:s,s:O}", "role", "assistant", "usage", usage);
    json_auto_t *valid = message_normalize(trial, 0, &ignored);
    return valid && json_object_size(usage) ? json_incref(usage) : NULL;
}

void recording_restart(struct recording *r, const json_t *usage)
{
    recorder_forget_call_ids(r->recorder);
    json_decref(r->usage);
    r->usage = NULL;
    take_usage(r, usage);
}

void recording_show_usage(const struct recording *r)
{
    if (r->usage)
        encoder_send_update(&r->link->view->encoder, "usage_update", json_ref(r->usage));
}

/* Saving */

static void stop_recording(struct recording *r)
{
    r->link->wrap->streaming = NULL;
    retry_stop(&r->late_save);
    recorder_clear(r->recorder);
    set_holding(r, false);
    json_decref(r->failure);
    r->failure = NULL;
    if (r->is_late)
        session_unlock(r->link->view->session);
    r->is_late = false;
}

bool recording_save(struct recording *r, const char *stop_reason, const json_t *counts,
                    struct holding holding, struct error *err)
{
    struct link *link = r->link;
    json_auto_t *usage = usage_to_store(r, counts);
    json_auto_t *messages = recorder_messages(r->recorder, stop_reason, usage);
    holding.usage = r->usage;
    CLEANUP(holding_row_free) struct native row = holding_row(link, &holding);
    json_auto_t *settings = picks_settings(link->picks);
    struct session_change change = {.cause = "reply",
                                    .tail = messages,
                                    .title = r->title,
                                    .agent = inner_name(link->wrap->inner),
                                    .settings = settings,
                                    .native = &row};
    json_auto_t *stored = runner_commit(link->view->runner, &change, err);
    if (!stored)
        return false;
    json_each(messages, i, message)
        if (json_get(message, "usage"))
            r->unsaved_cost = 0;
    binding_note_stored(link->binding, &holding);
    str_assign(&r->title, NULL);
    stop_recording(r);
    return true;
}

void recording_abandon(struct recording *r)
{
    struct link *link = r->link;
    struct error err;
    if (!draft_flush(runner_draft(link->view->runner), &err) && r->is_holding)
        withdraw_held_updates(link);

    json_auto_t *unsaved = recorder_messages(r->recorder, NULL, NULL);
    json_each(unsaved, i, message)
        view_note_unsaved(link->view, message);
    stop_recording(r);
}

/* Between turns */

bool recording_is_late(const struct recording *r)
{
    return r->is_late;
}

bool recording_save_late(struct recording *r, struct error *err)
{
    struct holding holding;
    if (!r->is_late ||
        (binding_restate(r->link->binding, &holding, err) && recording_save(r, NULL, NULL, holding, err)))
        return true;
    if (err->kind != ERR_STORE_BUSY)
        recording_abandon(r);
    return false;
}

static void save_late_words(void *ctx)
{
    struct recording *r = ctx;
    struct error err;
    if (recording_save_late(r, &err) ||
        retry_later(&r->late_save, r->link->wrap->server->loop, &err, save_late_words, r))
        return;
    log_error("What the agent said between turns was not saved. %s", err.text);
    recording_abandon(r);
}

bool recording_is_ready(struct recording *r)
{
    struct link *link = r->link;
    struct error err;
    if (link_is_running(link))
        return true;
    /* A greeting is no part of the conversation, and would be stored again by each load. */
    if (!binding_is_listening(link->binding))
        return false;
    if (!r->is_late && !(r->is_late = runner_lock(link->view->runner, &err))) {
        log_warn("What the agent says between turns is not recorded. %s", err.text);
        return false;
    }
    delay_start(&r->late_save.delay, link->wrap->server->loop, late_silence_seconds, save_late_words, r);
    return true;
}
