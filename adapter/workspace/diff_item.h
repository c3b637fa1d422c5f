/* An ACP diff, {path, oldText?, newText}, as unified hunks. */
#pragma once
#include "base/json.h"

/* Where the texts are an excerpt, `_meta.stet.line` is the number of its first line. A protected file shows
 * only the lines that changed, since those around them are likely to be secrets. */
void diff_item_append_hunks(struct buf *out, const json_t *item);
