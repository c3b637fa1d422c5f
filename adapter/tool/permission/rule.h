/* Permission rules: `name` or `name(pattern)`. An allow rule is read narrowly and a deny rule broadly. */
#pragma once
#include "tool/permission/permission.h"

bool rule_list_allows(const json_t *rules, const struct workspace *workspace,
                      const struct tool_action *action);
/* The first rule that touches the action, borrowed from `rules`, or NULL. */
const char *rule_list_find_denial(const json_t *rules, const struct workspace *workspace,
                                  const struct tool_action *action);
/* Whether a rule without a pattern names the action's tool. */
bool rule_list_names_tool(const json_t *rules, const struct tool_action *action);
