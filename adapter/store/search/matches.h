/* Walking the matches of an FTS5 expression, newest first. FTS5's own ranking is not used: it reads every
 * match of a word to weigh it, which takes seconds for a common one in a large store. */
#pragma once
#include "store/search/scope.h"

enum search_index {
    INDEX_EXACT, /* `search`: the words of prompts, replies and tool output, as they stand */
    INDEX_STEMS, /* `recall`: see struct recall_words */
    INDEX_COUNT,
};

/* One occurrence. The phrases of an expression are numbered as they stand in it. */
struct match_place {
    int phrase, column, offset;
};

struct match_walk {
    enum search_index index;
    const char *expression;
    int first_phrase; /* those before it only select, and their places are not wanted */
    size_t most;
    /* May reorder `places`, which come phrase by phrase. */
    void (*visit)(void *ctx, int64_t message, struct match_place *places, size_t count);
    void *ctx;
};
/* Visits the newest matches in the scope. False if it stopped at `most`. */
bool matches_walk(struct search_scope *scope, const struct match_walk *walk);
/* How many messages of the store match: exact if they are few, and else judged by the newest. */
int64_t matches_estimate(const struct search_scope *scope, enum search_index index, const char *expression);
/* The length of what a folded word shares with its stem: 6 for "migrations", whose stem is "migrat". */
size_t matches_root_length(struct txn *txn, const char *word, size_t length);
/* FTS5 reads the index once for each word of a phrase, even for one word 300 times. This tries the start of
 * a long one, which mostly settles it. */
bool matches_may_have_phrase(const struct search_scope *scope, enum search_index index, const char *phrase);
