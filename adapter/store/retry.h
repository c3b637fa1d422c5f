/* Waiting for a busy store from a timer, so that the loop goes on. Zeroed, it is idle. */
#pragma once
#include "base/delay.h"
#include "base/error.h"

struct retry {
    struct delay delay;
    double since; /* 0 when idle */
};

/* How long the loop's own calls wait for the store: enough for another process's ordinary save. */
#define LOOP_PATIENCE_SECONDS 0.002

/* The `name` of an ERR_STORE_BUSY whose text the user should read rather than wait. It is tried once more. */
#define RETRY_TAKES_LONG "takes long"

/* If `err` is ERR_STORE_BUSY and has been for less than 30 s, arranges a call of `again` and returns true.
 * Else the retry is idle, and the caller reports `err`. */
bool retry_later(struct retry *retry, struct ev_loop *loop, const struct error *err, delay_fn *again,
                 void *ctx);
/* After a success, to cancel, and before the owner is freed. */
void retry_stop(struct retry *retry);
