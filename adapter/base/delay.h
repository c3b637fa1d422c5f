/* One call from the loop, later. The owner embeds a zeroed delay, and stops it before it is freed. */
#pragma once
#include <ev.h>

#include "base/mem.h"

typedef void delay_fn(void *ctx);

struct delay {
    struct ev_loop *loop;
    ev_timer timer;
    delay_fn *fn; /* NULL when idle */
    void *ctx;
};

/* Replaces any call that was waiting. With 0 seconds, the loop first looks for input. */
void delay_start(struct delay *d, struct ev_loop *loop, double seconds, delay_fn *fn, void *ctx);
/* Calls `fn` after the other work of this pass, before the loop looks for input. */
void delay_soon(struct delay *d, struct ev_loop *loop, delay_fn *fn, void *ctx);
void delay_stop(struct delay *d); /* safe when idle */
bool delay_is_waiting(const struct delay *d);
