/* Full-text search. */
#include "message/message.h"
#include "message/words.h"
#include "store/rows.h"

enum { LONGEST_QUERY = 4096, RANKED_MATCHES = 2000, MISSES_BEFORE_LEAP = 256 };

static void count_matches(const Fts5ExtensionApi *api, Fts5Context *fts, sqlite3_context *result, int argc,
                          sqlite3_value **argv)
{
    (void)argc, (void)argv;
    int count;
    int code = api->xInstCount(fts, &count);
    if (code == SQLITE_OK)
        sqlite3_result_int(result, count);
    else
        sqlite3_result_error_code(result, code);
}

static void register_ranking(struct txn *txn)
{
    if (txn->store->can_rank)
        return;
    fts5_api *api = NULL;
    sqlite3_stmt *query = txn_query(txn, "SELECT fts5(?)", "");
    if (query)
        txn_check(txn, sqlite3_bind_pointer(query, 1, &api, "fts5_api_ptr", NULL));
    txn_row(txn, query);
    if (api)
        txn_check(txn, api->xCreateFunction(api, "match_count", NULL, count_matches, NULL));
    txn->store->can_rank = !txn->failed;
}

/* The sessions that a search keeps to. */
struct scope {
    int64_t session; /* -1: any */
    const char *cwd;
    int64_t *messages; /* their keys in order, or NULL until they are needed */
    size_t count;      /* of those that a search has not passed yet */
};

/* For a query of `entries e` that binds the scope's session as ?1 and its folder as ?2. */
#define IN_SCOPE                                                                                             \
    "e.sequence IS NOT NULL AND NOT (SELECT state FROM sessions WHERE key = e.session) AND (?1 IS NULL OR "  \
    "e.session = ?1)"                                                                                        \
    " AND (?2 IS NULL OR (SELECT cwd FROM sessions WHERE key = e.session) = ?2)"

