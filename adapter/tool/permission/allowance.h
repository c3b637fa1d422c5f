/* Whether the patterns of allow rules cover a command line as models write them, and which would. */
#pragma once
#include "tool/permission/permission.h"

bool allowance_covers(const struct string_list *patterns, const struct workspace *workspace,
                      const struct tool_action *action);
/* The patterns, such as `pytest *`, that are missing for that. None if no safe ones would do. */
struct string_list allowance_suggest(const struct string_list *patterns, const struct workspace *workspace,
                                     const struct tool_action *action);
