/* A query for MATCH_BEST as weighed terms, each with the ways in which the indexes may spell it. */
#pragma once
#include "message/snippet.h"
#include "store/search/matches.h"

enum { MOST_TERMS = 24, MOST_SPELLINGS = 8 };

static const float terms_other_form_weight = 0.6F;

enum term_kind {
    TERM_WORD,     /* one of "all the words" */
    TERM_REQUIRED, /* it stood in quotes */
    TERM_HINT,     /* only adds to the score: a part of a name, or the words of a path in their order */
    TERM_FILLER,   /* a word such as "the": a hint that makes no hit by itself */
};

struct term_spellings {
    struct buf expression; /* FTS5 phrases, joined by OR */
    float weights[MOST_SPELLINGS];
    size_t count;
    int64_t matches; /* in the store, roughly */
};

struct search_term {
    enum term_kind kind;
    char *words; /* folded */
    char *parts; /* of a name such as getUserProfile, or NULL */
    size_t root; /* for these two, see struct snippet_pattern */
    bool any_ending;
    struct term_spellings in[INDEX_COUNT];
    double weight; /* greater for a rare one */
};

struct search_terms {
    struct search_term items[MOST_TERMS];
    size_t count;
    uint32_t fillers;
    uint32_t needed, required; /* bits by index: what "all the words" are, and what every hit must have */
    struct snippet_pattern patterns[2 * MOST_TERMS];
};

/* Fills zeroed `terms`. Of a long text it takes the longest words. */
void terms_read(struct search_terms *terms, const struct search_scope *scope);
void terms_free(struct search_terms *terms);
/* Sets the weight of a term that `matches` of `total` messages have. */
void terms_weigh(struct search_term *term, int64_t matches, int64_t total);
double terms_weight_of(const struct search_terms *terms, uint32_t bits);
/* Without the fillers. Borrows from `terms`. */
struct snippet_query terms_as_patterns(struct search_terms *terms);
