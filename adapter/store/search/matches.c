#include "store/search/matches.h"

#include <string.h>

/* Starting a query again costs about as much as passing this many matches. */
enum { MISSES_PER_LOOK = 256, WORTH_A_LEAP = 1024, SAMPLED_MATCHES = 400, TRIED_WORDS = 8 };

static const char pointer_type[] = "stet_places";

struct place_reader {
    const struct search_scope *scope;
    int first_phrase;
    struct buf places;
};

static fts5_api *find_fts5(struct txn *txn)
{
    fts5_api *api = NULL;
    sqlite3_stmt *query = txn_query(txn, "SELECT fts5(?)", "");
    if (query)
        txn_check(txn, sqlite3_bind_pointer(query, 1, &api, "fts5_api_ptr", NULL));
    txn_row(txn, query);
    return api;
}

/* xInst would sort the places of all phrases together, in quadratic time. */
static void read_places(const Fts5ExtensionApi *api, Fts5Context *fts, sqlite3_context *result, int argc,
                        sqlite3_value **argv)
{
    (void)argc;
    struct place_reader *reader = sqlite3_value_pointer(argv[0], pointer_type);
    if (!reader || !scope_may_have(reader->scope, api->xRowid(fts)))
        return;
    buf_truncate(&reader->places, 0);
    const int phrases = api->xPhraseCount(fts);
    for (struct match_place place = {.phrase = reader->first_phrase}; place.phrase < phrases;
         place.phrase++) {
        Fts5PhraseIter places;
        int code = api->xPhraseFirst(fts, place.phrase, &places, &place.column, &place.offset);
        if (code != SQLITE_OK) {
            sqlite3_result_error_code(result, code);
            return;
        }
        for (; place.column >= 0; api->xPhraseNext(fts, &places, &place.column, &place.offset))
            buf_add(&reader->places, &place, sizeof place);
    }
}

static sqlite3_stmt *query_from(struct txn *txn, const struct match_walk *walk, struct place_reader *reader,
                                int64_t newest)
{
#define PLACES_IN(index)                                                                                     \
    "SELECT rowid, read_places(" index ", ?3) FROM " index " WHERE " index " MATCH ?1 AND rowid <= ?2"       \
    " ORDER BY rowid DESC"
    fts5_api *api = txn->store->can_rank ? NULL : find_fts5(txn);
    if (api)
        txn_check(txn, api->xCreateFunction(api, "read_places", NULL, read_places, NULL));
    txn->store->can_rank |= api && !txn->failed;
    sqlite3_stmt *row = txn_query(txn, walk->index == INDEX_EXACT ? PLACES_IN("search") : PLACES_IN("recall"),
                                  "si", walk->expression, newest);
    if (!txn->failed)
        txn_check(txn, sqlite3_bind_pointer(row, 3, reader, pointer_type, NULL));
    return row;
}

bool matches_walk(struct search_scope *scope, const struct match_walk *walk)
{
    struct txn *txn = scope->txn;
    struct place_reader reader = {.scope = scope, .first_phrase = walk->first_phrase};
    size_t visited = 0;
    int64_t misses = 0, first_miss = 0;
    sqlite3_stmt *row = query_from(txn, walk, &reader, scope_seek(scope, INT64_MAX));
    while (visited < walk->most && txn_row(txn, row)) {
        const int64_t key = sqlite3_column_int64(row, 0);
        if (scope_has_message(scope, key)) {
            walk->visit(walk->ctx, key, (void *)reader.places.data,
                        reader.places.length / sizeof(struct match_place));
            visited++;
            misses = 0;
        } else if (!misses++) {
            first_miss = key;
        } else if (misses == MISSES_PER_LOOK) {
            /* A common word matches most of the store, so leap to the scope's next message. */
            const int64_t next = scope_seek(scope, key);
            if (!next || (key - next) * MISSES_PER_LOOK > (first_miss - key) * WORTH_A_LEAP)
                row = query_from(txn, walk, &reader, next);
            misses = 0;
        }
    }
    sqlite3_reset(row);
    buf_free(&reader.places);
    return visited < walk->most;
}

int64_t matches_estimate(const struct search_scope *scope, enum search_index index, const char *expression)
{
#define NEWEST_IN(index)                                                                                     \
    "SELECT count(*), min(rowid) FROM (SELECT rowid FROM " index " WHERE " index " MATCH ?"                  \
    " ORDER BY rowid DESC LIMIT ?)"
    sqlite3_stmt *row =
        txn_query(scope->txn, index == INDEX_EXACT ? NEWEST_IN("search") : NEWEST_IN("recall"), "si",
                  expression, (int64_t)SAMPLED_MATCHES);
    if (!txn_row(scope->txn, row))
        return 0;
    const int64_t count = sqlite3_column_int64(row, 0),
                  span = scope->last_key - sqlite3_column_int64(row, 1) + 1;
    return count < SAMPLED_MATCHES || span < count ? count : count * scope->last_key / span;
}

struct word_root {
    const char *word;
    size_t length;
};

static int measure_root(void *ctx, int flags, const char *stem, int length, int start, int end)
{
    (void)flags, (void)start, (void)end;
    struct word_root *root = ctx;
    size_t shared = 0;
    while (shared < root->length && shared < (size_t)length && stem[shared] == root->word[shared])
        shared++;
    root->length = shared;
    return SQLITE_OK;
}

size_t matches_root_length(struct txn *txn, const char *word, size_t length)
{
    struct word_root root = {word, length};
    fts5_api *api = find_fts5(txn);
    fts5_tokenizer porter;
    void *shared;
    Fts5Tokenizer *stemmer = NULL;
    if (api)
        txn_check(txn, api->xFindTokenizer(api, "porter", &shared, &porter));
    if (api && !txn->failed)
        txn_check(txn, porter.xCreate(shared, (const char *[]){"ascii"}, 1, &stemmer));
    if (stemmer) {
        txn_check(txn,
                  porter.xTokenize(stemmer, &root, FTS5_TOKENIZE_QUERY, word, (int)length, measure_root));
        porter.xDelete(stemmer);
    }
    return root.length;
}

bool matches_may_have_phrase(const struct search_scope *scope, enum search_index index, const char *phrase)
{
    const char *end = phrase;
    for (int words = 0; *end && words < TRIED_WORDS; words++)
        end = strchr(end, ' ') + 1;
    if (!*end)
        return true;
    AUTO_FREE char *start = xasprintf("\"%.*s\"", (int)(end - phrase), phrase);
    return matches_estimate(scope, index, start) > 0;
}
