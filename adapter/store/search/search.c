/* The entry to a search, and the hits that it ends with. */
#include <string.h>

#include "base/clock.h"
#include "message/message.h"
#include "message/searchable.h"
#include "store/search/hits.h"

enum { LONGEST_QUERY = 4096 };

bool search_read_filters(const json_t *params, struct search_query *query, struct error *err)
{
    static const char *const names[] = {"agent", "file", "after", "before"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = json_get_string(params, names[i]);
        if (json_get(params, names[i]) && (!text || !*text))
            return fail(err, ERR_INVALID, "`%s` must be a string that is not empty.", names[i]);
    }
    query->agent = json_get_string(params, "agent");
    query->file = json_get_string(params, "file");
    return clock_parse_moment("`after`", json_get_string(params, "after"), &query->after, err) &&
           clock_parse_moment("`before`", json_get_string(params, "before"), &query->before, err);
}

bool search_parse_match(const char *name, enum search_match *match)
{
    *match = str_equal(name, "best") ? MATCH_BEST : MATCH_ALL;
    return *match == MATCH_BEST || str_equal(name, "all");
}

json_t *store_search(struct store *store, const struct search_query *query, struct error *err)
{
    if (query->length > LONGEST_QUERY) {
        error_set(err, ERR_TOO_LARGE, "A search may be at most %d bytes long.", LONGEST_QUERY);
        err->number = LONGEST_QUERY;
        return NULL;
    }
    struct txn txn = txn_begin(store, TXN_READ, err);
    CLEANUP(scope_free) struct search_scope scope = scope_open(&txn, query);
    return txn_end_with(&txn, query->match == MATCH_BEST ? hits_that_match_best(&scope)
                                                         : hits_with_all_words(&scope));
}

json_t *search_group_hits(const json_t *hits)
{
    json_auto_t *by_session = json_object();
    json_t *groups = json_array();
    json_each(hits, i, hit) {
        const char *id = json_get_string(hit, "sessionId");
        if (!json_get(by_session, id)) {
            json_put(by_session, id, json_array());
            json_array_append(groups, json_get(by_session, id));
        }
        json_array_append(json_get(by_session, id), hit);
    }
    return groups;
}

size_t hits_locate(const struct search_scope *scope, int64_t message, int64_t session, struct buf *found)
{
    sqlite3_stmt *row = txn_query(
        scope->txn,
        "SELECT e.session, max(e.position), max(e.removed_in IS NULL) AS live, m.word_count, m.role = 'tool'"
        " FROM messages m CROSS JOIN entries e INDEXED BY entries_by_message ON e.message = m.key"
        " CROSS JOIN sessions s ON s.key = e.session"
        " WHERE m.key = ?1 AND NOT (?2 AND m.audience IS 'user') AND NOT s.state"
        " GROUP BY e.session ORDER BY s.id IS ?3 DESC, live DESC, e.session",
        "iis", message, (int64_t)scope->query->for_model, scope->query->own_session);
    size_t count = 0;
    while ((!count || session == EVERY_SESSION) && txn_row(scope->txn, row)) {
        const struct found_message one = {.message = message,
                                          .session = sqlite3_column_int64(row, 0),
                                          .position = sqlite3_column_int64(row, 1),
                                          .is_live = sqlite3_column_int(row, 2),
                                          .word_count = sqlite3_column_int64(row, 3),
                                          .is_output = sqlite3_column_int(row, 4)};
        if (session > 0 ? one.session == session : scope_has_session(scope, one.session)) {
            buf_add(found, &one, sizeof one);
            count++;
        }
    }
    return count;
}

#define HIGHER_FIRST(a, b) (((a) < (b)) - ((a) > (b)))

static int best_first(const void *left, const void *right)
{
    const struct found_message *a = left, *b = right;
    const int orders[] = {HIGHER_FIRST(a->tier, b->tier), HIGHER_FIRST(a->score, b->score),
                          HIGHER_FIRST(a->is_live, b->is_live), HIGHER_FIRST(a->message, b->message)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return HIGHER_FIRST(a->session, b->session);
}

void hits_sort(struct buf *found)
{
    if (found->length)
        qsort(found->data, found->length / sizeof(struct found_message), sizeof(struct found_message),
              best_first);
}

/* NULL if what only the body can tell rules it out. */
static json_t *describe(const struct search_scope *scope, const struct found_message *found,
                        const struct snippet_query *words)
{
    struct txn *txn = scope->txn;
    json_auto_t *message = body_read_by_key(txn, found->message);
    int64_t time;
    if (!message ||
        (clock_parse(json_get_string(message, "createdAt"), &time) && !scope_has_time(scope, time)))
        return NULL;
    AUTO_BUF struct buf text = {0};
    (words->is_loose ? searchable_append_text : words_append_searchable)(&text, message);
    if (words->is_loose && found->is_output && searchable_quotes_history(buf_text(&text), text.length))
        return NULL;
    sqlite3_stmt *session =
        txn_query(txn, "SELECT id, title, agent, cwd FROM sessions WHERE key = ?", "i", found->session);
    if (!txn_row(txn, session))
        return NULL;

    const char *title = txn_text(txn, session, 1);
    struct snippet snippet = snippet_make(buf_text(&text), text.length, words);
    if (!snippet.has_match && words->is_loose && title && snippet_find_all(title, strlen(title), words)) {
        json_decref(snippet.members);
        snippet = snippet_make(title, strlen(title), words);
    }
    json_t *hit = json_pack(
        "{s:o*,s:s*,s:s,s:b,s:o*,s:O*,s:o*,s:o*}", "sessionId", json_text(txn_text(txn, session, 0)),
        "messageId", message_id(message), "role", message_role_name(message_role(message)), "live",
        found->is_live, "title", json_text(title), "createdAt", json_get(message, "createdAt"), "agent",
        json_text(txn_text(txn, session, 2)), "cwd", json_text(txn_text(txn, session, 3)));
    json_object_update_new(hit, snippet.members);
    if (scope->query->for_model)
        json_put(hit, "offset", json_integer((json_int_t)snippet.offset));
    return hit;
}

/* Another agent's fork repeats its parent's messages, which an import stores again. */
static bool is_copy(const json_t *hits, const json_t *hit)
{
    static const char *const keys[] = {"createdAt", "snippet", "agent", "cwd"};
    json_each(hits, i, earlier) {
        size_t same = 0;
        while (same < COUNT_OF(keys) && json_equal(json_get(earlier, keys[same]), json_get(hit, keys[same])))
            same++;
        if (same == COUNT_OF(keys) && !json_equal(json_get(earlier, "sessionId"), json_get(hit, "sessionId")))
            return true;
    }
    return false;
}

json_t *hits_describe(const struct search_scope *scope, struct buf *found, const struct snippet_query *words)
{
    hits_sort(found);
    const struct found_message *all = (const void *)found->data;
    const size_t count = found->length / sizeof *all;
    json_t *hits = json_array();
    for (size_t i = 0; i < count && (int64_t)json_array_size(hits) < scope->query->limit; i++) {
        json_auto_t *hit = describe(scope, &all[i], words);
        if (hit && !(words->is_loose && is_copy(hits, hit)))
            json_array_append(hits, hit);
    }
    return hits;
}
