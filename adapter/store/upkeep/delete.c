/* The only code that removes history: hiding a session, and sweeping its rows. */
#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file_time.h"
#include "store/rows.h"
#include "store/upkeep/batches.h"

/* A batch is measured in work, at roughly a microsecond a unit, and not by the clock: the search indexes do
 * most of theirs only at the commit. */
enum {
    BATCH_WORK = 20000,
    ROW_WORK = 8,
    MESSAGE_WORK = 40, /* and one for each word */
    BLOB_WORK = 1000,
    MOST_ROWS = BATCH_WORK / ROW_WORK,
};

/* FTS5 writes out what it has gathered at each step back in the keys, and at other tables' deletes. */
static void delete_messages(struct txn *txn, int64_t *messages, size_t count)
{
    qsort(messages, count, sizeof *messages, row_compare_keys);
    const int64_t words_before = txn->store->index.words;
    for (size_t i = 0; i < count; i++)
        body_unindex(txn, messages[i]);
    for (size_t i = 0; i < count; i++)
        body_delete(txn, messages[i]);
    index_merge_note_sweep(txn, (int64_t)count, txn->store->index.words - words_before);
}

/* Removes the first entries of a session, and the messages that only they held. Returns the work left. */
static int64_t sweep_entries(struct txn *txn, int64_t session, int64_t work)
{
    AUTO_FREE int64_t *unheld = xmalloc(MOST_ROWS * sizeof *unheld);
    size_t count = 0;
    for (; work > 0 && count < MOST_ROWS; work -= ROW_WORK) {
        sqlite3_stmt *entry = txn_query(
            txn,
            "SELECT position, added_in, message FROM entries WHERE session = ? ORDER BY position, added_in",
            "i", session);
        if (!txn_row(txn, entry))
            break;
        const int64_t position = sqlite3_column_int64(entry, 0), added_in = sqlite3_column_int64(entry, 1),
                      message = sqlite3_column_int64(entry, 2);
        sqlite3_reset(entry);
        txn_run(txn, "DELETE FROM entries WHERE session = ? AND position = ? AND added_in = ?", "iii",
                session, position, added_in);
        const int64_t cost = txn_int(
            txn,
            "SELECT word_count + ?2 * (blob_count + (SELECT count(*) FROM file_changes WHERE message = ?1))"
            " FROM messages WHERE key = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE message = ?1)",
            "ii", message, (int64_t)BLOB_WORK);
        if (cost >= 0) {
            unheld[count++] = message;
            work -= MESSAGE_WORK + cost;
        }
    }
    delete_messages(txn, unheld, count);
    return work;
}

static int64_t next_deleted(struct txn *txn)
{
    return txn_int(txn, "SELECT key FROM sessions WHERE state AND state = 2", "");
}

void sweep_batch(struct txn *txn)
{
    int64_t session;
    for (int64_t work = BATCH_WORK; (session = next_deleted(txn)) >= 0 && work > 0; work -= ROW_WORK) {
        work = sweep_entries(txn, session, work);
        if (work <= 0)
            continue;
        txn_run(txn,
                "DELETE FROM revisions WHERE session = ?1 AND"
                " number < (SELECT min(number) FROM revisions WHERE session = ?1) + ?2",
                "ii", session, work);
        work -= sqlite3_changes64(txn->store->db);
        txn_run(
            txn,
            "DELETE FROM sessions WHERE key = ?1 AND NOT EXISTS (SELECT 1 FROM revisions WHERE session = ?1)"
            " AND NOT EXISTS (SELECT 1 FROM entries WHERE session = ?1)",
            "i", session);
    }
    if (session >= 0 && txn->store->on_leftovers)
        txn->store->on_leftovers(txn->store->leftovers_ctx);
}

void store_on_leftovers(struct store *store, void (*notify)(void *ctx), void *ctx)
{
    store->on_leftovers = notify;
    store->leftovers_ctx = ctx;
}

/* A session of an agent's that holds turns which were set aside, and from which a later one was forked. */
#define SUPERSEDED "'{\"superseded\":true}'"
static const char mark_superseded[] =
    "UPDATE natives AS n SET state = " SUPERSEDED " WHERE session = ?1"
    " AND (instr(state, '\"hasMore\":true') OR"
    " (SELECT min(kept) FROM revisions WHERE session = ?1 AND number > n.revision) <"
    " (SELECT message_count FROM revisions WHERE session = ?1 AND number = n.revision))"
    " AND (SELECT time > n.time AND instr(state, '\"handedOver\":false') FROM natives"
    " WHERE session = ?1 AND agent = n.agent AND revision NOT NULL ORDER BY time DESC)";
