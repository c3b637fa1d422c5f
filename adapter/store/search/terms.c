#include "store/search/terms.h"

#include <math.h>
#include <string.h>

#include "message/words.h"

enum {
    SHORTEST_BEGINNING = 4,
    SHORTEST_ROOT = 3,
    /* FTS5 reads every match of a prefix before it gives the first. */
    MOST_MATCHES_FOR_PREFIX = 20000,
    /* A word that more messages have says next to nothing, and takes the longest to look for. */
    MOST_MATCHES = 150000,
    MOST_MATCHES_FOR_FILLER = 20000,
};
static const float beginning_weight = 0.4F;
static const double hint_weight = 0.4;

/* The words that a question is built of, in English, with the ends of "it's" and "we've". In other languages
 * only their frequency speaks against such words. */
static const char stop_words[] =
    " a about after all also am an and any are as at be because been before being but by can could d did "
    "didn do"
    " does doesn doing don for from had has have having he her hers him his how i if in into is isn it its "
    "just"
    " ll m me my of on or our re s she should so some t than that the their them then there these they this"
    " those to us ve was wasn we were what when where which while who whom whose why will with would you "
    "your ";

/* Reading the query */

struct term_list {
    struct search_terms *terms;
    bool takes_stop_words;
};

static void term_free(struct search_term *term)
{
    free(term->words);
    free(term->parts);
    for (size_t index = 0; index < INDEX_COUNT; index++)
        buf_free(&term->in[index].expression);
}

static bool is_stop_word(const char *words)
{
    AUTO_FREE char *framed = xasprintf(" %s", words);
    return strchr(words, ' ')[1] == '\0' && strstr(stop_words, framed);
}

/* Which terms a long text keeps: a long word is likely to be a rare one. */
static size_t priority_of(enum term_kind kind, const char *words)
{
    return kind == TERM_REQUIRED ? SIZE_MAX : kind == TERM_WORD ? strlen(words) : (size_t)(kind == TERM_HINT);
}

static void add_term(const struct term_list *list, enum term_kind kind, const char *words, const char *parts)
{
    struct search_terms *terms = list->terms;
    if (kind != TERM_REQUIRED && !list->takes_stop_words && is_stop_word(words))
        kind = TERM_FILLER;
    struct search_term *least = &terms->items[0];
    for (struct search_term *term = terms->items; term < terms->items + terms->count; term++) {
        if (str_equal(term->words, words)) {
            term->kind = priority_of(kind, words) > priority_of(term->kind, words) ? kind : term->kind;
            return;
        }
        if (priority_of(term->kind, term->words) <= priority_of(least->kind, least->words))
            least = term;
    }
    if (terms->count < MOST_TERMS)
        least = &terms->items[terms->count++];
    else if (priority_of(kind, words) <= priority_of(least->kind, least->words))
        return;
    term_free(least);
    *least = (struct search_term){.kind = kind, .words = xstrdup(words), .parts = xstrdup(parts)};
}

static void add_word(const struct term_list *list, const struct word_reader *run, const char *word)
{
    AUTO_BUF struct buf parts = {0};
    words_append_parts(&parts, run);
    add_term(list, TERM_WORD, word, parts.data);
    for (const char *part = buf_text(&parts); *part; part = strchr(part, ' ') + 1) {
        AUTO_FREE char *one = xmemdup(part, strcspn(part, " ") + 1);
        add_term(list, TERM_HINT, one, NULL);
    }
}

/* Where a script has no spaces, each pair of neighbouring characters stands for a word. */
static void add_run(const struct term_list *list, struct word_reader run)
{
    AUTO_BUF struct buf words = {0};
    size_t count = 0, previous = 0;
    for (size_t start = 0; words_read(&run, &words); previous = start, start = words.length, count++) {
        const char *word = words.data + start;
        struct word_reader ahead = run;
        AUTO_BUF struct buf next = {0};
        if (!words_is_by_itself(word))
            add_word(list, &run, word);
        else if (count && words_is_by_itself(words.data + previous))
            add_term(list, TERM_WORD, words.data + previous, NULL);
        else if (!words_read(&ahead, &next) || !words_is_by_itself(next.data))
            add_term(list, TERM_WORD, word, NULL);
    }
    if (count > 1 && count <= MOST_SPELLINGS && strlen(words.data + previous) > strlen("s "))
        add_term(list, TERM_HINT, words.data, NULL);
}

static void add_runs(const struct term_list *list, const struct search_query *query)
{
    for (struct query_reader r = {.text = query->text, .length = query->length}; words_next_run(&r);) {
        AUTO_BUF struct buf phrase = {0};
        if (!r.is_quoted)
            add_run(list, r.run);
        else if (words_fold(&phrase, r.run.text, r.run.length))
            add_term(list, TERM_REQUIRED, phrase.data, NULL);
    }
}

/* Spellings */

static void add_spelling(struct term_spellings *in, float weight, const char *start, size_t length,
                         const char *end)
{
    AUTO_FREE char *phrase = xasprintf("\"%.*s%s", (int)length, start, end);
    if (strstr(buf_text(&in->expression), phrase))
        return;
    buf_printf(&in->expression, "%s%s", in->count ? " OR " : "", phrase);
    in->weights[in->count++] = weight;
}

static void spell_exactly(struct search_term *term, const struct search_scope *scope, enum search_index index)
{
    struct term_spellings *in = &term->in[index];
    add_spelling(in, 1, term->words, strlen(term->words) - 1, "\"");
    if (term->parts)
        add_spelling(in, 1, term->parts, strlen(term->parts) - 1, "\"");
    if (matches_may_have_phrase(scope, index, term->words))
        in->matches = matches_estimate(scope, index, in->expression.data);
}

