/* How much of a command says what it does: `pytest`, `npm run build`, `python -m unittest`. */
#pragma once
#include "base/string_list.h"

/* That start of `words` as a rule's pattern, which the caller frees. NULL where every start would stand for
 * any program, as with `bash -c` or `sudo`, or for a program that destroys or sends whatever it is given. */
char *prefix_pattern(const struct string_list *words);
