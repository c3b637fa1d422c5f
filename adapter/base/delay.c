#include "base/delay.h"

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct delay *d = timer->data;
    delay_fn *fn = d->fn;
    d->fn = NULL;
    fn(d->ctx); /* last: it may free or restart `d` */
}

static void prepare(struct delay *d, struct ev_loop *loop, double seconds, delay_fn *fn, void *ctx)
{
    delay_stop(d);
    *d = (struct delay){.loop = loop, .timer.data = d, .fn = fn, .ctx = ctx};
    ev_timer_init(&d->timer, on_timer, seconds, 0);
}

void delay_start(struct delay *d, struct ev_loop *loop, double seconds, delay_fn *fn, void *ctx)
{
    prepare(d, loop, seconds, fn, ctx);
    ev_now_update(loop); /* timers count from the loop's cached time */
    ev_timer_start(loop, &d->timer);
}

void delay_soon(struct delay *d, struct ev_loop *loop, delay_fn *fn, void *ctx)
{
    prepare(d, loop, 0, fn, ctx);
    ev_set_priority(&d->timer, EV_MINPRI);
    ev_feed_event(loop, &d->timer, EV_TIMER);
}

void delay_stop(struct delay *d)
{
    if (d->fn)
        ev_timer_stop(d->loop, &d->timer); /* also drops a pending expiry */
    d->fn = NULL;
}

bool delay_is_waiting(const struct delay *d)
{
    return d->fn != NULL;
}
