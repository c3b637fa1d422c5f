/* Names of the form mcp__SERVER__TOOL that every model API takes: letters, digits, "_" and "-", at most 64.
 * A name that is already valid is kept. The result depends on the set of names, not on their order. */
#pragma once
#include "base/json.h"

/* For the keys of `servers`: {name: "mcp__SERVER__"}. No prefix starts another. */
json_t *mcp_names_for_servers(const json_t *servers);
/* For the keys of `tools`: {name: "mcp__SERVER__TOOL"}, all different. */
json_t *mcp_names_for_tools(const char *prefix, const json_t *tools);
/* For the keys of `prompts`: {name: "mcp:SERVER:PROMPT"}, given the prefix of the server's tools. */
json_t *mcp_names_for_prompts(const char *prefix, const json_t *prompts);

/* The keys of an object in byte order, ending in NULL. They are borrowed; the caller frees the list. */
const char **mcp_names_sorted(const json_t *object);
