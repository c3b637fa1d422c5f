/* Regular expressions, by PCRE2, whose syntax covers ripgrep's everyday one. It is loaded on first use. */
#pragma once
#include "base/error.h"

struct regex;

/* `pattern` is UTF-8. NULL on failure. */
struct regex *regex_compile(const char *pattern, struct error *err);
/* The offset of the first match in `text`, which need not be valid UTF-8. Negative if there is none. */
ptrdiff_t regex_find(struct regex *regex, const char *text, size_t length);
void regex_free(struct regex *regex); /* accepts NULL */
