/* Patterns for paths. Matching never backtracks without bound. */
#pragma once
#include <stdbool.h>

/* `*`, `?` and `[a-z]` stay within one name, and `**` stands for any number of names. As in .gitignore,
 * a pattern without a slash matches the last name, and a leading slash only anchors it. */
bool glob_match(const char *pattern, const char *path);
/* The same with `{a,b}`, of which the first 256 combinations count. */
bool glob_match_braces(const char *pattern, const char *path);
