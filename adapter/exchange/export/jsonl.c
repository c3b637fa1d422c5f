/* Writing stet's own JSONL. Nothing in it depends on the store's keys or on the time of the export, so the
 * same history always gives the same bytes. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/digest.h"
#include "exchange/export/export.h"
#include "session/session.h"
#include "store/natives.h"

enum { BYTES_PER_WRITE = 256 * 1024 };

struct jsonl_writer {
    struct store *store;
    const struct export_output *output;
    struct error *err;
    struct buf line; /* and those before it that wait to be written */
    bool reader_left, met_damage;
    const char *session;
    int64_t last_revision, next_position;
    json_t *written;     /* a set: the ids of the session's messages so far, and the hashes of its blobs */
    json_t *message_ids; /* those of the messages, in order */
};

/* Never inside a transaction: while a slow reader kept one open, the store's log could only grow. */
static void flush_beyond(struct jsonl_writer *w, size_t least)
{
    if (w->line.length <= least)
        return;
    w->reader_left = w->reader_left || !w->output->write(w->output->ctx, w->line.data, w->line.length);
    buf_clear(&w->line);
}

/* Takes the reference. */
static void write_record(struct jsonl_writer *w, json_t *record)
{
    json_append(&w->line, record);
    json_decref(record);
    buf_putc(&w->line, '\n');
    flush_beyond(w, BYTES_PER_WRITE);
}

static bool is_first_mention(struct jsonl_writer *w, const char *name)
{
    bool is_first = !json_get(w->written, name);
    json_put(w->written, name, json_true());
    return is_first;
}

static json_t *time_text(int64_t time)
{
    return json_string(clock_format(time).text);
}

static bool says_no_more(const json_t *row, const json_t *named)
{
    return json_member_is(row, "nativeId", json_get_string(named, "nativeId")) &&
           json_member_is(row, "agent", json_get_string(named, "agent")) &&
           json_get_int(row, "revision", -1) == json_get_int(named, "revision", -1) &&
           !json_object_size(json_get(row, "state"));
}

/* Without those that the settings tell in full, so that a migration does not change the export. */
static json_t *read_natives(struct jsonl_writer *w, const struct session_info *info)
{
    json_auto_t *rows = store_read_natives(w->store, w->session, w->err);
    json_auto_t *in_settings = natives_in_settings(info);
    json_t *natives = rows ? json_array() : NULL;
    json_each(rows, i, row) {
        bool is_told = false;
        json_each(in_settings, j, named)
            is_told |= says_no_more(row, named);
        json_object_del(row, "sessionId");
        if (!is_told)
            json_array_insert(natives, 0, row);
    }
    return natives;
}

static bool write_row(struct jsonl_writer *w)
{
    CLEANUP(session_info_free) struct session_info info = {0};
    json_auto_t *pin = store_read_session(w->store, w->session, &info, w->err)
                           ? store_read_pin(w->store, w->session, w->err)
                           : NULL;
    json_auto_t *natives = pin ? read_natives(w, &info) : NULL;
    if (!natives)
        return false;
    json_t *row = json_pack("{s:s}", "type", "session");
    json_put(row, "id", json_text(info.id));
    json_put(row, "cwd", json_text(info.cwd));
    json_put(row, "agent", json_text(info.agent));
    json_put(row, "title", json_text(info.title));
    json_put(row, "titleIsFixed", json_boolean(info.title_is_fixed));
    json_put(row, "parent", json_text(info.parent));
    json_put(row, "parentKind", json_text(info.parent_kind));
    json_put(row, "archived", json_boolean(info.archived));
    json_put(row, "createdAt", time_text(info.created_at));
    json_put(row, "updatedAt", time_text(info.updated_at));
    json_put(row, "compactionFailures",
             info.compaction_failures ? json_integer(info.compaction_failures) : NULL);
    json_put(row, "compactionRetryAt", info.compaction_retry_at ? time_text(info.compaction_retry_at) : NULL);
    json_put(row, "settings", json_ref(info.settings));
    json_put(row, "pin", json_is_null(pin) ? NULL : json_ref(pin));
    /* Not records of their own, which release 1 would report as skipped. */
    json_put(row, "natives", json_array_size(natives) ? json_ref(natives) : NULL);
    write_record(w, row);
    return true;
}

