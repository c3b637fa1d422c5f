/* The protected files that a command line names. */
#pragma once
#include "tool/permission/permission.h"

/* Absolute paths. A word such as `process.env`, which only looks like one, is left out. */
struct string_list mention_secrets(const struct workspace *workspace, const struct tool_action *action);
