/* Saving the salvaged sessions again, through the one call that changes a transcript. */
#include "base/clock.h"
#include "base/digest.h"
#include "message/message.h"
#include "store/recover/salvage.h"

enum { LOOSE_MESSAGES_PER_SAVE = 500 };
#define LOST_AND_FOUND "Lost and found"

struct session_rebuild {
    struct salvage *salvage;
    struct txn *txn;
    struct session_info info;
    json_t *standing; /* the transcript: [{id, position}], with the positions that they had, gaps and all */
    json_t *is_standing; /* by id */
    json_t *tail;        /* of the revision being made */
    int64_t keep, time;
};

static void replay_free(struct session_rebuild *replay)
{
    session_info_free(&replay->info);
    json_decref(replay->standing);
    json_decref(replay->is_standing);
    json_decref(replay->tail);
}

static struct session_rebuild replay_start(struct salvage *salvage, const struct session_info *seed)
{
    struct txn *txn = &salvage->txn;
    txn->failed = txn->failed || !store_create_session(txn->store, seed, txn->err);
    return (struct session_rebuild){salvage,      txn, {.id = xstrdup(seed->id)}, json_array(), json_object(),
                                    json_array(), 0,   seed->created_at};
}

/* Messages */

static void attach_payloads(struct session_rebuild *replay, json_t *message, int64_t expected)
{
    struct txn *txn = replay->txn;
    json_t *content = json_get(message, "content");
    json_auto_t *unfilled = json_array();
    json_each(content, i, block) {
        const char *name;
        json_t *holder = body_payload_holder(block, &name);
        if (!json_member_is(holder, name, ""))
            continue;
        sqlite3_stmt *row = txn_query(txn,
                                      "SELECT data FROM named_attachments JOIN found_blobs USING (hash) "
                                      "WHERE message = ? AND block = ?",
                                      "si", message_id(message), (int64_t)i);
        if (txn_row(txn, row)) {
            struct span data = txn_bytes(txn, row, 0);
            json_put(holder, name, json_textn(data.start, data.length));
            expected--;
        } else {
            json_array_append_new(unfilled, json_integer((json_int_t)i));
        }
    }
    for (size_t i = 0; i < json_array_size(unfilled) && expected-- > 0; i++) {
        json_array_set_new(
            content, (size_t)json_integer_value(json_array_get(unfilled, i)),
            content_text_block(json_string("[An attachment was lost when the store was damaged.]")));
        replay->salvage->lost_attachments++;
    }
}

/* NULL if it is lost. */
static json_t *read_message(struct session_rebuild *replay, const char *id)
{
    struct txn *txn = replay->txn;
    int64_t stored = txn_int(txn, "SELECT key FROM messages WHERE id = ?", "s", id);
    if (stored >= 0)
        return body_read_by_key(txn, stored);
    sqlite3_stmt *row =
        txn_query(txn, "SELECT body, blob_count, packed, checksum FROM found_bodies WHERE id = ?", "s", id);
    if (!txn_row(txn, row))
        return NULL;
    AUTO_BUF struct buf scratch = {0};
    const struct span body = body_unpack(txn, txn_bytes(txn, row, 0), txn_bytes(txn, row, 2),
                                         sqlite3_column_int64(row, 3), &scratch);
    json_auto_t *message = json_parse(body.start, body.length, NULL);
    if (sqlite3_column_int64(row, 1))
        attach_payloads(replay, message, sqlite3_column_int64(row, 1));
    struct error ignored;
    return message_normalize(message, 0, &ignored);
}

/* A summary must keep from a message that stands before it. If its own is lost, the next will do. */
static void mend_summary(struct session_rebuild *replay, json_t *summary, int64_t context_from)
{
    const char *keep_from = json_get_string(summary, "keepFrom");
    if (!keep_from || json_get(replay->is_standing, keep_from))
        return;
    json_object_del(summary, "keepFrom");
    json_each(replay->standing, i, entry) {
        if (json_get_int(entry, "position", 0) >= context_from) {
            json_object_set(summary, "keepFrom", json_get(entry, "id"));
            break;
        }
    }
    /* A stored message never changes, and another session has it as it was. */
    if (txn_int(replay->txn, "SELECT 1 FROM messages WHERE id = ?", "s", message_id(summary)) > 0)
        json_put(summary, "id", json_string(id_ordered().text));
}

