/* C strings. Each test is false when an argument is NULL. */
#pragma once
#include "base/mem.h"

/* Replaces an owned string with a copy of `text`, which may be NULL or the string itself. */
void str_assign(char **owned, const char *text);
/* A copy without the white space around it, which the caller frees. NULL if `text` is NULL or blank. */
char *str_trim(const char *text);

bool str_equal(const char *a, const char *b);
bool str_starts(const char *text, const char *prefix);
/* Whether `word` is one of `words`, which spaces separate. */
bool str_is_listed(const char *word, const char *words);

size_t str_count_newlines(const char *text, size_t length);
/* For qsort, over an array of strings. */
int str_compare_items(const void *a, const void *b);
/* The ending of a regular English noun: "" for a count of 1, and otherwise "s". */
const char *str_plural(int64_t count);
