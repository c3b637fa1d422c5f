/* The row of a session. */
#include "base/clock.h"
#include "store/rows.h"

#define SESSION_COLUMNS                                                                                      \
    "key, id, cwd, agent, title, parent, parent_kind, title_is_fixed, archived, created_at, updated_at, "    \
    "revision, message_count, input_tokens, output_tokens, cost, compaction_failures, cooldown_until, "      \
    "redactions, settings"

void session_info_free(struct session_info *info)
{
    free(info->id);
    free(info->cwd);
    free(info->agent);
    free(info->title);
    free(info->parent);
    free(info->parent_kind);
    json_decref(info->settings);
    *info = (struct session_info){0};
}

void session_info_move(struct session_info *to, struct session_info *from)
{
    session_info_free(to);
    *to = *from;
    *from = (struct session_info){0};
}

bool store_fail_no_session(struct error *err, const char *id)
{
    error_set(err, ERR_NOT_FOUND, "There is no session %.100s; pick one from the list or start a new one.",
              id);
    error_set_name(err, id);
    return false;
}

static void read_row(struct txn *txn, sqlite3_stmt *row, struct session_info *info)
{
    session_info_free(info);
    int column = 0;
    info->key = sqlite3_column_int64(row, column++);
    char **const texts[] = {&info->id,    &info->cwd,    &info->agent,
                            &info->title, &info->parent, &info->parent_kind};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = xstrdup(txn_text(txn, row, column++));
    if (!info->id || !info->cwd || !info->agent)
        txn_check(txn, SQLITE_CORRUPT);
    info->title_is_fixed = sqlite3_column_int(row, column++);
    info->archived = sqlite3_column_int(row, column++);
    int64_t *const counts[] = {&info->created_at,    &info->updated_at,   &info->revision,
                               &info->message_count, &info->input_tokens, &info->output_tokens};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        *counts[i] = sqlite3_column_int64(row, column++);
    info->cost = sqlite3_column_double(row, column++);
    info->compaction_failures = sqlite3_column_int64(row, column++);
    info->compaction_retry_at = sqlite3_column_int64(row, column++);
    info->redactions = sqlite3_column_int64(row, column++);
    struct span text = txn_bytes(txn, row, column);
    json_auto_t *settings = json_parse(text.start, text.length, NULL);
    info->settings = json_is_object(settings) ? json_incref(settings) : json_object();
}

int64_t row_session_key(struct txn *txn, const char *id)
{
    int64_t key = txn_int(txn, "SELECT key FROM sessions WHERE id = ?", "s", id);
    if (key < 0 && !txn->failed)
        txn->failed = !store_fail_no_session(txn->err, id);
    return key;
}

void row_read_session(struct txn *txn, const char *id, struct session_info *info)
{
    sqlite3_stmt *row = txn_query(txn, "SELECT " SESSION_COLUMNS " FROM sessions WHERE id = ?", "s", id);
    if (txn_row(txn, row))
        read_row(txn, row, info);
    else if (!txn->failed)
        txn->failed = !store_fail_no_session(txn->err, id);
    sqlite3_reset(row);
}

bool store_read_session(struct store *store, const char *id, struct session_info *info, struct error *err)
{
    CLEANUP(session_info_free) struct session_info fresh = {0};
    struct txn txn = txn_begin(store, TXN_READ, err);
    row_read_session(&txn, id, &fresh);
    if (!txn_end(&txn))
        return false;
    session_info_move(info, &fresh);
    return true;
}

bool store_create_session(struct store *store, const struct session_info *seed, struct error *err)
{
    AUTO_FREE char *settings = seed->settings ? json_encode(seed->settings) : xstrdup("{}");
    int64_t created = seed->created_at ? seed->created_at : clock_now();
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    txn_run(&txn,
            "INSERT INTO sessions (id, cwd, agent, title, parent, parent_kind, title_is_fixed, archived, "
            "created_at,"
            " updated_at, settings, folder) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, real_folder(?2))",
            "sssussiiiiu", seed->id, seed->cwd, seed->agent, seed->title, seed->parent, seed->parent_kind,
            (int64_t)seed->title_is_fixed, (int64_t)seed->archived, created,
            seed->updated_at ? seed->updated_at : created, settings);
    return txn_end(&txn);
}

