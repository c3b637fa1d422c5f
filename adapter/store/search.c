/* Full-text search. */
#include "message/message.h"
#include "message/words.h"
#include "store/rows.h"

enum { LONGEST_QUERY = 4096, RANKED_MATCHES = 2000 };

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

/* FTS5's own bm25 reads every match of a word to weigh it, which takes seconds for a common one in a large
 * store. This is its formula without those weights, over the newest matches. */
static const char best_matches[] =
    "SELECT s.id, s.title, message, EXISTS (SELECT 1 FROM entries INDEXED BY entries_by_message"
    "  WHERE message = found.message AND session = s.key AND removed_in IS NULL) AS live"
    " FROM (SELECT e.session, e.message, match_count(search) AS matches FROM search"
    "  CROSS JOIN entries e INDEXED BY entries_by_message ON e.message = search.rowid"
    "  WHERE search MATCH ?1 AND search.rowid BETWEEN ?2 AND ?3 AND e.sequence IS NOT NULL"
    "  AND (?4 IS NULL OR e.session = ?4)"
    "  AND (?5 IS NULL OR e.session IN (SELECT key FROM sessions WHERE cwd = ?5))"
    "  ORDER BY search.rowid DESC LIMIT max(?6, ?7)) found"
    " CROSS JOIN messages m ON m.key = found.message CROSS JOIN sessions s ON s.key = found.session"
    " ORDER BY matches / (matches + 0.3 + 0.9 * m.word_count / 100) DESC, live DESC, message DESC, s.key "
    "DESC LIMIT ?7";

static json_t *describe_hit(struct txn *txn, sqlite3_stmt *row, const json_t *phrases)
{
    json_auto_t *message = body_read_by_key(txn, sqlite3_column_int64(row, 2));
    AUTO_BUF struct buf text = {0};
    words_append_searchable(&text, message);
    json_t *hit = json_pack("{s:o*,s:s*,s:s,s:b,s:o*}", "sessionId", json_text(column_text(txn, row, 0)),
                            "messageId", message_id(message), "role", role_name(message_role(message)),
                            "live", sqlite3_column_int(row, 3), "title", json_text(column_text(txn, row, 1)));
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
    int64_t session = -1, first = 0, last = INT64_MAX;
    if (query->session_id) {
        session = session_key(&txn, query->session_id);
        first = txn_int(&txn, "SELECT min(message) FROM entries WHERE session = ?", "i", session);
        last = txn_int(&txn, "SELECT max(message) FROM entries WHERE session = ?", "i", session);
    }
    json_t *hits = json_array();
    if (match.length) {
        register_ranking(&txn);
        sqlite3_stmt *row = txn_query(&txn, best_matches, "siiksii", match.data, first, last, session,
                                      query->cwd, (int64_t)RANKED_MATCHES, query->limit);
        while (txn_row(&txn, row))
            json_array_append_new(hits, describe_hit(&txn, row, phrases));
    }
    return txn_end_with(&txn, hits);
}
