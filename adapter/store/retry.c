#include "store/retry.h"

#include <math.h>

#include "base/clock.h"
#include "store/store.h"

bool retry_later(struct retry *retry, struct ev_loop *loop, const struct error *err, delay_fn *again,
                 void *ctx)
{
    const double shortest = 0.001, longest = 0.05;
    double now = clock_monotonic();
    if (retry->since == 0)
        retry->since = now;
    double waited = now - retry->since;
    if (err->kind != ERR_STORE_BUSY || (waited > 0 && str_equal(err->name, RETRY_TAKES_LONG)) ||
        waited >= (double)STORE_BUSY_SECONDS) {
        retry_stop(retry);
        return false;
    }
    delay_start(&retry->delay, loop, fmin(shortest + waited / 10, longest), again, ctx);
    return true;
}

void retry_stop(struct retry *retry)
{
    delay_stop(&retry->delay);
    retry->since = 0;
}
