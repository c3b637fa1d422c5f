/* The two kinds of wildcard: one for text, and one for paths. Neither backtracks without bound. */
#pragma once
#include "base/buf.h"

/* `*` stands for any text. A backslash takes the meaning from a `*` or a backslash after it. */
bool wildcard_match(const char *pattern, const char *text);
bool wildcard_is_literal(const char *pattern);
/* Appends `text` with a backslash before each byte that is in `special`. */
void pattern_append_escaped(struct buf *out, const char *text, const char *special);

/* `*`, `?` and `[a-z]` stay within one name, and `**` stands for any number of names. As in .gitignore,
 * a pattern without a slash matches the last name, and a leading slash only anchors it. */
bool glob_match(const char *pattern, const char *path);
/* The same with `{a,b}`, of which the first 256 combinations count. */
bool glob_match_braces(const char *pattern, const char *path);
