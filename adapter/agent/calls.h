/* The tool calls of one reply: read-only ones side by side, the others one at a time, each saved as it ends.
 */
#pragma once
#include "agent/parts.h"

struct calls;

/* Announces them. `done` runs once all have been saved, and they are freed by then. */
struct calls *calls_new(const struct conversation *c, const json_t *reply, void (*done)(void *ctx),
                        void *ctx);
void calls_start(struct calls *calls);
/* After the draft has been written. Accepts NULL. */
void calls_show_written(struct calls *calls);
/* Stops them, saves a result for each, and frees them without `done`. Accepts NULL. */
void calls_stop(struct calls *calls);