static const char keep_native_ids[] =
    "UPDATE OR REPLACE natives SET session = 0, revision = NULL, state = iif(state = " SUPERSEDED
    ", state, '{}')"
    " WHERE session = ?";

/* Gives up its id, which an import may bring back at once, and all that is quick to remove. */
static void hide(struct txn *txn, int64_t session)
{
    static const char *const deletions[] = {
        "DELETE FROM drafts WHERE session = ?",
        "DELETE FROM reactions WHERE session = ?",
        "DELETE FROM refusals WHERE session = ?",
        mark_superseded,
        keep_native_ids,
    };
    const int64_t pin = txn_int(txn, "SELECT pin FROM sessions WHERE key = ?", "i", session);
    for (size_t i = 0; i < COUNT_OF(deletions); i++)
        txn_run(txn, deletions[i], "i", session);
    txn_run(txn,
            "UPDATE sessions SET state = 2, id = ?, title = NULL, parent = NULL, pin = NULL, settings = '{}' "
            "WHERE key = ?",
            "si", id_random().text, session);
    blob_release(txn, pin);
}

bool store_delete_session(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    json_auto_t *family = txn_objects(
        &txn,
        txn_query(
            &txn,
            "WITH RECURSIVE family (key, id) AS (VALUES (?, ?) UNION SELECT s.key, s.id FROM family"
            " JOIN sessions s ON s.parent = family.id AND s.parent_kind = 'delegate') SELECT key FROM family",
            "is", row_session_key(&txn, id), id));
    json_each(family, i, session)
        hide(&txn, json_get_int(session, "key", -1));
    sweep_batch(&txn);
    return txn_end(&txn);
}

bool store_sweep_some(struct store *store, bool *has_more, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    *has_more = txn_int(&txn, "SELECT 1 FROM sessions WHERE state", "") > 0;
    if (!txn_end(&txn) || !*has_more)
        return !txn.failed;
    txn = txn_begin(store, TXN_DRAFT, err);
    if (!txn.failed && next_deleted(&txn) < 0 && staging_is_abandoned(store))
        txn_run(&txn, "UPDATE sessions SET state = 2 WHERE state AND state = 1", "");
    *has_more = next_deleted(&txn) >= 0;
    sweep_batch(&txn);
    return txn_end(&txn);
}

bool store_sweep(struct store *store, progress_fn *progress, struct error *err)
{
    int64_t total = 0;
    for (bool has_more = true; has_more; store_give_way(store)) {
        if (!store_sweep_some(store, &has_more, err) || !store_merge_index(store, MERGE_BETWEEN_BATCHES, err))
            return false;
        struct txn outside = {.store = store, .err = err};
        const int64_t left =
            txn_int(&outside,
                    "SELECT sum(message_count - (SELECT min(position) FROM entries WHERE session = key))"
                    " FROM sessions WHERE state AND state = 2",
                    "");
        total = left > total ? left : total;
        if (progress && left > 0)
            progress("Deleting", total - left, total);
    }
    return true;
}

/* Whoever finds the write lock taken touches its file. Over a network that may be seen late. */
bool store_lock_is_wanted(const struct store *store)
{
    struct stat lock;
    if (!store->uses_wal || fstat(store->write_lock, &lock) != 0)
        return true;
    /* HFS+ and ext3 keep only whole seconds, and FAT only every other one. */
    const struct timespec touched = FILE_MTIME(lock);
    const int64_t recent_milliseconds = touched.tv_nsec ? 300 : 2300;
    return clock_now() - (touched.tv_sec * 1000 + touched.tv_nsec / 1000000) < recent_milliseconds;
}

void store_give_way(struct store *store)
{
    /* An editor looks for the lock again after a tenth of the time that it has waited. */
    const double long_enough = 0.02, share_of_pause = 0.25, longest_pause = 0.06, rest_of_a_turn = 0.03;
    if (store->seconds_held < long_enough || !store_lock_is_wanted(store))
        return;
    struct error ignored;
    struct txn outside = {.store = store, .err = &ignored};
    const int64_t version = txn_int(&outside, "PRAGMA data_version", "");
    usleep((useconds_t)(fmin(store->seconds_held * share_of_pause, longest_pause) * 1e6));
    /* A turn saves several times in a row, and would wait for a batch before each. */
    if (txn_int(&outside, "PRAGMA data_version", "") != version)
        usleep((useconds_t)(rest_of_a_turn * 1e6));
    store->seconds_held = 0;
}
