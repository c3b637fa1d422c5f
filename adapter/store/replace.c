/* store_replace_messages: the one transaction through which a transcript changes. */
#include "store/replace.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/digest.h"
#include "message/message.h"
#include "store/titles.h"

struct save {
    struct txn *txn;
    struct encoded_change *change;
    struct session_info *session; /* whose revision and counters are those being made */
    int64_t kept, position;       /* of the first entry that it adds, and of the next */
    int64_t held_count;
    json_t *added; /* the set of the ids of those entries */
};

void replace_free(struct encoded_change *encoded)
{
    for (size_t i = 0; i < encoded->count; i++)
        body_free(&encoded->items[i]);
    free(encoded->items);
    json_decref(encoded->stored);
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

bool replace_encode(struct encoded_change *encoded, const struct replacement *change, bool is_bulk,
                    struct error *err)
{
    *encoded = (struct encoded_change){.keep = change->keep,
                                       .time = change->time ? change->time : clock_now(),
                                       .cause = change->cause,
                                       .stored = json_array(),
                                       .count = json_array_size(change->tail)};
    encoded->items = xzalloc(encoded->count * sizeof *encoded->items);
    json_each(change->tail, i, given) {
        json_t *message = json_is_string(given) ? json_incref(given) : stamp(given, i, encoded->time, err);
        if (!message)
            return false;
        json_array_append_new(encoded->stored, message);
        if (json_is_object(message) && !body_encode(message, i, is_bulk, &encoded->items[i], err))
            return false;
    }
    return true;
}

static const char *id_at(const struct encoded_change *change, size_t index)
{
    const json_t *item = json_array_get(change->stored, index);
    return json_is_string(item) ? json_string_value(item) : message_id(item);
}

static void refuse_message(struct save *save, size_t index, const char *field, const char *problem)
{
    if (!save->txn->failed)
        message_refuse(save->txn->err, index, field, problem);
    save->txn->failed = true;
}

/* What an entry and the counters take from a message's row. */
enum entry_column {
    IS_SUMMARY,
    KEEP_FROM,
    EXTERNAL_ID,
    HAS_PLAN,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    COST,
    WAS_HELD
};

static sqlite3_stmt *read_for_entry(struct save *save, int64_t message)
{
    sqlite3_stmt *row = txn_query(
        save->txn,
        "SELECT role = 'summary', keep_from, external_id, has_plan, input_tokens, output_tokens, cost,"
        " EXISTS (SELECT 1 FROM entries WHERE message = ?1 AND session = ?2) FROM messages WHERE key = ?1",
        "ii", message, save->session->key);
    if (!txn_row(save->txn, row))
        txn_check(save->txn, save->txn->failed ? SQLITE_OK : SQLITE_CORRUPT);
    return save->txn->failed ? NULL : row;
}

/* For a summary, the first position that the model will see in full. Else -1. */
static int64_t context_start(struct save *save, sqlite3_stmt *row, size_t index)
{
    if (!sqlite3_column_int(row, IS_SUMMARY))
        return -1;
    struct txn *txn = save->txn;
    const char *keep_from = txn_text(txn, row, KEEP_FROM);
    int64_t from = keep_from ? row_live_position(txn, save->session->key, keep_from) : save->position;
    if (from < 0)
        refuse_message(save, index, "keepFrom", "it must name an earlier message of the transcript");
    txn_run(txn, "UPDATE sessions SET compaction_failures = 0, cooldown_until = 0 WHERE key = ?", "i",
            save->session->key);
    return from;
}

/* Counts a message that the session has not held before, and returns its place in the audit view. Else -1. */
static int64_t count_if_new(struct save *save, sqlite3_stmt *row)
{
    if (sqlite3_column_int(row, WAS_HELD))
        return -1;
    struct session_info *session = save->session;
    if (__builtin_add_overflow(session->input_tokens, sqlite3_column_int64(row, INPUT_TOKENS),
                               &session->input_tokens) ||
        __builtin_add_overflow(session->output_tokens, sqlite3_column_int64(row, OUTPUT_TOKENS),
                               &session->output_tokens))
        txn_check(save->txn, SQLITE_CORRUPT);
    session->cost += sqlite3_column_double(row, COST);
    return save->held_count++;
}

/* The key of an item that is already stored, or -1. The stored message takes the place of a given one. */
static int64_t adopt_stored(struct save *save, size_t index)
{
    const struct encoded_change *change = save->change;
    int64_t message = txn_int(save->txn, "SELECT key FROM messages WHERE id = ?", "s", id_at(change, index));
    if (message >= 0 && change->items[index].message)
        json_array_set_new(change->stored, index, body_read_by_key(save->txn, message));
    return message;
}

/* Looks at the kept positions alone: a message that each save has put back has an entry for each. */
static bool stands_already(struct save *save, int64_t message, const char *id)
{
    return json_get(save->added, id) ||
           txn_int(save->txn,
                   "SELECT 1 FROM entries INDEXED BY entries_by_message WHERE message = ? AND session = ?"
                   " AND position < ? AND removed_in IS NULL",
                   "iii", message, save->session->key, save->kept) > 0;
}

static void add_entry(struct save *save, size_t index)
{
    struct txn *txn = save->txn;
    struct encoded_message *item = &save->change->items[index];
    int64_t message = adopt_stored(save, index);
    const char *id = id_at(save->change, index);
    if (message < 0 && item->message) {
        body_insert(txn, item);
        message = item->key;
    } else if (message < 0) {
        refuse_message(save, index, "id", "no stored message has it");
    } else if (stands_already(save, message, id)) {
        refuse_message(save, index, "id", "an earlier message has the same one");
    }
    sqlite3_stmt *row = read_for_entry(save, message);
    if (!row)
        return;
    json_put(save->added, id, json_true());

    const int64_t context_from = context_start(save, row, index), sequence = count_if_new(save, row);
    txn_run(txn, "INSERT INTO entries VALUES (?, ?, ?, NULL, ?, ?, ?, ?, ?)", "iiiikski", save->session->key,
            save->position++, save->session->revision, message, sequence, txn_text(txn, row, EXTERNAL_ID),
            context_from, (int64_t)sqlite3_column_int64(row, HAS_PLAN));
    sqlite3_reset(row);
    txn_run(txn, "DELETE FROM drafts WHERE session = ? AND message_id = ?", "is", save->session->key, id);
}

static char *title_from(const struct save *save)
{
    const struct encoded_message *items = save->change->items;
    char *title = NULL;
    for (size_t i = 0; i < save->change->count && !title; i++)
        if (message_is_prompt(items[i].message))
            title =
                store_choose_title(save->txn->store, save->session->id, save->session->cwd, items[i].message);
    return title;
}

static void write_revision(struct save *save)
{
    struct txn *txn = save->txn;
    const struct encoded_change *change = save->change;
    const struct session_info *session = save->session;
    /* What already stands in place stays, so that a save that changes nothing makes no revision. */
    size_t first = 0;
    while (first < change->count && save->position < session->message_count &&
           row_live_position(txn, session->key, id_at(change, first)) == save->position) {
        adopt_stored(save, first++);
        save->position++;
    }
    const int64_t kept = save->kept = save->position;
    if (kept == session->message_count && first == change->count)
        return;

    if (kept < session->message_count)
        txn_run(txn,
                "UPDATE entries SET removed_in = ? WHERE session = ? AND position >= ? AND position < ? AND "
                "removed_in IS NULL",
                "iiii", session->revision, session->key, kept, session->message_count);
    save->held_count = txn_int(txn, "SELECT held_count FROM sessions WHERE key = ?", "i", session->key);
    for (size_t i = first; i < change->count && !txn->failed; i++)
        add_entry(save, i);

    AUTO_FREE char *title = session->title ? NULL : title_from(save);
    txn_run(txn,
            "INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET message_count = excluded.message_count",
            "iisiii", session->key, session->revision, change->cause, change->time, kept, save->position);
    txn_run(txn,
            "UPDATE sessions SET revision = ?, message_count = ?, held_count = ?, input_tokens = ?,"
            " output_tokens = ?, cost = ?, updated_at = ?, title = coalesce(title, ?) WHERE key = ?",
            "iiiiifisi", session->revision, save->position, save->held_count, session->input_tokens,
            session->output_tokens, session->cost, change->time, title, session->key);
}

void replace_write(struct txn *txn, const char *id, int64_t revision, struct encoded_change *change,
                   bool continues, struct session_info *session)
{
    CLEANUP(session_info_free) struct session_info stored = {0};
    row_read_session(txn, id, &stored);
    if (!txn->failed && stored.revision != revision)
        txn->failed = !store_fail_conflict(txn->err, stored.revision);
    if (change->keep < 0 || change->keep > stored.message_count)
        txn_fail(txn, ERR_INVALID, "Cannot keep %" PRId64 " messages of %" PRId64 ".", change->keep,
                 stored.message_count);

    json_auto_t *added = json_object();
    stored.revision += !continues;
    write_revision(&(struct save){txn, change, &stored, .position = change->keep, .added = added});
    row_read_session(txn, id, &stored);
    if (!txn->failed)
        session_info_move(session, &stored);
}

void replace_index(struct txn *txn, const struct encoded_change *change)
{
    for (size_t i = 0; i < change->count; i++)
        body_index(txn, &change->items[i]);
}

json_t *store_replace_messages(struct store *store, struct session_info *info,
                               const struct replacement *change, struct error *err)
{
    CLEANUP(replace_free) struct encoded_change encoded = {0};
    if (!replace_encode(&encoded, change, false, err))
        return NULL;

    CLEANUP(session_info_free) struct session_info saved = {0};
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    replace_write(&txn, info->id, change->revision, &encoded, false, &saved);
    replace_index(&txn, &encoded);
    if (!txn_end(&txn))
        return NULL;

    session_info_move(info, &saved);
    return json_incref(encoded.stored);
}

bool store_fail_conflict(struct error *err, int64_t current_revision)
{
    error_set(err, ERR_CONFLICT, "The session has moved on to revision %" PRId64 "; read it again and retry.",
              current_revision);
    err->number = current_revision;
    return false;
}
