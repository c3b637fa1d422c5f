/* Permission rules: `name` or `name(pattern)`. An allow rule is read narrowly and a deny rule broadly. */
#pragma once
#include "tool/permission/permission.h"

bool rules_allow(const json_t *rules, const struct workspace *workspace, const struct action *action);
/* The first rule that touches the action, borrowed from `rules`, or NULL. */
const char *rules_find_denial(const json_t *rules, const struct workspace *workspace,
                              const struct action *action);
/* Whether a rule without a pattern names the action's tool. */
bool rules_name_tool(const json_t *rules, const struct action *action);
