/* Building a transcript out of sight. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "store/rows.h"
#include "store/upkeep/batches.h"

/* Whoever has a staged session holds a shared flock of this file, which dies with the process. It is taken
 * and tested only under the write lock, so nobody waits for it. */
static int open_staging_lock(const struct store *store)
{
    struct error ignored;
    AUTO_FREE char *path = xasprintf("%s-turns/staging", store->path);
    return file_make_parents(path, 0700, &ignored) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
}

bool staging_is_abandoned(const struct store *store)
{
    CLEANUP(fd_close) int lock = open_staging_lock(store);
    return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 && flock(lock, LOCK_UN) == 0;
}

static void create_staged(struct txn *txn, const char *source, struct id *staged)
{
    struct store *store = txn->store;
    if (!store->staged) {
        store->staged = json_object();
        store->staging_lock = open_staging_lock(store);
        flock(store->staging_lock, LOCK_SH); /* without it, the worst is a sweep that makes this work fail */
    }
    *staged = id_random();
    json_put(store->staged, staged->text, source ? json_text(source) : json_null());
    txn_run(txn,
            "INSERT INTO sessions (id, cwd, folder, agent, created_at, updated_at, state) VALUES (?, '', '', "
            "'', 0, 0, 1)",
            "s", staged->text);
}

bool store_stage(struct store *store, struct id *staged, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_DRAFT, err);
    create_staged(&txn, NULL, staged);
    return txn_end(&txn);
}

void staging_release(struct store *store)
{
    if (!store->staged)
        return;
    flock(store->staging_lock, LOCK_UN);
    fd_close(&store->staging_lock);
    json_decref(store->staged);
    store->staged = NULL;
}

void store_unstage(struct store *store, const struct id *staged)
{
    json_object_del(store->staged, staged->text);
    if (!json_object_size(store->staged))
        staging_release(store);
    struct error ignored; /* then a later sweep finds it abandoned */
    struct txn txn = txn_begin(store, TXN_DRAFT, &ignored);
    txn_run(&txn, "UPDATE sessions SET state = 2 WHERE id = ? AND state = 1", "s", staged->text);
    sweep_batch(&txn);
    txn_end(&txn);
}

bool store_adopt_transcript(struct store *store, const char *id, const struct id *staged, struct error *err)
{
#define COUNTERS "revision, message_count, held_count, input_tokens, output_tokens, cost"
    /* The two rows swap keys, since the entries and revisions are too many to move. The rest is moved. */
    static const char *const steps[] = {
        "UPDATE sessions SET (" COUNTERS ", title, updated_at) = (SELECT " COUNTERS
        ", coalesce(sessions.title, s.title), s.updated_at FROM sessions s WHERE s.key = ?2) WHERE key = ?1",
        "UPDATE sessions SET key = -?2, state = 2 WHERE key = ?2 AND ?1",
        "UPDATE sessions SET key = ?2 WHERE key = ?1",
        "UPDATE sessions SET key = ?1 WHERE key = -?2",
        "UPDATE drafts SET session = ?2 WHERE session = ?1",
        "UPDATE reactions SET session = ?2 WHERE session = ?1",
        "UPDATE refusals SET session = ?2 WHERE session = ?1",
        "UPDATE natives SET session = ?2 WHERE session = ?1",
    };
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    const int64_t own = row_session_key(&txn, id), built = row_session_key(&txn, staged->text);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        txn_run(&txn, steps[i], "ii", own, built);
    return txn_end(&txn);
}

/* Forks */

static void copy_entries(struct txn *txn, const char *from, const char *to, int64_t count)
{
    const struct transcript_at source = row_transcript_at(txn, from, CURRENT_REVISION),
                               target = row_transcript_at(txn, to, CURRENT_REVISION);
    if (count <= target.count)
        return;
    const int64_t now = clock_now();
    /* No message stands twice in one transcript, so each position is also a place in the audit view. */
    txn_run(txn,
            "INSERT INTO entries SELECT ?3, position, 1, NULL, message, position, external_id, context_from, "
            "has_plan"
            " FROM entries e WHERE " IN_TRANSCRIPT " AND position >= ?4 AND position < ?5",
            "iiiii", source.session, source.revision, target.session, target.count, count);
    if (sqlite3_changes64(txn->store->db) != count - target.count)
        txn_check(txn, SQLITE_CORRUPT);
    txn_run(txn,
            "INSERT INTO revisions VALUES (?, 1, 'fork', ?, 0, ?)"
            " ON CONFLICT DO UPDATE SET time = excluded.time, message_count = excluded.message_count",
            "iii", target.session, now, count);
    txn_run(
        txn,
        "UPDATE sessions SET revision = 1, message_count = ?3, held_count = ?3, updated_at = ?4,"
        " (input_tokens, output_tokens, cost) = (SELECT sessions.input_tokens + "
        "coalesce(sum(m.input_tokens), 0),"
        "  sessions.output_tokens + coalesce(sum(m.output_tokens), 0), sessions.cost + total(m.cost)"
        "  FROM entries e CROSS JOIN messages m ON m.key = e.message WHERE e.session = ?1 AND position >= ?2)"
        " WHERE key = ?1",
        "iiii", target.session, target.count, count, now);
}

bool store_copy_transcript(struct store *store, const char *from, const char *to, int64_t count,
                           struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    copy_entries(&txn, from, to, count);
    return txn_end(&txn);
}

/* How much of the source this connection has copied, or -1 if it must start over. Between two batches the
 * source may have been rewound; its revision at the last batch is in the copy's settings. */
static int64_t find_copy(struct txn *txn, const char *from, int64_t count, struct id *staged)
{
    const char *id;
    json_t *source;
    json_object_foreach(txn->store->staged, id, source) {
        if (!str_equal(json_string_value(source), from))
            continue;
        snprintf(staged->text, sizeof staged->text, "%s", id);
        const int64_t copied =
            txn_int(txn,
                    "SELECT message_count FROM sessions s WHERE id = ?1 AND state = 1 AND message_count <= ?3"
                    " AND json_extract(settings, '$.key') = ?2 AND NOT EXISTS (SELECT 1 FROM revisions WHERE "
                    "session = ?2"
                    "  AND number > json_extract(settings, '$.revision') AND kept < s.message_count)",
                    "sii", staged->text, row_session_key(txn, from), count);
        if (copied < 0) {
            txn_run(txn, "UPDATE sessions SET state = 2 WHERE id = ?", "s", staged->text);
            json_object_del(txn->store->staged, staged->text);
        }
        return copied;
    }
    return -1;
}

bool store_stage_copy(struct store *store, const char *from, int64_t count, struct id *staged, bool *is_whole,
                      struct error *err)
{
    struct txn txn = txn_begin(store, TXN_DRAFT, err);
    int64_t copied = txn.failed ? 0 : find_copy(&txn, from, count, staged);
    if (copied < 0) {
        create_staged(&txn, from, staged);
        copied = 0;
    }
    *is_whole = count - copied <= STORE_COPIED_AT_ONCE;
    copy_entries(&txn, from, staged->text, *is_whole ? count : copied + STORE_COPIED_AT_ONCE);
    txn_run(
        &txn,
        "UPDATE sessions SET settings = (SELECT json_object('key', key, 'revision', revision) FROM sessions"
        " WHERE id = ?) WHERE id = ?",
        "ss", from, staged->text);
    return txn_end(&txn);
}