/* Revisions */

static void set_aside_from(struct session_rebuild *replay, int64_t position)
{
    for (json_t *last;
         (last = json_array_last(replay->standing)) && json_get_int(last, "position", 0) >= position;) {
        json_object_del(replay->is_standing, json_get_string(last, "id"));
        json_array_remove(replay->standing, json_array_size(replay->standing) - 1);
    }
    replay->keep = (int64_t)json_array_size(replay->standing);
}

static void add_message(struct session_rebuild *replay, const char *id, int64_t position,
                        int64_t context_from)
{
    json_t *message = id && !json_get(replay->is_standing, id) ? read_message(replay, id) : NULL;
    if (!message)
        return;
    mend_summary(replay, message, context_from);
    json_array_append_new(replay->tail, message);
    json_array_append_new(replay->standing, json_pack("{s:s,s:I}", "id", message_id(message), "position",
                                                      (json_int_t)position));
    json_put(replay->is_standing, message_id(message), json_true());
}

/* A `time` of 0 is unknown. */
static void save_revision(struct session_rebuild *replay, const char *cause, int64_t time)
{
    if (time)
        replay->time = time;
    else
        clock_parse(json_get_string(json_array_last(replay->tail), "createdAt"), &replay->time);
    struct replacement change = {replay->info.revision, replay->keep, replay->tail, cause, replay->time};
    struct txn *txn = replay->txn;
    json_auto_t *stored =
        txn->failed ? NULL : store_replace_messages(txn->store, &replay->info, &change, txn->err);
    txn->failed = !stored;
    json_array_clear(replay->tail);
    replay->keep = replay->info.message_count;
}

static void replay_revisions(struct session_rebuild *replay, const char *id)
{
    struct txn *txn = replay->txn;
    sqlite3_stmt *revision = txn_query(txn,
                                       "SELECT number, cause, time, kept, min(source) FROM named_revisions "
                                       "WHERE session = ? GROUP BY number ORDER BY number",
                                       "s", id);
    while (txn_row(txn, revision)) {
        set_aside_from(replay, sqlite3_column_int64(revision, 3));
        sqlite3_stmt *entry = txn_query(
            txn,
            "SELECT max(message), position, coalesce(max(context_from), position) FROM named_entries"
            " WHERE session = ? AND added_in = ? GROUP BY position ORDER BY position",
            "si", id, (int64_t)sqlite3_column_int64(revision, 0));
        while (txn_row(txn, entry))
            add_message(replay, txn_text(txn, entry, 0), sqlite3_column_int64(entry, 1),
                        sqlite3_column_int64(entry, 2));
        save_revision(replay, txn_text(txn, revision, 1), sqlite3_column_int64(revision, 2));
    }
}

/* Sessions */

static char *valid_copy(const char *text)
{
    json_auto_t *valid = json_text(text);
    return xstrdup(json_string_value(valid));
}

/* Returns how many messages it has held, or -1 if its row is gone. */
static int64_t read_seed(struct txn *txn, const char *id, struct session_info *seed)
{
    sqlite3_stmt *row = txn_query(
        txn,
        "SELECT n.id, iif(f.cwd GLOB '?*', f.cwd, coalesce(n.cwd, '/')), iif(agent GLOB '?*', agent, "
        "'stet'), title,"
        " parent, iif(parent_kind IN ('fork', 'delegate', 'import'), parent_kind, NULL), title_is_fixed, "
        "archived,"
        " coalesce(created_at, (SELECT min(time) FROM named_revisions WHERE session = n.id)), updated_at,"
        " settings, coalesce(held_count, -1)"
        " FROM named_sessions n LEFT JOIN found_sessions f USING (id) WHERE n.id = ? ORDER BY source",
        "s", id);
    if (!txn_row(txn, row))
        return -1;
    int column = 0;
    char **const texts[] = {&seed->id,    &seed->cwd,    &seed->agent,
                            &seed->title, &seed->parent, &seed->parent_kind};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = valid_copy(txn_text(txn, row, column++));
    seed->title_is_fixed = sqlite3_column_int(row, column++);
    seed->archived = sqlite3_column_int(row, column++);
    seed->created_at = sqlite3_column_int64(row, column++);
    seed->updated_at = sqlite3_column_int64(row, column++);
    struct span text = txn_bytes(txn, row, column++);
    json_auto_t *settings = json_parse(text.start, text.length, NULL);
    seed->settings = json_is_object(settings) ? json_incref(settings) : NULL;
    return sqlite3_column_int64(row, column);
}

