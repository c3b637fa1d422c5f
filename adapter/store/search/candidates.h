/* The messages that MATCH_BEST ranks, with what the indexes tell of each. */
#pragma once
#include "store/search/terms.h"

/* Where in a message a term stands. */
enum candidate_field { FIELD_CONTENT, FIELD_CALLS, FIELD_COUNT };

/* One exact occurrence of a term counts this much, and another form of it less. */
enum { ONE_OCCURRENCE = 10 };

struct candidate {
    int64_t message;
    uint8_t occurrences[FIELD_COUNT][MOST_TERMS];
    uint32_t terms[FIELD_COUNT]; /* bits */
    uint32_t passage;            /* the weightiest terms that stand close together */
    uint32_t in_title;
    int64_t titled_session; /* whose title that is */
    int least_words[FIELD_COUNT];
    bool is_prose; /* known to be a prompt or a reply with a match in its text or its session's title */
};

struct candidates {
    struct candidate *items;
    size_t count;
    uint32_t complete; /* the terms of which every match in the scope is here */
    /* The rest is private. */
    uint32_t *slots; /* a hash table by message, of indexes from 1 */
    size_t capacity;
};

/* Fills zeroed `candidates` with every match of the rarest terms, and some of the newest of the others. */
void candidates_gather(struct candidates *candidates, struct search_scope *scope, struct search_terms *terms);
void candidates_free(struct candidates *candidates);