static bool write_message(void *ctx, int64_t position, struct span message)
{
    struct jsonl_writer *w = ctx;
    AUTO_BUF struct buf id = {0};
    span_append_text(&id, span_member(message, "id"));
    buf_printf(&w->line, "{\"type\":\"message\",\"position\":%" PRId64 ",", position);
    if (is_first_mention(w, buf_text(&id))) {
        buf_puts(&w->line, "\"message\":");
        buf_add(&w->line, message.start, message.length);
        w->met_damage |=
            span_is(span_member(span_member(span_member(message, "_meta"), "stet"), "damaged"), "true");
        json_array_append_new(w->message_ids, json_text_of(&id));
    } else {
        buf_puts(&w->line, "\"messageId\":");
        json_append_string(&w->line, buf_text(&id), id.length);
    }
    buf_puts(&w->line, "}\n");
    w->next_position = position + 1;
    return w->line.length <= BYTES_PER_WRITE;
}

static bool write_messages(struct jsonl_writer *w, const json_t *revision)
{
    w->next_position = json_get_int(revision, "kept", 0);
    for (bool more = true; more && !w->reader_left; flush_beyond(w, BYTES_PER_WRITE)) {
        if (!store_scan(w->store, w->session, json_get_int(revision, "revision", 0), w->next_position,
                        write_message, w, w->err))
            return false;
        more = w->line.length > BYTES_PER_WRITE;
    }
    return true;
}

static bool write_revisions(struct jsonl_writer *w)
{
    json_auto_t *revisions =
        store_read_revisions(w->store, w->session, w->last_revision + 1, INT64_MAX, w->err);
    for (size_t i = json_array_size(revisions); i-- && !w->reader_left;) {
        json_t *revision = json_array_get(revisions, i), *record = json_pack("{s:s}", "type", "revision");
        json_object_update(record, revision);
        write_record(w, record);
        if (!write_messages(w, revision))
            return false;
    }
    return revisions != NULL;
}

/* A backup keeps its drafts as they are, so they are written as the revision that would commit them. */
static bool write_drafts(struct jsonl_writer *w)
{
    CLEANUP(session_info_free) struct session_info info = {0};
    json_auto_t *drafts =
        store_is_backup(w->store) ? store_read_drafts(w->store, w->session, w->err) : json_array();
    if (!json_array_size(drafts))
        return drafts != NULL;
    if (!store_read_session(w->store, w->session, &info, w->err))
        return false;
    write_record(w, json_pack("{s:s,s:I,s:s,s:o,s:I,s:I}", "type", "revision", "revision",
                              (json_int_t)info.revision + 1, "cause", "recover", "createdAt",
                              time_text(info.updated_at), "messageCount",
                              (json_int_t)info.message_count + (json_int_t)json_array_size(drafts), "kept",
                              (json_int_t)info.message_count));
    json_each(drafts, i, draft) {
        AUTO_FREE char *text = json_encode(draft);
        write_message(w, info.message_count + (int64_t)i, span_of_text(text));
    }
    return true;
}

static bool write_blob(struct jsonl_writer *w, const char *hash)
{
    AUTO_BUF struct buf bytes = {0};
    if (!hash || json_get(w->written, hash))
        return true;
    if (!store_read_blob(w->store, hash, &bytes, w->err)) {
        w->met_damage = true;
        return false;
    }
    json_put(w->written, hash, json_true());
    buf_printf(&w->line, "{\"type\":\"blob\",\"hash\":\"%s\",\"data\":\"", hash);
    base64_append(&w->line, buf_text(&bytes), bytes.length);
    buf_puts(&w->line, "\"}\n");
    return true;
}

static bool write_file_changes(struct jsonl_writer *w, const json_t *message_id)
{
    json_auto_t *changes = store_read_file_changes(w->store, json_string_value(message_id), w->err);
    json_each(changes, i, change) {
        if (!write_blob(w, json_get_string(change, "before")) ||
            !write_blob(w, json_get_string(change, "after")))
            continue;
        json_t *record = json_pack("{s:s,s:O}", "type", "file", "messageId", message_id);
        json_object_update(record, change);
        write_record(w, record);
    }
    return changes != NULL;
}