static void note_harm(struct session_rebuild *replay, bool is_lost_and_found, int64_t held, int64_t missing)
{
    struct txn *txn = replay->txn;
    struct salvage *salvage = replay->salvage;
    if (is_lost_and_found)
        txn_run(txn,
                "UPDATE sessions SET title = '" LOST_AND_FOUND
                "' || coalesce(': ' || title, '') WHERE id = ?",
                "s", replay->info.id);
    row_read_session(txn, replay->info.id, &replay->info);
    json_array_append_new(salvage->harmed,
                          json_pack("{s:s*,s:s*,s:b,s:I,s:I}", "sessionId", replay->info.id, "title",
                                    replay->info.title, "lostAndFound", is_lost_and_found, "messages",
                                    (json_int_t)held, "missing", (json_int_t)missing));
}

void salvage_session(struct salvage *salvage, const char *id)
{
    struct txn *txn = &salvage->txn;
    CLEANUP(session_info_free) struct session_info seed = {0};
    int64_t counted = read_seed(txn, id, &seed);
    CLEANUP(replay_free) struct session_rebuild replay = replay_start(salvage, &seed);
    replay_revisions(&replay, id);
    txn_run(txn,
            "UPDATE sessions SET (updated_at, compaction_failures, cooldown_until) ="
            " (f.updated_at, f.compaction_failures, f.cooldown_until) FROM found_sessions f"
            " WHERE sessions.id = ?1 AND f.id = ?1 AND f.revision >= sessions.revision"
            " AND f.source = (SELECT min(source) FROM found_sessions WHERE id = ?1)",
            "s", id);

    int64_t held = txn_int(txn, "SELECT held_count FROM sessions WHERE id = ?", "s", id);
    int64_t named =
        txn_int(txn, "SELECT count(DISTINCT message) FROM named_entries WHERE session = ?", "s", id);
    int64_t missing = (counted > named ? counted : named) - held;
    if (counted < 0 || missing > 0)
        note_harm(&replay, counted<0, held, missing> 0 ? missing : 0);
}

void salvage_loose_messages(struct salvage *salvage)
{
    struct txn *txn = &salvage->txn;
    txn_script(txn, "CREATE TABLE scratch.loose AS SELECT id FROM found_bodies"
                    " WHERE source = 0 AND id NOT IN (SELECT id FROM messages) ORDER BY key");
    if (txn_int(txn, "SELECT count(*) FROM loose", "") <= 0)
        return;
    struct id id = id_random();
    CLEANUP(replay_free)
    struct session_rebuild replay =
        replay_start(salvage, &(struct session_info){.id = id.text, .cwd = "/", .agent = "stet"});
    sqlite3_stmt *row = txn_query(txn, "SELECT id FROM loose ORDER BY rowid", "");
    for (int64_t position = 0; txn_row(txn, row); position++) {
        add_message(&replay, txn_text(txn, row, 0), position, position);
        if (json_array_size(replay.tail) == LOOSE_MESSAGES_PER_SAVE)
            save_revision(&replay, "salvage", clock_now());
    }
    save_revision(&replay, "salvage", clock_now());
    txn_run(txn, "UPDATE sessions SET title = NULL WHERE id = ?", "s", id.text);
    note_harm(&replay, true, replay.info.message_count, 0);
}
