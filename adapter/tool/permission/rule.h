/* Permission rules: `name` or `name(pattern)`. An allow rule is read narrowly and a deny rule broadly. */
#pragma once
#include "base/string_list.h"
#include "tool/permission/permission.h"

bool rule_list_allows(const json_t *rules, const struct workspace *workspace,
                      const struct tool_action *action);
/* The first rule that touches the action, borrowed from `rules`, or NULL. */
const char *rule_list_find_denial(const json_t *rules, const struct workspace *workspace,
                                  const struct tool_action *action);
/* Whether a rule without a pattern names the action's tool. */
bool rule_list_names_tool(const json_t *rules, const struct tool_action *action);
/* The patterns of the rules about the action's tool, in each of their readings. */
struct string_list rule_list_patterns(const json_t *rules, const struct tool_action *action);
/* The same for a tool that takes a path, as absolute globs that match a folder in place of all that is in it.
 */
struct string_list rule_list_globs(const json_t *rules, const struct workspace *workspace,
                                   const struct tool_action *action);
