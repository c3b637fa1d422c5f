#include "store/browse.h"

#include "store/rows.h"

json_t *store_find_sessions(struct store *store, const char *prefix, int64_t limit, struct error *err)
{
    AUTO_FREE char *past = xasprintf("%s\xff", prefix); /* no UTF-8 holds that byte */
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_t *ids = json_array();
    sqlite3_stmt *row =
        txn_query(&txn, "SELECT id FROM sessions WHERE id >= ? AND id < ? ORDER BY id LIMIT ?", "ssi", prefix,
                  past, limit);
    while (txn_row(&txn, row))
        json_array_append_new(ids, json_text(column_text(&txn, row, 0)));
    return txn_end_with(&txn, ids);
}
