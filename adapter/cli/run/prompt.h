/* The prompt of `stet run`: its words, standard input and files. */
#pragma once
#include "base/json.h"
#include "base/string_list.h"

/* ACP content blocks, which are none if it is blank. A `-` alone stands for standard input, and after other
 * words attaches it. Without one, the user is told if standard input has something to read. */
json_t *run_prompt_read(int count, char *const *words, const struct string_list *files, struct error *err);
