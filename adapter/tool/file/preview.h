#pragma once
#include "base/json.h"

/* The display of a change: ACP's diff, then its location. `before` is NULL for a new file. A large file
 * is cut down to the changed lines and a few around them. A new reference. */
json_t *preview_of_change(const char *path, const struct buf *before, const struct buf *after);
