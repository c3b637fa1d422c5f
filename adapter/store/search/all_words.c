/* MATCH_ALL: the newest messages with every phrase, the densest first. */
#include "message/words.h"
#include "store/search/hits.h"
#include "store/search/matches.h"

enum { RANKED_MATCHES = 2000 };
static const double usual_words = 100;

struct strict_search {
    const struct search_scope *scope;
    struct buf repeats; /* a double for each phrase: how often it was typed */
    struct buf found;
};

/* BM25 without the weights of words. */
static void add_match(void *ctx, int64_t message, struct match_place *places, size_t count)
{
    struct strict_search *search = ctx;
    const double *repeats = (const void *)search->repeats.data;
    double matches = 0;
    for (size_t i = 0; i < count; i++)
        matches += repeats[places[i].phrase];
    const size_t first = search->found.length / sizeof(struct found_message);
    const size_t copies = hits_locate(search->scope, message, EVERY_SESSION, &search->found);
    for (size_t i = first; i < first + copies; i++) {
        struct found_message *found = (struct found_message *)(void *)search->found.data + i;
        found->score = matches / (matches + 0.3 + 0.9 * (double)found->word_count / usual_words);
    }
}

/* {folded phrase: how often it was typed}, in the order of the query. */
static json_t *count_phrases(const struct search_query *query)
{
    json_t *phrases = json_object();
    AUTO_BUF struct buf phrase = {0};
    for (struct query_reader r = {.text = query->text, .length = query->length}; words_next_run(&r);) {
        buf_truncate(&phrase, 0);
        if (words_fold(&phrase, r.run.text, r.run.length))
            json_put(phrases, phrase.data, json_integer(json_get_int(phrases, phrase.data, 0) + 1));
    }
    return phrases;
}

json_t *hits_with_all_words(struct search_scope *scope)
{
    json_auto_t *phrases = count_phrases(scope->query);
    struct strict_search search = {.scope = scope};
    AUTO_BUF struct buf expression = {0}, patterns = {0};
    bool may_match = json_object_size(phrases) > 0;
    const char *phrase;
    json_t *count;
    json_object_foreach(phrases, phrase, count) {
        may_match = may_match && matches_may_have_phrase(scope, INDEX_EXACT, phrase);
        buf_printf(&expression, "\"%s\" ", phrase);
        buf_add(&search.repeats, &(double){json_number_value(count)}, sizeof(double));
        buf_add(&patterns, &(struct snippet_pattern){.words = phrase}, sizeof(struct snippet_pattern));
    }
    const int64_t limit = scope->query->limit;
    if (may_match)
        matches_walk(scope,
                     &(struct match_walk){.index = INDEX_EXACT,
                                          .expression = expression.data,
                                          .most = limit > RANKED_MATCHES ? (size_t)limit : RANKED_MATCHES,
                                          .visit = add_match,
                                          .ctx = &search});
    json_t *hits =
        hits_describe(scope, &search.found,
                      &(struct snippet_query){(const void *)patterns.data, json_object_size(phrases), false});
    buf_free(&search.repeats);
    buf_free(&search.found);
    return hits;
}
