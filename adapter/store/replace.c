/* store_replace_messages: the one transaction through which a transcript changes. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/digest.h"
#include "message/message.h"
#include "store/rows.h"
#include "store/titles.h"
#include "store/upkeep/batches.h"

/* The tail, ready to be written. An item that names a stored message has no `message`. */
struct tail {
    json_t *stored;
    struct encoded_message *items;
    size_t count;
};

struct save {
    struct txn txn;
    int64_t session, revision; /* the revision being made */
    int64_t kept, position;    /* of the first entry that it adds, and of the next */
    json_t *added;             /* the set of their ids */
};

static void tail_free(struct tail *tail)
{
    for (size_t i = 0; i < tail->count; i++)
        body_free(&tail->items[i]);
    free(tail->items);
    json_decref(tail->stored);
}

static json_t *stamp(const json_t *message, size_t index, int64_t time, struct error *err)
{
    json_auto_t *stamped = json_shallow_copy(message);
    if (!json_get(message, "id"))
        json_put(stamped, "id", json_string(id_ordered().text));
    if (!json_get(message, "createdAt"))
        json_put(stamped, "createdAt", json_string(clock_format(time).text));
    return message_normalize(stamped, index, err);
}

static bool tail_encode(struct tail *tail, const json_t *messages, int64_t time, struct error *err)
{
    *tail = (struct tail){.stored = json_array(), .count = json_array_size(messages)};
    tail->items = xzalloc(tail->count * sizeof *tail->items);
    json_each(messages, i, given) {
        json_t *message = json_is_string(given) ? json_incref(given) : stamp(given, i, time, err);
        if (!message)
            return false;
        json_array_append_new(tail->stored, message);
        if (json_is_object(message) && !body_encode(message, i, &tail->items[i], err))
            return false;
    }
    return true;
}

static const char *tail_id(const struct tail *tail, size_t index)
{
    const json_t *item = json_array_get(tail->stored, index);
    return json_is_string(item) ? json_string_value(item) : message_id(item);
}

static void refuse_message(struct save *save, size_t index, const char *field, const char *problem)
{
    if (!save->txn.failed)
        message_refuse(save->txn.err, index, field, problem);
    save->txn.failed = true;
}

/* For a summary, the first position that the model will see in full. Else -1. */
static int64_t context_start(struct save *save, int64_t message, size_t index)
{
    struct txn *txn = &save->txn;
    sqlite3_stmt *summary =
        txn_query(txn, "SELECT keep_from FROM messages WHERE key = ? AND role = 'summary'", "i", message);
    if (!txn_row(txn, summary))
        return -1;
    const char *keep_from = txn_text(txn, summary, 0);
    int64_t from = keep_from ? row_live_position(txn, save->session, keep_from) : save->position;
    if (from < 0)
        refuse_message(save, index, "keepFrom", "it must name an earlier message of the transcript");
    txn_run(txn, "UPDATE sessions SET compaction_failures = 0, cooldown_until = 0 WHERE key = ?", "i",
            save->session);
    return from;
}

/* Counts a message that the session has not held before, and returns its place in the audit view. Else -1. */
static int64_t count_if_new(struct save *save, int64_t message)
{
    struct txn *txn = &save->txn;
    if (txn_int(txn, "SELECT 1 FROM entries WHERE message = ? AND session = ?", "ii", message,
                save->session) > 0)
        return -1;
    int64_t sequence = txn_int(txn, "SELECT held_count FROM sessions WHERE key = ?", "i", save->session);
    txn_run(
        txn,
        "UPDATE sessions SET (held_count, input_tokens, output_tokens, cost) ="
        " (SELECT held_count + 1, sessions.input_tokens + m.input_tokens,"
        "  sessions.output_tokens + m.output_tokens, sessions.cost + m.cost FROM messages m WHERE m.key = ?)"
        " WHERE key = ?",
        "ii", message, save->session);
    return sequence;
}

/* The key of an item that is already stored, or -1. The stored message takes the place of a given one. */
static int64_t adopt_stored(struct txn *txn, const struct tail *tail, size_t index)
{
    int64_t message = txn_int(txn, "SELECT key FROM messages WHERE id = ?", "s", tail_id(tail, index));
    if (message >= 0 && tail->items[index].message)
        json_array_set_new(tail->stored, index, body_read_by_key(txn, message));
    return message;
}

/* Looks at the kept positions alone: a message that each save has put back has an entry for each. */
static bool stands_already(struct save *save, int64_t message, const char *id)
{
    return json_get(save->added, id) ||
           txn_int(&save->txn,
                   "SELECT 1 FROM entries INDEXED BY entries_by_message WHERE message = ? AND session = ?"
                   " AND position < ? AND removed_in IS NULL",
                   "iii", message, save->session, save->kept) > 0;
}

