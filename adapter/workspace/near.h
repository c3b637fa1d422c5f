/* The files that a path which does not exist may have meant. */
#pragma once
#include "base/string_list.h"

/* The existing path that looks the same on a screen: it differs in Unicode's normal form, or in the kind of a
 * space, a dash or a quote, as the names of macOS's screenshots do. NULL unless there is exactly one. The
 * caller frees it. */
char *near_same_looking(const char *absolute);
/* A few paths that differ by letter case, a typo or an extension in the first name that is missing. */
struct string_list near_similar(const char *absolute);
/* The ASCII character that `code` looks like, or else `code`. */
int32_t near_plain_character(int32_t code);
