#include "store/search/scope.h"

#include "store/search/changed_file.h"

/* Asking about one message costs as much as reading this many keys of the scope. */
enum { KEYS_PER_PROBE = 16, BITS = 64 };

/* `claude` stands for the imported `claude-code` and the wrapped `@agentclientprotocol/claude-agent-acp`
 * alike. */
#define AS_WORDS(name) "'-' || replace(replace(lower(" name "), '/', '-'), ' ', '-') || '-'"
#define OF_AGENT(name) "instr(" AS_WORDS("agent") ", " AS_WORDS(name) ")"

/* One statement for each index, since SQLite picks the index before it sees the parameters. */
#define SESSIONS_WHERE(condition)                                                                            \
    "SELECT key, held_count, id, updated_at FROM sessions WHERE " condition " AND NOT state"                 \
    " AND (?3 IS NULL OR " IN_FOLDER("?3") ") AND (?4 IS NULL OR " OF_AGENT(                                 \
        "?4") ")"                                                                                            \
              " AND (?5 IS NULL OR id IN (SELECT value FROM json_each(?5))) ORDER BY +updated_at DESC, key " \
              "DESC"

static sqlite3_stmt *query_sessions(struct txn *txn, const struct search_query *query, char **changers)
{
    json_auto_t *ids = query->file ? changed_file_sessions(txn, query->file) : NULL;
    *changers = ids ? json_encode(ids) : NULL;
    if (query->session_id)
        row_session_key(txn, query->session_id);
    const char *sql = query->session_id
                          ? SESSIONS_WHERE("(id = ?1 OR (?2 AND parent = ?1 AND parent_kind = 'delegate'))")
                      : query->cwd ? SESSIONS_WHERE(IN_FOLDER("?3"))
                                   : SESSIONS_WHERE("1");
    return txn_query(txn, sql, "sisss", query->session_id, (int64_t)query->with_delegates, query->cwd,
                     query->agent, *changers);
}

json_t *store_search_sessions(struct store *store, const struct search_query *query, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    AUTO_FREE char *changers = NULL;
    json_t *ids = json_array();
    for (sqlite3_stmt *row = query_sessions(&txn, query, &changers); txn_row(&txn, row);)
        if (scope_has_time(&(struct search_scope){.query = query}, sqlite3_column_int64(row, 3)))
            json_array_append_new(ids, json_text(txn_text(&txn, row, 2)));
    return txn_end_with(&txn, ids);
}

static void mark(const struct search_scope *scope, uint64_t *bits, int64_t key)
{
    if (key > 0 && key <= scope->last_key)
        bits[key / BITS] |= UINT64_C(1) << key % BITS;
}

static size_t words_of_bits(const struct search_scope *scope)
{
    return (size_t)(scope->last_key / BITS) + 1;
}

static const char pointer_type[] = "stet_marks";

struct key_marks {
    const struct search_scope *scope;
    uint64_t *bits;
};

static void mark_key(sqlite3_context *result, int argc, sqlite3_value **argv)
{
    (void)result, (void)argc;
    const struct key_marks *marks = sqlite3_value_pointer(argv[0], pointer_type);
    if (marks)
        mark(marks->scope, marks->bits, sqlite3_value_int64(argv[1]));
}

/* Runs a query whose condition is mark_key(?3, a key). That is several times faster than taking each row. */
static void mark_all(struct key_marks marks, const char *sql, int64_t first, int64_t second)
{
    struct txn *txn = marks.scope->txn;
    if (!txn->store->can_mark && !txn->failed)
        txn_check(txn, sqlite3_create_function(txn->store->db, "mark_key", 2, SQLITE_UTF8, NULL, mark_key,
                                               NULL, NULL));
    txn->store->can_mark |= !txn->failed;
    sqlite3_stmt *query = txn_query(txn, sql, "ii", first, second);
    if (!txn->failed)
        txn_check(txn, sqlite3_bind_pointer(query, 3, &marks, pointer_type, NULL));
    txn_row(txn, query);
}

static void mark_sessions(const struct search_scope *scope, uint64_t *bits)
{
    const int64_t *keys = (const void *)scope->sessions.data;
    for (size_t i = 0; i < scope->sessions.length / sizeof *keys; i++)
        mark_all((struct key_marks){scope, bits},
                 "SELECT 1 FROM entries WHERE session = ?1 AND mark_key(?3, message)", keys[i], 0);
}

