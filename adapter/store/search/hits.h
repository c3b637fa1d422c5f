/* From a matching message to a hit. */
#pragma once
#include "message/snippet.h"
#include "store/search/scope.h"

/* A message in one session. */
struct found_message {
    int64_t message, session, position;
    int64_t word_count;
    bool is_live, is_output;
    int tier;     /* a higher one comes first, whatever the score */
    double score; /* then a higher one, then what is live, then the newer */
    size_t index; /* the caller's */
};

/* In place of a session's key. One is chosen in this order: the one that asks, where the message is live,
 * the oldest. */
enum { EVERY_SESSION = -1, ANY_SESSION = 0 };
/* Appends a struct found_message for the message in that session of the scope. Returns how many. */
size_t hits_locate(const struct search_scope *scope, int64_t message, int64_t session, struct buf *found);
void hits_sort(struct buf *found);
/* Sorts what was found, and describes as many as the query wants. A new reference. */
json_t *hits_describe(const struct search_scope *scope, struct buf *found, const struct snippet_query *words);

/* The two ways to match. Each returns hits_describe's result. */
json_t *hits_with_all_words(struct search_scope *scope);
json_t *hits_that_match_best(struct search_scope *scope);
