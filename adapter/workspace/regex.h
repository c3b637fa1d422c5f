#pragma once
#include <regex.h>

#include "base/error.h"

/* Compiles the everyday part of ripgrep's syntax with POSIX's regcomp: also `\d`, `\w`, `\s`, `\b`,
 * `(?:…)`, lazy repeats and a leading `(?i)`. On success the caller calls regfree. */
bool regex_compile(regex_t *regex, const char *pattern, struct error *err);
