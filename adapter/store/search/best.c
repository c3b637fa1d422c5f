/* MATCH_BEST: BM25 over the candidates, with a bonus for words that stand together or in a neighbouring
 * message. The indexes give a first ranking, and the rows of the leading messages settle it.
 * scripts/bench/recall.mjs shows what a change of the weights does. */
#include "store/search/candidates.h"
#include "store/search/hits.h"

enum { RANKED_AGAIN = 400, USUAL_WRITING = 60, USUAL_OUTPUT = 200, NEIGHBOURS = 2 };
enum tier { TIER_SOME_WORDS, TIER_OUTPUT_HAS_ALL, TIER_WRITING_HAS_ALL };

static const double saturation = 0.8, length_effect = 0.85; /* BM25's k1 and b */
static const double calls_weight = 0.85, output_weight = 0.85, title_weight = 1.3, passage_weight = 0.8;
static const double neighbour_share = 0.3, set_aside_weight = 0.7, repeat_weight = 0.4;

static double bm25(uint8_t occurrences, int64_t words, int usual_words)
{
    const double count = (double)occurrences / (double)ONE_OCCURRENCE;
    const double length = 1 - length_effect + length_effect * (double)words / usual_words;
    return count * (saturation + 1) / (count + saturation * length);
}

static uint32_t terms_in(const struct candidate *candidate)
{
    return candidate->terms[FIELD_CONTENT] | candidate->terms[FIELD_CALLS] | candidate->in_title;
}

static uint32_t terms_together(const struct candidate *candidate, const struct found_message *found)
{
    const bool is_short = found->word_count + candidate->least_words[FIELD_CALLS] <= USUAL_OUTPUT;
    return is_short ? terms_in(candidate) : candidate->passage;
}

/* Any large file has all of a few words somewhere, so in output and in calls they must stand together. */
static enum tier tier_of(const struct search_terms *terms, const struct candidate *candidate,
                         const struct found_message *found)
{
    const uint32_t written = found->is_output ? 0 : candidate->terms[FIELD_CONTENT] | candidate->in_title;
    if (terms->needed & ~(terms_together(candidate, found) | written))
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
        const double ways[] = {content_weight * bm25(candidate->occurrences[FIELD_CONTENT][term],
                                                     found->word_count,
                                                     found->is_output ? USUAL_OUTPUT : USUAL_WRITING),
                               calls_weight * bm25(candidate->occurrences[FIELD_CALLS][term],
                                                   candidate->least_words[FIELD_CALLS], USUAL_WRITING),
                               candidate->in_title & bit ? title_weight : 0};
        double best = 0;
        for (size_t i = 0; i < COUNT_OF(ways); i++)
            best = ways[i] > best ? ways[i] : best;
        if (has_passage && candidate->passage & bit)
            best += passage_weight * (candidate->terms[FIELD_CONTENT] & bit ? content_weight : calls_weight);
        found->score += terms->items[term].weight * best;
    }
    /* So that one rare word, which may be misremembered, does not outweigh three that are right. */
    found->score *= 1 + __builtin_popcount(terms->needed & terms_together(candidate, found));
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
        if (!(terms->required & ~terms_in(candidate)) && terms_in(candidate) & ~terms->fillers)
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
        if (!hits_locate(scope, candidate->message, only_in_title ? candidate->titled_session : ANY_SESSION,
                         found))
            continue;
        struct found_message *located = (struct found_message *)(void *)found->data + taken++;
        located->index = guesses[i].index;
        rank(terms, candidate, located);
    }
}

static int in_session_order(const void *left, const void *right)
{
    const struct found_message *a = left, *b = right;
    if (a->session != b->session)
        return a->session < b->session ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* The part of a neighbour's score that is for terms which the message itself lacks. */
static double lent_by(const struct search_terms *terms, const struct candidates *candidates,
                      const struct found_message *neighbour, const struct found_message *to)
{
    const uint32_t there = terms_in(&candidates->items[neighbour->index]);
    const uint32_t lacking = there & ~terms_in(&candidates->items[to->index]);
    return neighbour->score * terms_weight_of(terms, lacking) / terms_weight_of(terms, there);
}

/* An answer seldom repeats the words of its question. */
static void weigh_by_place(const struct search_terms *terms, const struct candidates *candidates,
                           struct found_message *all, size_t count)
{
    qsort(all, count, sizeof *all, in_session_order);
    AUTO_FREE double *gains = xzalloc(count * sizeof *gains);
    for (size_t i = 0; i < count; i++) {
        for (size_t next = i + 1; next < count && all[next].session == all[i].session &&
                                  all[next].position - all[i].position <= NEIGHBOURS;
             next++) {
            gains[i] += lent_by(terms, candidates, &all[next], &all[i]);
            gains[next] += lent_by(terms, candidates, &all[i], &all[next]);
        }
    }
    for (size_t i = 0; i < count; i++)
        all[i].score = (all[i].score + neighbour_share * gains[i]) * (all[i].is_live ? 1 : set_aside_weight);
}

/* As far as the index tells: as long, and with the same matches up to the same place. */
static bool says_the_same(const struct candidates *candidates, const struct found_message *a,
                          const struct found_message *b)
{
    const struct candidate *x = &candidates->items[a->index], *y = &candidates->items[b->index];
    return a->word_count == b->word_count && a->is_output == b->is_output &&
           memcmp(x->least_words, y->least_words, sizeof x->least_words) == 0 &&
           memcmp(x->occurrences, y->occurrences, sizeof x->occurrences) == 0;
}

/* A file that was read ten times, or a command that was run ten times, would fill a page of hits. */
static void weigh_repeats(const struct candidates *candidates, struct found_message *best_first, size_t count)
{
    for (struct found_message *found = best_first; found < best_first + count; found++) {
        const struct found_message *first = best_first;
        while (!says_the_same(candidates, first, found))
            first++;
        if (first < found && !candidates->items[found->index].is_prose)
            found->score *= repeat_weight;
    }
}

/* However often output repeats its words, it stays below a prompt or a reply that has them together. */
static void keep_output_below_writing(const struct search_terms *terms, const struct candidates *candidates,
                                      struct found_message *all, size_t count)
{
    for (const struct found_message *writing = all; writing < all + count; writing++) {
        const struct candidate *candidate = &candidates->items[writing->index];
        const uint32_t written = terms_together(candidate, writing) & candidate->terms[FIELD_CONTENT];
        for (struct found_message *other = all; !writing->is_output && other < all + count; other++)
            if (other->is_output && other->tier == writing->tier && other->score >= writing->score &&
                !(terms_in(&candidates->items[other->index]) & ~(written | terms->fillers)))
                other->score = writing->score - 1e-6 / (1 + other->score);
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
    const size_t count = found.length / sizeof(struct found_message);
    if (count) {
        weigh_by_place(&terms, &candidates, (void *)found.data, count);
        hits_sort(&found);
        weigh_repeats(&candidates, (void *)found.data, count);
        keep_output_below_writing(&terms, &candidates, (void *)found.data, count);
    }
    const struct snippet_query patterns = terms_as_patterns(&terms);
    return hits_describe(scope, &found, &patterns);
}