bool store_set_title(struct store *store, const char *id, const char *title, bool fixed, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    txn_run(&txn,
            "UPDATE sessions SET title = ?1, title_is_fixed = ?2 WHERE key = ?3 AND title_is_fixed <= ?2",
            "uii", title, (int64_t)fixed, row_session_key(&txn, id));
    return txn_end(&txn);
}

bool store_set_archived(struct store *store, const char *id, bool archived, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    txn_run(&txn, "UPDATE sessions SET archived = ? WHERE key = ?", "ii", (int64_t)archived,
            row_session_key(&txn, id));
    return txn_end(&txn);
}

bool store_set_cwd(struct store *store, const char *id, const char *cwd, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    txn_run(&txn, "UPDATE sessions SET cwd = ?1, folder = real_folder(?1) WHERE key = ?2", "si", cwd,
            row_session_key(&txn, id));
    return txn_end(&txn);
}

bool store_set_agent(struct store *store, const char *id, const char *agent, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    txn_run(&txn, "UPDATE sessions SET agent = ? WHERE key = ?", "si", agent, row_session_key(&txn, id));
    return txn_end(&txn);
}

bool store_change_settings(struct store *store, const char *id, const json_t *changes, struct error *err)
{
    CLEANUP(session_info_free) struct session_info info = {0};
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    row_read_session(&txn, id, &info);
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)changes, key, value) {
        if (json_is_null(value))
            json_object_del(info.settings, key);
        else
            json_object_set(info.settings, key, value);
    }
    AUTO_FREE char *settings = json_encode(info.settings);
    txn_run(&txn, "UPDATE sessions SET settings = ? WHERE key = ?", "ui", settings, info.key);
    return txn_end(&txn);
}

bool store_note_compaction_failure(struct store *store, const char *id, bool overloaded, int64_t retry_at,
                                   struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    txn_run(&txn,
            "UPDATE sessions SET compaction_failures = iif(?, compaction_failures + 1, 0),"
            " cooldown_until = ? WHERE key = ?",
            "iii", (int64_t)overloaded, retry_at, row_session_key(&txn, id));
    return txn_end(&txn);
}

bool store_reset_compaction(struct store *store, const char *id, struct error *err)
{
    return store_note_compaction_failure(store, id, false, 0, err);
}

#define SESSIONS_WHERE(first_condition)                                                                      \
    "SELECT " SESSION_COLUMNS " FROM sessions WHERE " first_condition " AND (updated_at, key) < (?1, ?2)"    \
    " AND (?4 IS NULL OR agent = ?4) AND archived != ?6 AND NOT state"                                       \
    " AND (?7 OR (held_count AND parent_kind IS NOT 'delegate'))"
#define NEWEST_FIRST " ORDER BY updated_at DESC, key DESC"

bool store_list_sessions(struct store *store, const struct session_filter *filter, session_visitor *visit,
                         void *ctx, struct error *err)
{
    /* One statement for each index, since SQLite picks the index before it sees the parameters. The union is
     * IN_FOLDER in the form that merges two indexes, and sorts nothing. */
    static const char of_parent[] =
        SESSIONS_WHERE("parent = ?5 AND (?3 IS NULL OR " IN_FOLDER("?3") ")") NEWEST_FIRST;
    static const char of_folder[] =
        SESSIONS_WHERE("folder = real_folder(?3)") " UNION " SESSIONS_WHERE("cwd = ?3") NEWEST_FIRST;
    const char *sql = filter->parent ? of_parent : filter->cwd ? of_folder : SESSIONS_WHERE("1") NEWEST_FIRST;
    static const int64_t unwanted[] = {[ARCHIVED_EXCLUDE] = 1, [ARCHIVED_INCLUDE] = -1, [ARCHIVED_ONLY] = 0};
    CLEANUP(session_info_free) struct session_info info = {0};
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row = txn_query(&txn, sql, "iisssii", filter->before_key ? filter->before_time : INT64_MAX,
                                  filter->before_key, filter->cwd, filter->agent, filter->parent,
                                  unwanted[filter->archived], (int64_t)filter->with_hidden);
    while (txn_row(&txn, row)) {
        read_row(&txn, row, &info);
        if (txn.failed || !visit(ctx, &info))
            break;
    }
    return txn_end(&txn);
}
