/* Step 3 of the migration: the rows that format 1 wrote. */
#include "store/migration/migration.h"

/* About 15 ms of work. A row counts for some bytes beyond its own. */
enum { BATCH_BYTES = 256 * 1024, BYTES_PER_ROW = 512 };

/* Each converts a batch of the rows up to the key `last`, past `done` keys, and returns how many are done
 * then. */

/* The newest first, since only its exact words find a message until it is converted. */
static int64_t convert_messages(struct txn *txn, int64_t done, int64_t last)
{
    AUTO_FREE struct encoded_message *batch = xmalloc(BATCH_BYTES / BYTES_PER_ROW * sizeof *batch);
    size_t count = 0;
    for (size_t bytes = 0; bytes < BATCH_BYTES && done < last; bytes += BYTES_PER_ROW) {
        const int64_t key = txn_int(txn, "SELECT max(key) FROM messages WHERE key <= ?", "i", last - done);
        done = key < 0 ? last : last - key + 1;
        body_convert(txn, key, &batch[count]);
        bytes += batch[count++].body.length;
    }
    while (count--) { /* FTS5 is quick only with rising keys */
        body_index_for_recall(txn, &batch[count]);
        body_free(&batch[count]);
    }
    return done;
}

/* The version of a file that came before this one, or -1. */
static int64_t earlier_version(struct txn *txn, int64_t blob)
{
    const int64_t before =
        txn_int(txn, "SELECT before FROM file_changes WHERE after = ?1 AND before < ?1", "i", blob);
    return before >= 0
               ? before
               : txn_int(
                     txn,
                     "SELECT earlier.after FROM file_changes f CROSS JOIN file_changes earlier USING (path)"
                     " WHERE (f.before = ?1 OR f.after = ?1) AND earlier.message < f.message"
                     " AND +earlier.after < ?1 ORDER BY earlier.message DESC LIMIT 1",
                     "i", blob);
}

/* The oldest first, so that each finds its base ready. */
static int64_t convert_blobs(struct txn *txn, int64_t done, int64_t last)
{
    for (size_t bytes = 0; bytes < BATCH_BYTES && done < last; bytes += BYTES_PER_ROW) {
        const int64_t key =
            txn_int(txn, "SELECT min(key) FROM blobs WHERE key > ? AND key <= ?", "ii", done, last);
        done = key < 0 ? last : key;
        if (txn_int(txn, "SELECT length(data) FROM blobs WHERE key = ?", "i", key) > 0)
            bytes += blob_repack(txn, key, earlier_version(txn, key));
    }
    return done;
}

bool migration_convert_batch(struct txn *txn, progress_fn *progress)
{
    static const struct {
        const char *name, *label;
        int64_t (*convert)(struct txn *txn, int64_t done, int64_t last);
    } tables[] = {{"messages", "Compressing messages", convert_messages},
                  {"blobs", "Compressing files", convert_blobs}};

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const char *name = tables[i].name;
        const int64_t last = txn_int(txn, "SELECT last FROM backlog WHERE name = ?", "s", name);
        if (last < 0)
            continue;
        const int64_t done =
            tables[i].convert(txn, txn_int(txn, "SELECT done FROM backlog WHERE name = ?", "s", name), last);
        txn_run(txn, "UPDATE backlog SET done = ? WHERE name = ?", "is", done, name);
        txn_run(txn, "DELETE FROM backlog WHERE done >= last", "");
        progress(tables[i].label, done, last);
        return !txn->failed;
    }
    return false;
}
