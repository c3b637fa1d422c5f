#include "store/search/candidates.h"

enum {
    MATCHES_READ = 10000, /* from each index, for the rarest terms */
    NEWEST_READ = 2000,   /* for a term that is too common to read whole */
    ENOUGH = 150,
    PASSAGE_WORDS = 30,
    TITLES_TAKEN = 100,
};

static uint32_t *find_slot(const struct candidates *all, int64_t message)
{
    const size_t mask = 2 * all->capacity - 1;
    size_t at = (size_t)((uint64_t)message * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;
    while (all->slots[at] && all->items[all->slots[at] - 1].message != message)
        at = (at + 1) & mask;
    return &all->slots[at];
}

static struct candidate *find_or_add(struct candidates *all, int64_t message)
{
    if (all->count == all->capacity) {
        all->capacity = all->capacity ? 2 * all->capacity : 256;
        all->items = xrealloc(all->items, all->capacity * sizeof *all->items);
        free(all->slots);
        all->slots = xzalloc(2 * all->capacity * sizeof *all->slots);
        for (uint32_t i = 0; i < all->count; i++)
            *find_slot(all, all->items[i].message) = i + 1;
    }
    uint32_t *slot = find_slot(all, message);
    if (!*slot) {
        all->items[all->count++] = (struct candidate){.message = message};
        *slot = (uint32_t)all->count;
    }
    return &all->items[*slot - 1];
}

void candidates_free(struct candidates *candidates)
{
    free(candidates->items);
    free(candidates->slots);
}

/* The same occurrence is met in both indexes and under several spellings, so the greatest count stands. */
static void note_term(struct candidate *candidate, enum candidate_field field, int term, float count)
{
    const float scaled = count * (float)ONE_OCCURRENCE;
    const uint8_t occurrences = scaled < UINT8_MAX ? (uint8_t)scaled : UINT8_MAX;
    if (occurrences > candidate->occurrences[field][term])
        candidate->occurrences[field][term] = occurrences;
    candidate->terms[field] |= 1U << term;
}

/* Matches in one index */

struct index_reader {
    struct candidates *candidates;
    struct search_scope *scope;
    const struct search_terms *terms;
    enum search_index index;
    /* By phrase, from the first whose places are read. */
    int first_phrase;
    struct {
        int term;
        float weight;
    } phrases[MOST_TERMS * MOST_SPELLINGS];
};

static int in_text_order(const void *left, const void *right)
{
    const struct match_place *a = left, *b = right;
    return a->column != b->column ? a->column - b->column : a->offset - b->offset;
}

/* By now each place's `phrase` is its term. */
static void note_passage(const struct search_terms *terms, struct candidate *candidate,
                         struct match_place *places, size_t count)
{
    qsort(places, count, sizeof *places, in_text_order);
    int inside[MOST_TERMS] = {0};
    uint32_t bits = 0;
    double best = terms_weight_of(terms, candidate->passage);
    for (size_t first = 0, last = 0; last < count; last++) {
        for (; places[first].column != places[last].column ||
               places[last].offset - places[first].offset > PASSAGE_WORDS;
             first++)
            if (!--inside[places[first].phrase])
                bits &= ~(1U << places[first].phrase);
        if (inside[places[last].phrase]++)
            continue;
        bits |= 1U << places[last].phrase;
        const double weight = terms_weight_of(terms, bits);
        if (weight > best) {
            best = weight;
            candidate->passage = bits;
        }
    }
}

static void note_match(void *ctx, int64_t message, struct match_place *places, size_t count)
{
    struct index_reader *reader = ctx;
    struct candidate *candidate = find_or_add(reader->candidates, message);
    uint32_t met = 0;
    for (size_t first = 0, next; first < count; first = next) {
        const int phrase = places[first].phrase, column = places[first].column;
        const int term = reader->phrases[phrase - reader->first_phrase].term;
        for (next = first; next < count && places[next].phrase == phrase && places[next].column == column;
             next++)
            places[next].phrase = term;
        const enum candidate_field field =
            column == RECALL_CALLS || column == RECALL_FILES ? FIELD_CALLS : FIELD_CONTENT;
        /* Where the content has the very word, the other index tells so. */
        const float form =
            reader->index == INDEX_STEMS && field == FIELD_CONTENT ? terms_other_form_weight : 1;
        note_term(candidate, field, term,
                  form * (float)(next - first) * reader->phrases[phrase - reader->first_phrase].weight);
        if (places[next - 1].offset >= candidate->least_words[field])
            candidate->least_words[field] = places[next - 1].offset + 1;
        candidate->is_prose |= reader->index == INDEX_STEMS && column == RECALL_PROSE;
        met |= 1U << term;
    }
    if (met & (met - 1))
        note_passage(reader->terms, candidate, places, count);
    else if (!candidate->passage)
        candidate->passage = met;
}

/* Returns the number of phrases that it wrote. */
static int append_terms(struct buf *out, struct index_reader *reader, uint32_t bits, const char *joint)
{
    int phrases = 0;
    for (buf_putc(out, '('); bits; bits &= bits - 1) {
        const int term = __builtin_ctz(bits);
        const struct term_spellings *in = &reader->terms->items[term].in[reader->index];
        buf_printf(out, "%s(%s)", phrases ? joint : "", in->expression.data);
        for (size_t i = 0; i < in->count; i++, phrases++) {
            reader->phrases[phrases].term = term;
            reader->phrases[phrases].weight = in->weights[i];
        }
    }
    buf_putc(out, ')');
    return phrases;
}

/* Reads the messages that have the `selecting` terms, with the places of all the `present` ones. */
static bool read_matches(struct index_reader *reader, uint32_t selecting, const char *joint, uint32_t present,
                         size_t most)
{
    AUTO_BUF struct buf expression = {0};
    reader->first_phrase = append_terms(&expression, reader, selecting, joint);
    if (selecting == present) {
        reader->first_phrase = 0;
    } else {
        buf_puts(&expression, " AND ");
        append_terms(&expression, reader, present, " OR ");
    }
    return matches_walk(reader->scope, &(struct match_walk){reader->index, expression.data,
                                                            reader->first_phrase, most, note_match, reader});
}

static int64_t matches_in(const struct index_reader *reader, int term)
{
    return reader->terms->items[term].in[reader->index].matches;
}

static int rarest_of(const struct index_reader *reader, uint32_t bits)
{
    int rarest = __builtin_ctz(bits);
    for (; bits; bits &= bits - 1)
        if (matches_in(reader, __builtin_ctz(bits)) < matches_in(reader, rarest))
            rarest = __builtin_ctz(bits);
    return rarest;
}

/* Taking the newest matches of all the terms together would let a common word crowd out the old match of a
 * rare one. Returns the terms that it read whole. */
static uint32_t read_index(struct index_reader *reader)
{
    const struct search_terms *terms = reader->terms;
    uint32_t present = 0, rare = 0;
    for (int term = 0; term < (int)terms->count; term++)
        present |= (uint32_t)(matches_in(reader, term) > 0) << term;
    if (terms->required) {
        if ((present & terms->required) == terms->required)
            read_matches(reader, terms->required, " AND ", present, MATCHES_READ);
        return 0;
    }
    const uint32_t telling = present & ~terms->fillers;
    for (int64_t room = MATCHES_READ; rare != telling;) {
        const int term = rarest_of(reader, telling & ~rare);
        if ((room -= matches_in(reader, term)) < 0)
            break;
        rare |= 1U << term;
    }
    const size_t known = reader->candidates->count;
    uint32_t whole = ~present;
    if (rare && read_matches(reader, rare, " OR ", present, 2 * MATCHES_READ))
        whole |= rare;
    const uint32_t needed = terms->needed;
    if (!(whole & needed) && (needed & (needed - 1)))
        read_matches(reader, needed, " AND ", present, NEWEST_READ);
    /* In a narrow scope a query starts again at each session, which is slow with many terms. */
    const bool is_narrow =
        reader->scope->size < reader->scope->last_key / 2 && reader->scope->last_key > MATCHES_READ;
    for (uint32_t rest = telling & ~rare; rest && reader->candidates->count - known < ENOUGH;) {
        const uint32_t bit = 1U << rarest_of(reader, rest);
        whole |= read_matches(reader, bit, " OR ", is_narrow ? bit : present, NEWEST_READ) ? bit : 0;
        rest &= ~bit;
    }
    return whole;
}

/* Titles. They change and are few, so they are read rather than kept in an index. A title's words count as
 * words of the session's first message. */

struct title_match {
    int64_t session;
    uint32_t terms;
    double weight;
};

static int weightiest_first(const void *left, const void *right)
{
    const struct title_match *a = left, *b = right;
    if (a->weight < b->weight || a->weight > b->weight)
        return a->weight < b->weight ? 1 : -1;
    return a->session < b->session ? 1 : -1;
}

static void note_title(struct candidates *candidates, struct search_scope *scope,
                       const struct search_terms *terms, const struct title_match *title)
{
    const int64_t message = txn_int(
        scope->txn,
        "SELECT m.key FROM entries e CROSS JOIN messages m ON m.key = e.message WHERE e.session = ? AND"
        " m.role IN ('user', 'assistant') AND m.audience IS NULL ORDER BY e.position, e.added_in DESC",
        "i", title->session);
    if (message < 0 || !scope_has_message(scope, message))
        return;
    struct candidate *candidate = find_or_add(candidates, message);
    candidate->in_title |= title->terms;
    candidate->titled_session = title->session;
    candidate->is_prose = true;
    if (title->weight > terms_weight_of(terms, candidate->passage))
        candidate->passage = title->terms;
}

static void match_titles(struct txn *txn, sqlite3_stmt *row, const struct search_terms *terms,
                         const struct snippet_query *patterns, struct buf *found)
{
    while (txn_row(txn, row)) {
        const struct span title = txn_bytes(txn, row, 0);
        const uint32_t bits = title.start ? snippet_find_all(title.start, title.length, patterns) : 0;
        if (bits)
            buf_add(found,
                    &(struct title_match){sqlite3_column_int64(row, 1), bits, terms_weight_of(terms, bits)},
                    sizeof(struct title_match));
    }
}

static void read_titles(struct candidates *candidates, struct search_scope *scope, struct search_terms *terms)
{
    struct txn *txn = scope->txn;
    const struct snippet_query patterns = terms_as_patterns(terms);
    AUTO_BUF struct buf found = {0};
    const int64_t *keys = (const void *)scope->sessions.data;
    for (size_t i = 0; i < scope->sessions.length / sizeof *keys; i++)
        match_titles(txn, txn_query(txn, "SELECT title, key FROM sessions WHERE key = ?", "i", keys[i]),
                     terms, &patterns, &found);
    if (!scope->limits_sessions)
        match_titles(txn, txn_query(txn, "SELECT title, key FROM sessions", ""), terms, &patterns, &found);
    struct title_match *matches = (void *)found.data;
    const size_t count = found.length / sizeof *matches;
    if (count)
        qsort(matches, count, sizeof *matches, weightiest_first);
    const int64_t most = scope->query->limit > TITLES_TAKEN ? scope->query->limit : TITLES_TAKEN;
    for (size_t i = 0; i < count && (int64_t)i < most; i++)
        note_title(candidates, scope, terms, &matches[i]);
}

void candidates_gather(struct candidates *candidates, struct search_scope *scope, struct search_terms *terms)
{
    if (!terms->count)
        return;
    struct index_reader reader = {candidates, scope, terms, .index = INDEX_STEMS};
    candidates->complete = read_index(&reader);
    reader.index = INDEX_EXACT;
    candidates->complete &= read_index(&reader);
    read_titles(candidates, scope, terms);
}
