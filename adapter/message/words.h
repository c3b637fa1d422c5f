/* Text as search sees it: words folded so that case and accents do not matter. In scripts that are
 * written without spaces each character is a word, and a phrase of them finds any longer one. */
#pragma once
#include "base/json.h"

/* Appends the text that search looks at: a prompt, a reply or a tool's output, if the user can see it. */
void words_append_searchable(struct buf *out, const json_t *message);
/* Appends the folded words of `text`, a space after each, and returns how many. */
int64_t words_fold(struct buf *out, const char *text, size_t length);

/* What else a message is remembered by, each as words_fold gives it. The index forgets a message by being
 * given these again, so the way that they are made is part of the store's format. */
enum recall_column {
    RECALL_PROSE, /* what a person or a model wrote, which is searchable too */
    RECALL_CALLS, /* the values in the arguments of calls, their titles, and the other words of diffs */
    RECALL_PARTS, /* "get user profile" for getUserProfile, from all of that and from a tool's output */
    RECALL_FILES, /* the paths that it changed, by its diffs and the locations of its edits */
    RECALL_COLUMNS,
};
struct recall_words {
    struct buf columns[RECALL_COLUMNS];
    int64_t counts[RECALL_COLUMNS];
};
void words_for_recall(struct recall_words *zeroed, const json_t *message);
int64_t words_count_recall(const struct recall_words *words);
void words_free_recall(struct recall_words *words);

/* The phrases of what a user typed, each as words_fold gives it: one for each quoted run, and one for
 * each other run without spaces, such as a file name. */
json_t *words_of_query(const char *query, size_t length);
/* {snippet, highlights: [[start, end]]}: a line around the first match, with byte offsets into it. */
json_t *words_snippet(const char *text, size_t length, const json_t *phrases);
