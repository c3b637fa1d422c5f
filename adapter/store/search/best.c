/* MATCH_BEST: BM25 over the candidates, with a bonus for words that stand together and for a message whose
 * neighbours match too. The indexes give a first ranking, and the rows of the leading messages settle it. */
#include "store/search/candidates.h"
#include "store/search/hits.h"

enum { RANKED_AGAIN = 400, USUAL_WORDS = 100, SHORT_OUTPUT = 200, NEIGHBOURS = 2 };
enum tier { TIER_SOME_WORDS, TIER_OUTPUT_HAS_ALL, TIER_WRITING_HAS_ALL };

static const double saturation = 1.2, length_effect = 0.5; /* BM25's k1 and b */
static const double calls_weight = 0.6, output_weight = 0.4, title_weight = 1.4, passage_weight = 0.5;
static const double neighbour_share = 0.3, set_aside_weight = 0.7;

static double bm25(uint8_t occurrences, int64_t words)
{
    const double count = (double)occurrences / ONE_OCCURRENCE;
    const double length = 1 - length_effect + length_effect * (double)words / USUAL_WORDS;
    return count * (saturation + 1) / (count + saturation * length);
}

static uint32_t terms_in(const struct candidate *candidate)
{
    return candidate->terms[FIELD_CONTENT] | candidate->terms[FIELD_CALLS] | candidate->in_title;
}

/* Any large file has all of a few words somewhere, so in output and in calls they must stand together. */
static enum tier tier_of(const struct search_terms *terms, const struct candidate *candidate,
                         const struct found_message *found)
{
    const bool is_short = found->word_count + candidate->least_words[FIELD_CALLS] <= SHORT_OUTPUT;
    const uint32_t close = is_short ? terms_in(candidate) : candidate->passage;
    const uint32_t written = found->is_output ? 0 : candidate->terms[FIELD_CONTENT] | candidate->in_title;
    if (terms->needed & ~(close | written))
        return TIER_SOME_WORDS;
    return found->is_output ? TIER_OUTPUT_HAS_ALL : TIER_WRITING_HAS_ALL;
}

static void rank(const struct search_terms *terms, const struct candidate *candidate,
                 struct found_message *found)
{
    const double content_weight = found->is_output ? output_weight : 1;
    const bool has_passage = (candidate->passage & (candidate->passage - 1)) != 0;
    found->tier = (int)tier_of(terms, candidate, found);
    found->score = 0;
    for (uint32_t bits = terms_in(candidate); bits; bits &= bits - 1) {
        const int term = __builtin_ctz(bits);
        const uint32_t bit = 1U << term;
        const double ways[] = {
            content_weight * bm25(candidate->occurrences[FIELD_CONTENT][term], found->word_count),
            calls_weight *
                bm25(candidate->occurrences[FIELD_CALLS][term], candidate->least_words[FIELD_CALLS]),
            candidate->in_title & bit ? title_weight : 0};
        double best = 0;
        for (size_t i = 0; i < COUNT_OF(ways); i++)
            best = ways[i] > best ? ways[i] : best;
        if (has_passage && candidate->passage & bit)
            best += passage_weight * (candidate->terms[FIELD_CONTENT] & bit ? content_weight : calls_weight);
        found->score += terms->items[term].weight * best;
    }
}

/* A word that is rare in the store may be in every other message of one project. */
static void weigh_within_scope(struct search_terms *terms, const struct candidates *candidates, int64_t size)
{
    int64_t matches[MOST_TERMS] = {0};
    for (size_t i = 0; i < candidates->count; i++)
        for (uint32_t bits = terms_in(&candidates->items[i]); bits; bits &= bits - 1)
            matches[__builtin_ctz(bits)]++;
    for (size_t term = 0; term < terms->count; term++)
        if (candidates->complete >> term & 1)
            terms_weigh(&terms->items[term], matches[term], size);
}

static void rank_by_index(const struct search_terms *terms, const struct candidates *candidates,
                          struct buf *ranked)
{
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        struct found_message guess = {.message = candidate->message,
                                      .word_count = candidate->least_words[FIELD_CONTENT],
                                      .is_output = !candidate->is_prose && !candidate->terms[FIELD_CALLS],
                                      .index = i};
        rank(terms, candidate, &guess);
        if (!(terms->required & ~terms_in(candidate)))
            buf_add(ranked, &guess, sizeof guess);
    }
    hits_sort(ranked);
}

static void rank_by_row(const struct search_scope *scope, const struct search_terms *terms,
                        const struct candidates *candidates, const struct buf *ranked, struct buf *found)
{
    const struct found_message *guesses = (const void *)ranked->data;
    int64_t taken = 0;
    for (size_t i = 0; i < ranked->length / sizeof *guesses && taken - RANKED_AGAIN < scope->query->limit;
         i++) {
        const struct candidate *candidate = &candidates->items[guesses[i].index];
        /* A fork that was renamed is found under its own title. */
        const uint32_t only_in_title = candidate->in_title & ~candidate->terms[FIELD_CONTENT];
        if (hits_locate(scope, candidate->message, only_in_title ? candidate->titled_session : ANY_SESSION,
                        found))
            rank(terms, candidate, (struct found_message *)(void *)found->data + taken++);
    }
}

static int in_session_order(const void *left, const void *right)
{
    const struct found_message *a = left, *b = right;
    if (a->session != b->session)
        return a->session < b->session ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* An answer seldom repeats the words of its question, so neighbours share their scores. */
static void weigh_by_place(struct buf *found)
{
    struct found_message *all = (void *)found->data;
    const size_t count = found->length / sizeof *all;
    if (!count)
        return;
    qsort(all, count, sizeof *all, in_session_order);
    AUTO_FREE double *gains = xzalloc(count * sizeof *gains);
    for (size_t i = 0; i < count; i++) {
        for (size_t next = i + 1; next < count && all[next].session == all[i].session &&
                                  all[next].position - all[i].position <= NEIGHBOURS;
             next++) {
            gains[i] += all[next].score;
            gains[next] += all[i].score;
        }
    }
    for (size_t i = 0; i < count; i++) {
        all[i].score += neighbour_share * (all[i].is_output ? output_weight : 1) * gains[i];
        all[i].score *= all[i].is_live ? 1 : set_aside_weight;
    }
}

json_t *hits_that_match_best(struct search_scope *scope)
{
    CLEANUP(terms_free) struct search_terms terms = {0};
    CLEANUP(candidates_free) struct candidates candidates = {0};
    AUTO_BUF struct buf ranked = {0}, found = {0};
    terms_read(&terms, scope);
    candidates_gather(&candidates, scope, &terms);
    weigh_within_scope(&terms, &candidates, scope->size);
    rank_by_index(&terms, &candidates, &ranked);
    rank_by_row(scope, &terms, &candidates, &ranked, &found);
    weigh_by_place(&found);
    const struct snippet_query patterns = terms_as_patterns(&terms);
    return hits_describe(scope, &found, &patterns);
}
