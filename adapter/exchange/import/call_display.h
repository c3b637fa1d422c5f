/* How another agent's tool call looks in an editor. */
#pragma once
#include "base/json.h"

/* A `display` with a title and a kind, and with a location, diffs or a plan where `input` tells them.
 * `input` may be any value, or NULL. */
json_t *call_display(const char *name, const json_t *input);