static int by_key(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void read_scope(struct txn *txn, struct scope *scope)
{
    const char *sql =
        scope->session >= 0
            ? "SELECT message FROM entries WHERE session = ?1 AND (?2 IS NULL OR"
              " (SELECT cwd FROM sessions WHERE key = ?1) = ?2)"
            : "SELECT message FROM sessions s CROSS JOIN entries ON session = s.key WHERE cwd = ?2";
    struct buf keys = {0};
    buf_reserve(&keys, 0);
    for (sqlite3_stmt *row = txn_query(txn, sql, "ks", scope->session, scope->cwd); txn_row(txn, row);)
        buf_add(&keys, &(int64_t){sqlite3_column_int64(row, 0)}, sizeof(int64_t));
    scope->messages = (int64_t *)(void *)keys.data;
    scope->count = keys.length / sizeof(int64_t);
    qsort(scope->messages, scope->count, sizeof(int64_t), by_key);
}

/* The newest message of the scope from `key` back, or 0. Keys must come newest first. */
static int64_t scope_seek(struct txn *txn, struct scope *scope, int64_t key)
{
    if (!scope->messages)
        read_scope(txn, scope);
    while (scope->count && scope->messages[scope->count - 1] > key)
        scope->count--;
    return scope->count ? scope->messages[scope->count - 1] : 0;
}

static bool scope_has(struct txn *txn, struct scope *scope, int64_t key)
{
    if (scope->messages)
        return scope_seek(txn, scope, key) == key;
    return (scope->session < 0 && !scope->cwd) ||
           txn_int(txn,
                   "SELECT 1 FROM entries e INDEXED BY entries_by_message WHERE message = ?3 AND " IN_SCOPE,
                   "ksi", scope->session, scope->cwd, key) > 0;
}

/* {message key: how often it matches} for the newest matches in the scope. A common word matches most of the
 * store, so after a long run of matches outside the scope the search leaps to the scope's next message. */
static json_t *newest_matches(struct txn *txn, const char *match, struct scope *scope, size_t most)
{
    static const char matches_from[] = "SELECT rowid, match_count(search) FROM search"
                                       " WHERE search MATCH ? AND rowid <= ? ORDER BY rowid DESC";
    json_t *found = json_object();
    sqlite3_stmt *row = txn_query(txn, matches_from, "si", match, INT64_MAX);
    for (int misses = 0; json_object_size(found) < most && txn_row(txn, row);) {
        int64_t key = sqlite3_column_int64(row, 0);
        if (scope_has(txn, scope, key)) {
            json_put(found, txn_text(txn, row, 0), json_integer(sqlite3_column_int64(row, 1)));
            misses = 0;
        } else if (++misses == MISSES_BEFORE_LEAP) {
            row = txn_query(txn, matches_from, "si", match, scope_seek(txn, scope, key));
            misses = 0;
        }
    }
    return found;
}

/* FTS5's own bm25 reads every match of a word to weigh it, which takes seconds for a common one in a large
 * store. This is its formula without those weights, over the newest matches. */
static const char best_matches[] =
    "SELECT s.id, s.title, e.message, EXISTS (SELECT 1 FROM entries INDEXED BY entries_by_message"
    "  WHERE message = e.message AND session = s.key AND removed_in IS NULL) AS live"
    " FROM json_each(?3) found CROSS JOIN messages m ON m.key = CAST(found.key AS INTEGER)"
    " CROSS JOIN entries e INDEXED BY entries_by_message ON e.message = m.key"
    " CROSS JOIN sessions s ON s.key = e.session WHERE " IN_SCOPE " AND NOT (?5 AND m.audience IS 'user')"
    " ORDER BY found.value / (found.value + 0.3 + 0.9 * m.word_count / 100) DESC, live DESC, m.key DESC,"
    " s.key DESC LIMIT ?4";

static json_t *describe_hit(struct txn *txn, sqlite3_stmt *row, const json_t *phrases)
{
    json_auto_t *message = body_read_by_key(txn, sqlite3_column_int64(row, 2));
    AUTO_BUF struct buf text = {0};
    words_append_searchable(&text, message);
    json_t *hit =
        json_pack("{s:o*,s:s*,s:s,s:b,s:o*}", "sessionId", json_text(txn_text(txn, row, 0)), "messageId",
                  message_id(message), "role", message_role_name(message_role(message)), "live",
                  sqlite3_column_int(row, 3), "title", json_text(txn_text(txn, row, 1)));
    json_object_update_new(hit, words_snippet(buf_text(&text), text.length, phrases));
    return hit;
}

json_t *store_search(struct store *store, const struct search_query *query, struct error *err)
{
    if (query->length > LONGEST_QUERY) {
        error_set(err, ERR_TOO_LARGE, "A search may be at most %d bytes long.", LONGEST_QUERY);
        err->number = LONGEST_QUERY;
        return NULL;
    }
    /* Folded words hold only letters and digits, so nothing that the user typed can be read as syntax. */
    json_auto_t *phrases = words_of_query(query->text, query->length);
    AUTO_BUF struct buf match = {0};
    json_each(phrases, i, phrase)
        buf_printf(&match, "\"%s\" ", json_string_value(phrase));

    struct txn txn = txn_begin(store, TXN_READ, err);
    struct scope scope = {.session = query->session_id ? row_session_key(&txn, query->session_id) : -1,
                          .cwd = query->cwd};
    json_t *hits = json_array();
    if (match.length) {
        register_ranking(&txn);
        size_t most = query->limit > RANKED_MATCHES ? (size_t)query->limit : RANKED_MATCHES;
        json_auto_t *found = newest_matches(&txn, match.data, &scope, most);
        AUTO_FREE char *found_text = json_encode(found);
        free(scope.messages);
        sqlite3_stmt *row = txn_query(&txn, best_matches, "kssii", scope.session, scope.cwd, found_text,
                                      query->limit, (int64_t)query->for_model);
        while (txn_row(&txn, row))
            json_array_append_new(hits, describe_hit(&txn, row, phrases));
    }
    return txn_end_with(&txn, hits);
}
