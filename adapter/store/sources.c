#include "store/sources.h"

#include "store/txn.h"

json_t *store_read_source(struct store *store, const char *path, const char *stamp, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_auto_t *rows =
        txn_objects(&txn, txn_query(&txn, "SELECT sessions FROM sources WHERE path = ? AND stamp = ?", "ss",
                                    path, stamp));
    const json_t *text = json_get(json_array_get(rows, 0), "sessions");
    json_auto_t *ids = text ? json_parse(json_string_value(text), json_string_length(text), NULL) : NULL;
    return txn_end_with(&txn, json_is_array(ids) ? json_incref(ids) : json_null());
}

bool store_put_source(struct store *store, const char *path, const char *stamp, const json_t *session_ids,
                      struct error *err)
{
    AUTO_FREE char *ids = json_encode(session_ids);
    struct txn txn = txn_begin(store, TXN_DRAFT, err);
    txn_run(&txn, "REPLACE INTO sources VALUES (?, ?, ?)", "sss", path, stamp, ids);
    return txn_end(&txn);
}
