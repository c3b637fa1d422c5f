#include "store/natives.h"

#include "base/clock.h"
#include "store/rows.h"

bool store_put_native(struct store *store, const char *id, const struct native *native, struct error *err)
{
    AUTO_FREE char *state = native->state ? json_encode(native->state) : NULL;
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    const int64_t session = row_session_key(&txn, id);
    /* Later than the session's others, even within one millisecond. */
    const int64_t latest = txn_int(&txn, "SELECT max(time) FROM natives WHERE session = ?", "i", session);
    txn_run(&txn, "DELETE FROM natives WHERE native_id = ? AND session = 0", "s", native->id);
    txn_run(&txn,
            "INSERT INTO natives VALUES (?1, ?2, ?3, ?4, coalesce(?5, '{}'), max(?6, ?7))"
            " ON CONFLICT DO UPDATE SET revision = ?4, state = coalesce(?5, state), time = excluded.time",
            "ssikuii", native->id, native->agent, session, native->revision, state, clock_now(), latest + 1);
    return txn_end(&txn);
}

#define NATIVES_WHERE(condition)                                                                             \
    "SELECT native_id AS nativeId, n.agent AS agent, iif(s.state, NULL, s.id) AS sessionId,"                 \
    " n.revision AS revision, n.state AS state FROM natives n LEFT JOIN sessions s ON s.key = n.session"     \
    " WHERE " condition " AND s.state IS NOT 1 ORDER BY time DESC"

static json_t *read_natives(struct txn *txn, sqlite3_stmt *rows)
{
    json_t *natives = txn_objects(txn, rows);
    json_each(natives, i, native) {
        const json_t *text = json_get(native, "state");
        json_auto_t *state = json_parse(json_string_value(text), json_string_length(text), NULL);
        json_put(native, "state", json_is_object(state) ? json_incref(state) : json_object());
    }
    return natives;
}

json_t *store_find_native(struct store *store, const char *native_id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    return txn_end_with(&txn,
                        read_natives(&txn, txn_query(&txn, NATIVES_WHERE("native_id = ?"), "s", native_id)));
}

json_t *store_read_natives(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *rows = txn_query(&txn, NATIVES_WHERE("session = ?"), "i", row_session_key(&txn, id));
    return txn_end_with(&txn, read_natives(&txn, rows));
}

json_t *natives_in_settings(const struct session_info *info)
{
    const json_t *inner = json_get(info->settings, "inner"), *revision = json_get(inner, "revision");
    const char *imported = json_get_string(json_get(info->settings, "source"), "id");
    const char *wrapped = json_get_string(inner, "sessionId"), *agent = json_get_string(inner, "agent");
    json_t *natives = json_array();
    if (imported)
        json_array_append_new(natives, json_pack("{s:s,s:s}", "nativeId", imported, "agent", info->agent));
    if (wrapped && agent)
        json_array_append_new(natives, json_pack("{s:s,s:s,s:O*}", "nativeId", wrapped, "agent", agent,
                                                 "revision", json_is_integer(revision) ? revision : NULL));
    return natives;
}