static void add_entry(struct save *save, const struct tail *tail, size_t index)
{
    struct txn *txn = &save->txn;
    int64_t message = adopt_stored(txn, tail, index);
    const char *id = tail_id(tail, index);
    if (message < 0 && tail->items[index].message) {
        body_insert(txn, &tail->items[index]);
        message = tail->items[index].key;
    } else if (message < 0) {
        refuse_message(save, index, "id", "no stored message has it");
    } else if (stands_already(save, message, id)) {
        refuse_message(save, index, "id", "an earlier message has the same one");
    }

    json_put(save->added, id, json_true());

    int64_t context_from = context_start(save, message, index);
    int64_t sequence = count_if_new(save, message);
    /* Not INSERT ... SELECT: that opens a savepoint, at which the search index writes out all that it holds.
     */
    txn_run(txn,
            "INSERT INTO entries VALUES (?1, ?2, ?3, NULL, ?6, ?4, (SELECT external_id FROM messages WHERE "
            "key = ?6),"
            " ?5, (SELECT has_plan FROM messages WHERE key = ?6))",
            "iiikki", save->session, save->position++, save->revision, sequence, context_from, message);
    txn_run(txn, "DELETE FROM drafts WHERE session = ? AND message_id = ?", "is", save->session, id);
}

static char *title_from(struct store *store, const struct session_info *session, const struct tail *tail)
{
    char *title = NULL;
    for (size_t i = 0; i < tail->count && !title; i++)
        if (message_is_prompt(tail->items[i].message))
            title = store_choose_title(store, session->id, session->cwd, tail->items[i].message);
    return title;
}

static void write_revision(struct save *save, const struct replacement *change, const struct tail *tail,
                           const struct session_info *before, int64_t time)
{
    struct txn *txn = &save->txn;
    /* What already stands in place stays, so that a save that changes nothing makes no revision. */
    size_t first = 0;
    while (first < tail->count && save->position < before->message_count &&
           row_live_position(txn, save->session, tail_id(tail, first)) == save->position) {
        adopt_stored(txn, tail, first++);
        save->position++;
    }
    const int64_t kept = save->kept = save->position;
    if (kept == before->message_count && first == tail->count)
        return;

    txn_run(txn,
            "UPDATE entries SET removed_in = ? WHERE session = ? AND position >= ? AND position < ? AND "
            "removed_in IS NULL",
            "iiii", save->revision, save->session, kept, before->message_count);
    for (size_t i = first; i < tail->count && !txn->failed; i++)
        add_entry(save, tail, i);
    for (size_t i = first; i < tail->count; i++)
        body_index(txn, &tail->items[i]);

    AUTO_FREE char *title = before->title ? NULL : title_from(txn->store, before, tail);
    txn_run(txn,
            "INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET message_count = excluded.message_count",
            "iisiii", save->session, save->revision, change->cause, time, kept, save->position);
    txn_run(txn,
            "UPDATE sessions SET revision = ?, message_count = ?, updated_at = ?, title = coalesce(title, ?) "
            "WHERE key = ?",
            "iiisi", save->revision, save->position, time, title, save->session);
}

static json_t *replace(struct store *store, struct session_info *info, const struct replacement *change,
                       bool continues, struct error *err)
{
    const int64_t time = change->time ? change->time : clock_now();
    CLEANUP(tail_free) struct tail tail = {0};
    if (!tail_encode(&tail, change->tail, time, err))
        return NULL;

    CLEANUP(session_info_free) struct session_info stored = {0};
    json_auto_t *added = json_object();
    struct save save = {.txn = txn_begin(store, TXN_SAVE, err), .position = change->keep, .added = added};
    row_read_session(&save.txn, info->id, &stored);
    if (!save.txn.failed && stored.revision != change->revision)
        save.txn.failed = !store_fail_conflict(err, stored.revision);
    if (change->keep < 0 || change->keep > stored.message_count)
        txn_fail(&save.txn, ERR_INVALID, "Cannot keep %" PRId64 " messages of %" PRId64 ".", change->keep,
                 stored.message_count);

    save.session = stored.key;
    save.revision = stored.revision + !continues;
    write_revision(&save, change, &tail, &stored, time);
    row_read_session(&save.txn, info->id, &stored);
    if (!txn_end(&save.txn))
        return NULL;

    session_info_move(info, &stored);
    return json_incref(tail.stored);
}

json_t *store_replace_messages(struct store *store, struct session_info *info,
                               const struct replacement *change, struct error *err)
{
    return replace(store, info, change, false, err);
}

json_t *store_continue_revision(struct store *store, struct session_info *staged,
                                const struct replacement *change, struct error *err)
{
    return replace(store, staged, change, true, err);
}

bool store_fail_conflict(struct error *err, int64_t current_revision)
{
    error_set(err, ERR_CONFLICT, "The session has moved on to revision %" PRId64 "; read it again and retry.",
              current_revision);
    err->number = current_revision;
    return false;
}
