/* Patterns for text, such as a command or a host. Matching never backtracks without bound. */
#pragma once
#include "base/buf.h"
#include "base/string_list.h"

/* `*` stands for any text. A backslash takes the meaning from a `*` or a backslash after it. */
bool wildcard_match(const char *pattern, const char *text);
bool wildcard_is_literal(const char *pattern);
/* Appends `text` with a backslash before each byte that is in `special`. */
void wildcard_append_escaped(struct buf *out, const char *text, const char *special);
/* Adds, in order, the files whose paths are `start` as it is, and then a match of the shell's `pattern`. */
void wildcard_find_files(struct string_list *paths, const char *start, const char *pattern);
