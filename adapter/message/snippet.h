/* Finding the words of a query in a text, to show the line where they stand. */
#pragma once
#include "base/json.h"

struct snippet_pattern {
    const char *words; /* folded */
    size_t root;       /* if not 0, other forms of the word match, which share this many bytes with it */
    double weight;     /* what it adds to the worth of a line */
    uint32_t bit;      /* patterns with the same bit count once */
    bool any_ending;   /* after the root; else only a short one */
};

struct snippet_query {
    const struct snippet_pattern *patterns;
    size_t count;
    bool is_loose; /* the parts of names match too, and the best line is shown rather than the first */
};

struct snippet {
    json_t *members; /* {snippet, highlights: [[start, end]]}, with byte offsets into it; a new reference */
    size_t offset;   /* of its first match in the text */
    bool has_match;  /* if not, it is the start of the text */
};
struct snippet snippet_make(const char *text, size_t length, const struct snippet_query *query);
/* The bits of the patterns that match anywhere in the text. */
uint32_t snippet_find_all(const char *text, size_t length, const struct snippet_query *query);
