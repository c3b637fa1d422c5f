/* How full the model's window is, and where a compaction cuts. `context` is in transcript order. */
#pragma once
#include "agent/parts.h"

/* The pinned system prompt and tools. */
int64_t context_overhead(const json_t *pin);
/* An estimate for the messages at indexes from `first` up to `end`. */
int64_t context_estimate(const json_t *context, size_t first, size_t end);
/* The provider's count for the latest reply with an estimate for what followed, or an estimate of the whole
 * request if that is larger. A context that cannot be read counts as empty. */
int64_t context_tokens(const struct conversation *c);
/* The tokens in use, and the size of the model's window. */
bool context_read_use(const struct conversation *c, int64_t *used, int64_t *size, struct error *err);
/* The last summary, or NULL. */
const json_t *context_summary(const json_t *context);

/* The index of the first message to keep in full, never a tool's result, for a window of `limit` tokens.
 * News that came just before it is kept with it.
 * With `spare_prompt`, a prompt that ends the context is kept however large. 0: nothing to summarise. */
size_t context_choose_cut(const json_t *context, int64_t limit, bool spare_prompt);

/* How often the model has made the calls of its last reply, with nothing new to show for it: with a failure
 * each time and no success in between, or else in a row with the same results. */
size_t context_count_repeats(const json_t *context, bool *has_failed);
