/* The states of files around a tool call. */
#include "store/rows.h"

static int64_t latest_version(struct txn *txn, const char *path)
{
    return txn_int(
        txn,
        "SELECT coalesce(after, before) FROM file_changes WHERE path = ? ORDER BY message DESC, call DESC",
        "s", path);
}

bool store_keep_change(struct store *store, const struct kept_file *file, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    const int64_t message = txn_int(&txn, "SELECT key FROM messages WHERE id = ?", "s", file->message_id);
    if (message < 0)
        txn_fail(&txn, ERR_NOT_FOUND, "There is no message %s.", file->message_id);
    const int64_t replaced =
        txn_int(&txn, "SELECT after FROM file_changes WHERE message = ? AND call = ? AND path = ?", "iis",
                message, file->call, file->path);
    const int64_t latest = latest_version(&txn, file->path);
    const int64_t before = blob_put_version(&txn, file->before, latest);
    const int64_t after = blob_put_version(&txn, file->after, before < 0 ? latest : before);
    txn_run(&txn,
            "INSERT INTO file_changes VALUES (?, ?, ?, ?, ?, nullif(?, 0), nullif(?, 0), nullif(?, 0))"
            " ON CONFLICT DO UPDATE SET after = excluded.after, after_mode = excluded.after_mode",
            "iiskkiii", message, file->call, file->path, before, after, file->before_mode, file->after_mode,
            file->root);
    blob_release(&txn, replaced);
    blob_release(&txn, before);
    return txn_end(&txn);
}

static sqlite3_stmt *query_changes(struct txn *txn, const char *message_id)
{
    return txn_query(
        txn,
        "SELECT f.call AS call, f.path AS path, (SELECT hash FROM blobs WHERE key = f.before) AS before,"
        " (SELECT hash FROM blobs WHERE key = f.after) AS after, before_mode AS beforeMode,"
        " after_mode AS afterMode, root AS root FROM messages m JOIN file_changes f ON f.message = m.key"
        " WHERE m.id = ? ORDER BY f.call, f.path",
        "s", message_id);
}

json_t *store_read_file_changes(struct store *store, const char *message_id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    return txn_end_with(&txn, txn_objects(&txn, query_changes(&txn, message_id)));
}

bool store_visit_file_changes(struct store *store, const char *message_id, change_visitor *visit, void *ctx,
                              struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    for (sqlite3_stmt *row = query_changes(&txn, message_id); txn_row(&txn, row);) {
        const struct stored_change change = {sqlite3_column_int64(row, 0), txn_text(&txn, row, 1),
                                             txn_text(&txn, row, 2),       txn_text(&txn, row, 3),
                                             sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5),
                                             sqlite3_column_int64(row, 6)};
        if (!txn.failed)
            visit(ctx, &change);
    }
    return txn_end(&txn);
}
