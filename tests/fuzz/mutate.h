/* Small seeded changes to an input. Most keep JSON well formed, so that they get past the parser. */
#pragma once
#include "base/json.h"

/* `seeds` lend their parts. The result has at most `limit` bytes. */
void mutate(struct buf *input, const json_t *seeds, size_t limit);
