/* Text as search sees it: words folded so that case and accents do not matter. In scripts that are
 * written without spaces each character is a word, and a phrase of them finds any longer one. */
#pragma once
#include "base/json.h"

/* Appends the text that search looks at: a prompt, a reply or a tool's output, if the user can see it. */
void words_append_searchable(struct buf *out, const json_t *message);
/* Appends the folded words of `text`, a space after each, and returns how many. */
int64_t words_fold(struct buf *out, const char *text, size_t length);

/* The phrases of what a user typed, each as words_fold gives it: one for each quoted run, and one for
 * each other run without spaces, such as a file name. */
json_t *words_of_query(const char *query, size_t length);
/* {snippet, highlights: [[start, end]]}: a line around the first match, with byte offsets into it. */
json_t *words_snippet(const char *text, size_t length, const json_t *phrases);
