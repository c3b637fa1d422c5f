/* The only code that removes history. */
#include "store/rows.h"

static json_t *read_keys(struct txn *txn, sqlite3_stmt *row)
{
    json_t *keys = json_array();
    while (txn_row(txn, row))
        json_array_append_new(keys, json_integer(sqlite3_column_int64(row, 0)));
    return keys;
}

static void delete_one(struct txn *txn, int64_t session)
{
    static const char *const deletions[] = {
        "DELETE FROM entries WHERE session = ?",
        "DELETE FROM revisions WHERE session = ?",
        "DELETE FROM drafts WHERE session = ?",
        "DELETE FROM reactions WHERE session = ?",
        "DELETE FROM refusals WHERE session = ?",
        "UPDATE OR REPLACE natives SET session = 0, revision = NULL, state = '{}' WHERE session = ?",
        "DELETE FROM sessions WHERE key = ?",
    };
    json_auto_t *unshared = read_keys(
        txn,
        txn_query(txn,
                  "SELECT DISTINCT message FROM entries e WHERE session = ?1 AND NOT EXISTS"
                  " (SELECT 1 FROM entries WHERE message = e.message AND session != ?1) ORDER BY message",
                  "i", session));
    int64_t pin = txn_int(txn, "SELECT pin FROM sessions WHERE key = ?", "i", session);
    for (size_t i = 0; i < COUNT_OF(deletions); i++)
        txn_run(txn, deletions[i], "i", session);
    json_each(unshared, i, message)
        body_delete(txn, json_integer_value(message));
    blob_release(txn, pin);
}

bool store_delete_session(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    json_auto_t *family = read_keys(
        &txn,
        txn_query(
            &txn,
            "WITH RECURSIVE family (key, id) AS (VALUES (?, ?) UNION SELECT s.key, s.id FROM family"
            " JOIN sessions s ON s.parent = family.id AND s.parent_kind = 'delegate') SELECT key FROM family",
            "is", row_session_key(&txn, id), id));
    json_each(family, i, session)
        delete_one(&txn, json_integer_value(session));
    return txn_end(&txn);
}
