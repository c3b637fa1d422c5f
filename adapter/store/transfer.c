/* What export and import need beyond the calls that change a session day to day. */
#include "store/rows.h"

json_t *store_read_family(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row =
        id ? txn_query(
                 &txn,
                 "WITH RECURSIVE family (key, id, created_at) AS (SELECT key, id, created_at FROM sessions "
                 "WHERE key = ?1"
                 " UNION SELECT s.key, s.id, s.created_at FROM family JOIN sessions s ON s.parent = family.id"
                 " AND s.parent_kind = 'delegate' AND NOT s.state) SELECT id FROM family ORDER BY key != ?1, "
                 "created_at, id",
                 "i", row_session_key(&txn, id))
           : txn_query(&txn, "SELECT id FROM sessions WHERE NOT state ORDER BY created_at, id", "");
    return txn_end_with(&txn, txn_texts(&txn, row));
}

json_t *store_read_held(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_t *held = json_array();
    sqlite3_stmt *row = txn_query(&txn,
                                  "SELECT m.id, e.external_id FROM entries e CROSS JOIN messages m"
                                  " ON m.key = e.message WHERE e.session = ? ORDER BY e.added_in, e.position",
                                  "i", row_session_key(&txn, id));
    while (txn_row(&txn, row))
        json_array_append_new(held, json_pack("{s:o*,s:o*}", "id", json_text(txn_text(&txn, row, 0)),
                                              "externalId", json_text(txn_text(&txn, row, 1))));
    return txn_end_with(&txn, held);
}

bool store_restore_row(struct store *store, const struct session_info *row, struct error *err)
{
    AUTO_FREE char *settings = json_encode(row->settings);
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    txn_run(
        &txn,
        "UPDATE sessions SET title = ?, title_is_fixed = ?, updated_at = coalesce(nullif(?, 0), updated_at),"
        " compaction_failures = ?, cooldown_until = ?, settings = ? WHERE key = ?",
        "uiiiiui", row->title, (int64_t)row->title_is_fixed, row->updated_at, row->compaction_failures,
        row->compaction_retry_at, settings, row_session_key(&txn, row->id));
    return txn_end(&txn);
}

bool store_restore_reaction(struct store *store, const char *id, const struct reaction *reaction,
                            struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    txn_run(&txn,
            "INSERT INTO reactions SELECT ?1, key, ?3, ?4, ?5, FALSE FROM messages m WHERE id = ?2"
            " AND EXISTS (SELECT 1 FROM entries WHERE message = m.key AND session = ?1)"
            " ON CONFLICT DO UPDATE SET emoji = excluded.emoji, time = excluded.time, is_told = FALSE WHERE "
            "excluded.time > time",
            "isuui", row_session_key(&txn, id), reaction->message_id, reaction->author, reaction->emoji,
            reaction->time);
    return txn_end(&txn);
}
