/* What a process that serves turns does for the store on the side, without holding up its loop: it sweeps
 * what was deleted, merges the search index, gives memory back, and has the daily backup refreshed. */
#pragma once
#include <ev.h>

#include "config/config.h"
#include "store/store.h"

struct upkeep;

/* Borrows its arguments. `program` starts another stet, for the daily backup; with NULL there is none. */
struct upkeep *upkeep_start(struct ev_loop *loop, struct store *store, const struct config *config,
                            const char *program);
void upkeep_stop(struct upkeep *upkeep); /* accepts NULL */
/* Gives memory back, unless a message is saved soon. Each save does this by itself. */
void upkeep_rest_soon(struct upkeep *upkeep);