static int64_t matches_of(const struct search_term *term)
{
    const int64_t exact = term->in[INDEX_EXACT].matches, stems = term->in[INDEX_STEMS].matches;
    return exact > stems ? exact : stems;
}

/* The index of stems finds other forms by itself. In the other one, where tool output is, they are taken to
 * be the words that begin with the same root, or for a short or common root those with the usual endings. */
static void spell_loosely(struct search_term *term, const struct search_scope *scope)
{
    static const char *const endings[] = {"\"", "s\"", "es\"", "ed\"", "ing\""};
    struct term_spellings *exact = &term->in[INDEX_EXACT], *stems = &term->in[INDEX_STEMS];
    const size_t length = strlen(term->words) - 1,
                 root = matches_root_length(scope->txn, term->words, length);
    if (root < SHORTEST_ROOT || matches_of(term) > MOST_MATCHES)
        return;
    term->root = root;
    AUTO_FREE char *root_word = xasprintf("\"%.*s\"", (int)root, term->words);
    const bool is_rare =
        matches_of(term) < MOST_MATCHES_FOR_PREFIX &&
        (root == length || matches_estimate(scope, INDEX_EXACT, root_word) < MOST_MATCHES_FOR_PREFIX);
    term->any_ending = is_rare && (root >= SHORTEST_BEGINNING || !matches_of(term));
    if (term->any_ending) {
        add_spelling(exact, terms_other_form_weight, term->words, root, "\"*");
        add_spelling(stems, beginning_weight, term->words, length, "\"*");
        stems->matches = matches_estimate(scope, INDEX_STEMS, stems->expression.data);
    } else {
        for (size_t i = 0; i < COUNT_OF(endings); i++)
            add_spelling(exact, terms_other_form_weight, term->words, root, endings[i]);
    }
    exact->matches = matches_estimate(scope, INDEX_EXACT, exact->expression.data);
}

void terms_weigh(struct search_term *term, int64_t matches, int64_t total)
{
    const double without = total > matches ? (double)(total - matches) : 0;
    term->weight =
        (term->kind >= TERM_HINT ? hint_weight : 1) * log(1 + (without + 0.5) / ((double)matches + 0.5));
}

static void drop_commonest(struct search_terms *terms)
{
    int64_t fewest = INT64_MAX;
    for (size_t i = 0; i < terms->count; i++)
        if (terms->items[i].kind < TERM_HINT && matches_of(&terms->items[i]) &&
            matches_of(&terms->items[i]) < fewest)
            fewest = matches_of(&terms->items[i]);
    size_t kept = 0;
    for (size_t i = 0; i < terms->count; i++) {
        struct search_term *term = &terms->items[i];
        const int64_t most = term->kind == TERM_FILLER ? MOST_MATCHES_FOR_FILLER : MOST_MATCHES;
        if (term->kind != TERM_REQUIRED && matches_of(term) > most &&
            (term->kind != TERM_WORD || matches_of(term) > fewest))
            term_free(term);
        else
            terms->items[kept++] = *term;
    }
    terms->count = kept;
}

static uint32_t bits_of(const struct search_terms *terms, enum term_kind kind)
{
    uint32_t bits = 0;
    for (size_t i = 0; i < terms->count; i++)
        bits |= (uint32_t)(terms->items[i].kind == kind) << i;
    return bits;
}

void terms_read(struct search_terms *terms, const struct search_scope *scope)
{
    add_runs(&(struct term_list){terms, false}, scope->query);
    if (!bits_of(terms, TERM_WORD) && !bits_of(terms, TERM_REQUIRED))
        add_runs(&(struct term_list){terms, true}, scope->query);
    for (struct search_term *term = terms->items; term < terms->items + terms->count; term++) {
        spell_exactly(term, scope, INDEX_EXACT);
        spell_exactly(term, scope, INDEX_STEMS);
        if (term->kind == TERM_WORD && strchr(term->words, ' ')[1] == '\0' &&
            !words_is_by_itself(term->words))
            spell_loosely(term, scope);
        terms_weigh(term, matches_of(term), scope->last_key);
    }
    drop_commonest(terms);
    terms->required = bits_of(terms, TERM_REQUIRED);
    terms->needed = terms->required | bits_of(terms, TERM_WORD);
    terms->fillers = bits_of(terms, TERM_FILLER);
}

double terms_weight_of(const struct search_terms *terms, uint32_t bits)
{
    double weight = 0;
    for (; bits; bits &= bits - 1)
        weight += terms->items[__builtin_ctz(bits)].weight;
    return weight;
}

void terms_free(struct search_terms *terms)
{
    for (size_t i = 0; i < terms->count; i++)
        term_free(&terms->items[i]);
}

struct snippet_query terms_as_patterns(struct search_terms *terms)
{
    size_t count = 0;
    for (size_t i = 0; i < terms->count; i++) {
        const struct search_term *term = &terms->items[i];
        if (term->kind == TERM_FILLER)
            continue;
        terms->patterns[count++] =
            (struct snippet_pattern){term->words, term->root, term->weight, 1U << i, term->any_ending};
        if (term->parts)
            terms->patterns[count++] = (struct snippet_pattern){term->parts, 0, term->weight, 1U << i, false};
    }
    return (struct snippet_query){terms->patterns, count, true};
}