static void mark_times(const struct search_scope *scope, uint64_t *bits)
{
    struct txn *txn = scope->txn;
    const struct search_query *query = scope->query;
    mark_all((struct key_marks){scope, bits},
             "SELECT 1 FROM message_times WHERE time >= ?1 AND time < ?2 AND mark_key(?3, message)",
             query->after ? query->after : INT64_MIN, query->before ? query->before : INT64_MAX);

    /* A row of format 1 has its time only in its body. */
    const int64_t last_old =
        txn->store->format == 1 ? scope->last_key
                                : txn_int(txn, "SELECT last - done FROM backlog WHERE name = 'messages'", "");
    for (int64_t key = 1; key <= last_old; key++)
        mark(scope, bits, key);
}

static void read_messages(struct search_scope *scope)
{
    const size_t count = words_of_bits(scope);
    const bool limits_time = scope->query->after || scope->query->before;
    scope->messages = xzalloc(count * sizeof *scope->messages);
    (limits_time ? mark_times : mark_sessions)(scope, scope->messages);
    if (!limits_time)
        return;
    AUTO_FREE uint64_t *in_sessions = scope->limits_sessions ? xzalloc(count * sizeof *in_sessions) : NULL;
    if (in_sessions)
        mark_sessions(scope, in_sessions);
    scope->size = 0;
    for (size_t i = 0; i < count; i++) {
        scope->messages[i] &= in_sessions ? in_sessions[i] : UINT64_MAX;
        scope->size += __builtin_popcountll(scope->messages[i]);
    }
}

struct search_scope scope_open(struct txn *txn, const struct search_query *query)
{
    struct search_scope scope = {.txn = txn,
                                 .query = query,
                                 .last_key = txn_int(txn, "SELECT max(key) FROM messages", ""),
                                 .limits_sessions =
                                     query->session_id || query->cwd || query->agent || query->file};
    scope.last_key = scope.last_key > 0 ? scope.last_key : 0;
    scope.size = scope.limits_sessions ? 0 : scope.last_key;
    AUTO_FREE char *changers = NULL;
    sqlite3_stmt *row = scope.limits_sessions ? query_sessions(txn, query, &changers) : NULL;
    while (row && txn_row(txn, row)) {
        buf_add(&scope.sessions, &(int64_t){sqlite3_column_int64(row, 0)}, sizeof(int64_t));
        scope.size += sqlite3_column_int64(row, 1);
    }
    if (scope.sessions.length)
        qsort(scope.sessions.data, scope.sessions.length / sizeof(int64_t), sizeof(int64_t),
              row_compare_keys);
    if (query->after || query->before)
        read_messages(&scope);
    return scope;
}

void scope_free(struct search_scope *scope)
{
    buf_free(&scope->sessions);
    free(scope->messages);
}

bool scope_has_session(const struct search_scope *scope, int64_t session)
{
    return !scope->limits_sessions ||
           bsearch(&session, buf_text(&scope->sessions), scope->sessions.length / sizeof session,
                   sizeof session, row_compare_keys);
}

bool scope_has_message(struct search_scope *scope, int64_t message)
{
    if (!scope->messages && !scope->limits_sessions)
        return true;
    if (!scope->messages && ++scope->probes * KEYS_PER_PROBE > scope->size)
        read_messages(scope);
    if (scope->messages)
        return scope_may_have(scope, message);
    sqlite3_stmt *row =
        txn_query(scope->txn, "SELECT session FROM entries INDEXED BY entries_by_message WHERE message = ?",
                  "i", message);
    while (txn_row(scope->txn, row))
        if (scope_has_session(scope, sqlite3_column_int64(row, 0)))
            return true;
    return false;
}

bool scope_may_have(const struct search_scope *scope, int64_t message)
{
    return !scope->messages || (message > 0 && message <= scope->last_key &&
                                scope->messages[message / BITS] >> message % BITS & 1);
}

int64_t scope_seek(const struct search_scope *scope, int64_t message)
{
    message = message < scope->last_key ? message : scope->last_key;
    while (message > 0 && !scope_may_have(scope, message))
        message -= scope->messages[message / BITS] ? 1 : message % BITS + 1;
    return message > 0 ? message : 0;
}

bool scope_has_time(const struct search_scope *scope, int64_t time)
{
    const struct search_query *query = scope->query;
    return (!query->after || time >= query->after) && (!query->before || time < query->before);
}
