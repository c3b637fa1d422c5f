/* A server's prompt as a slash command: from what the user types to the prompt's arguments. */
#pragma once
#include "base/json.h"

/* "city [state]", or NULL if it takes nothing. A new reference. */
json_t *mcp_prompt_hint(const json_t *prompt);
/* {name: value}. Words fill the arguments in order, and the last takes all that is left. Quotes keep words
 * together, and name=value fills that one. ERR_INVALID if a required one is missing, or words are left. */
json_t *mcp_prompt_arguments(const json_t *prompt, const char *words, struct error *err);