static bool write_annotations(struct jsonl_writer *w)
{
    json_each(w->message_ids, i, id)
        if (!write_file_changes(w, id))
            return false;
    json_auto_t *reactions = store_read_reactions(w->store, w->session, w->err);
    json_each(reactions, i, reaction)
        if (json_get(w->written, json_get_string(reaction, "messageId")))
            write_record(w, json_pack("{s:s,s:O,s:O,s:O,s:o}", "type", "reaction", "messageId",
                                      json_get(reaction, "messageId"), "author", json_get(reaction, "author"),
                                      "emoji", json_get(reaction, "emoji"), "createdAt",
                                      time_text(json_get_int(reaction, "time", 0))));
    json_auto_t *refusals = reactions ? store_list_refusals(w->store, w->session, w->err) : NULL;
    json_each(refusals, i, refusal) {
        if (!json_get(w->written, json_get_string(refusal, "messageId")))
            continue;
        json_t *record = json_pack("{s:s}", "type", "refusal");
        json_object_update(record, refusal);
        write_record(w, record);
    }
    return refusals != NULL;
}

static bool write_session(struct jsonl_writer *w, const char *id)
{
    json_auto_t *written = json_object();
    json_auto_t *message_ids = json_array();
    w->session = id;
    w->written = written;
    w->message_ids = message_ids;
    if (!write_row(w))
        return w->err->kind == ERR_NOT_FOUND; /* it has been deleted meanwhile */
    if (write_revisions(w) && write_drafts(w) && write_annotations(w))
        return true;
    return w->err->kind == ERR_NOT_FOUND &&
           fail(w->err, ERR_NOT_FOUND, "Session %.100s was deleted while it was written; export again.", id);
}

static bool settle_all(struct store *store, const char *id, struct error *err)
{
    json_auto_t *ids = store_read_family(store, id, err);
    json_each(ids, i, member) {
        AUTO_SESSION struct session *session = session_open(store, json_string_value(member), err);
        if (session ? !session_settle(session, err) : err->kind != ERR_NOT_FOUND)
            return false;
    }
    return ids != NULL;
}

/* {id: revision}, oldest first and all at one moment. A revision never changes, so it can be read later. */
static json_t *read_last_revisions(struct store *store, const char *id, struct error *err)
{
    if (!store_begin(store, STORE_READ, err))
        return NULL;
    json_auto_t *ids = store_read_family(store, id, err), *revisions = json_object();
    CLEANUP(session_info_free) struct session_info info = {0};
    bool ok = ids != NULL;
    for (size_t i = 0; ok && i < json_array_size(ids); i++) {
        ok = store_read_session(store, json_string_value(json_array_get(ids, i)), &info, err);
        if (ok)
            json_put(revisions, json_string_value(json_array_get(ids, i)), json_integer(info.revision));
    }
    return store_end(store, ok, err) ? json_incref(revisions) : NULL;
}

bool export_jsonl(struct store *store, const char *id, const struct export_output *output, struct error *err)
{
    json_auto_t *revisions =
        store_is_backup(store) || settle_all(store, id, err) ? read_last_revisions(store, id, err) : NULL;
    if (!revisions)
        return false;
    struct jsonl_writer w = {.store = store, .output = output, .err = err};
    write_record(&w, json_pack("{s:s,s:i}", "type", "stet", "version", EXPORT_VERSION));
    bool ok = true;
    const char *session;
    json_t *revision;
    json_object_foreach(revisions, session, revision) {
        w.last_revision = json_integer_value(revision);
        ok = ok && (w.reader_left || write_session(&w, session));
    }
    flush_beyond(&w, 0);
    buf_free(&w.line);
    return ok &&
           (!w.met_damage ||
            fail(err, ERR_STORAGE,
                 "The export lacks what is damaged in the store, and holds all the rest; run `stet check`."));
}
