/* Large payloads, stored once by hash, and the files that /undo puts back. */
#include "base/digest.h"
#include "base/secret.h"
#include "store/rows.h"

static int64_t blob_find(struct txn *txn, const char *hash)
{
    return txn_int(txn, "SELECT key FROM blobs WHERE hash = ?", "s", hash);
}

int64_t blob_put(struct txn *txn, struct span bytes)
{
    if (!bytes.start)
        return -1;
    struct digest digest = digest_of(bytes.start, bytes.length);
    int64_t key = blob_find(txn, digest.hex);
    if (key >= 0) {
        /* Sharing a damaged copy would spoil what is being stored now. */
        txn_run(txn, "UPDATE blobs SET data = ?1 WHERE key = ?2 AND data != ?1", "bi", bytes, key);
        return key;
    }
    txn_run(txn, "INSERT INTO blobs (hash, data) VALUES (?, ?)", "sb", digest.hex, bytes);
    return sqlite3_last_insert_rowid(txn->store->db);
}

bool blob_get(struct txn *txn, int64_t blob, struct buf *out)
{
    sqlite3_stmt *row = txn_query(txn, "SELECT hash, data FROM blobs WHERE key = ?", "i", blob);
    if (!txn_row(txn, row))
        return false;
    struct span data = txn_bytes(txn, row, 1);
    buf_add(out, data.start, data.length);
    return str_equal(digest_of(data.start, data.length).hex, txn_text(txn, row, 0));
}

void blob_release(struct txn *txn, int64_t blob)
{
    txn_run(txn,
            "DELETE FROM blobs WHERE key = ?1"
            " AND NOT EXISTS (SELECT 1 FROM attachments WHERE blob = ?1)"
            " AND NOT EXISTS (SELECT 1 FROM file_changes WHERE before = ?1)"
            " AND NOT EXISTS (SELECT 1 FROM file_changes WHERE after = ?1)"
            " AND NOT EXISTS (SELECT 1 FROM sessions WHERE pin = ?1)",
            "i", blob);
}

bool store_read_blob(struct store *store, const char *hash, struct buf *out, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    if (!blob_get(&txn, blob_find(&txn, hash), out))
        txn_fail(&txn, ERR_STORAGE, "The stored copy is missing or damaged; run `stet check`.");
    return txn_end(&txn);
}

bool store_keep_file(struct store *store, const char *message_id, int64_t call, const char *path,
                     struct span before, struct span after, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    int64_t message = txn_int(&txn, "SELECT key FROM messages WHERE id = ?", "s", message_id);
    if (message < 0)
        txn_fail(&txn, ERR_NOT_FOUND, "There is no message %s.", message_id);
    int64_t replaced =
        txn_int(&txn, "SELECT after FROM file_changes WHERE message = ? AND call = ? AND path = ?", "iis",
                message, call, path);
    int64_t old = blob_put(&txn, before), new = blob_put(&txn, after);
    txn_run(
        &txn,
        "INSERT INTO file_changes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET after = excluded.after",
        "iiskk", message, call, path, old, new);
    blob_release(&txn, replaced);
    blob_release(&txn, old);
    return txn_end(&txn);
}

json_t *store_read_file_changes(struct store *store, const char *message_id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_t *changes = json_array();
    sqlite3_stmt *row = txn_query(&txn,
                                  "SELECT f.call, f.path, (SELECT hash FROM blobs WHERE key = f.before),"
                                  " (SELECT hash FROM blobs WHERE key = f.after)"
                                  " FROM messages m JOIN file_changes f ON f.message = m.key"
                                  " WHERE m.id = ? ORDER BY f.call, f.path",
                                  "s", message_id);
    while (txn_row(&txn, row))
        json_array_append_new(changes, json_pack("{s:I,s:o,s:o*,s:o*}", "call", sqlite3_column_int64(row, 0),
                                                 "path", json_text(txn_text(&txn, row, 1)), "before",
                                                 json_text(txn_text(&txn, row, 2)), "after",
                                                 json_text(txn_text(&txn, row, 3))));
    return txn_end_with(&txn, changes);
}

json_t *store_read_pin(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    AUTO_BUF struct buf text = {0};
    int64_t blob = txn_int(&txn, "SELECT pin FROM sessions WHERE key = ?", "i", row_session_key(&txn, id));
    json_t *pin = blob_get(&txn, blob, &text) ? json_parse(text.data, text.length, NULL) : NULL;
    return txn_end_with(&txn, pin ? pin : json_null());
}

bool store_set_pin(struct store *store, const char *id, const json_t *pin, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    json_append(&text, pin);
    secret_redact(&text);
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    int64_t session = row_session_key(&txn, id);
    int64_t old = txn_int(&txn, "SELECT pin FROM sessions WHERE key = ?", "i", session);
    int64_t new = blob_put(&txn, (struct span){text.data, text.length});
    txn_run(&txn, "UPDATE sessions SET pin = ? WHERE key = ?", "ii", new, session);
    blob_release(&txn, old);
    return txn_end(&txn);
}
