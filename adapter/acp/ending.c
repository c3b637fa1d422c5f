#include "acp/ending.h"

#include <signal.h>

#include "acp/view.h"
#include "base/clock.h"

static const double right_behind_seconds = 0.25, longest_silence_seconds = 2, check_seconds = 0.05;
static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct ending {
    struct server *server;
    ev_signal signals[COUNT_OF(stop_signals)];
    struct delay check, after_input;
    unsigned input_pass; /* of the loop */
    double progress_at;
    enum { SERVING, FINISHING_PIPED, FINISHING_ABANDONED } state;
};

static void on_signal(struct ev_loop *loop, ev_signal *signal, int events)
{
    (void)signal, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

struct ending *ending_new(struct server *server)
{
    struct ending *ending = xzalloc(sizeof *ending);
    ending->server = server;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        ev_signal_init(&ending->signals[i], on_signal, stop_signals[i]);
        ev_signal_start(server->loop, &ending->signals[i]);
    }
    return ending;
}

void ending_free(struct ending *ending)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        ev_signal_stop(ending->server->loop, &ending->signals[i]);
    delay_stop(&ending->check);
    delay_stop(&ending->after_input);
    free(ending);
}

static void count_a_pass(void *ctx)
{
    (void)ctx;
}

/* "Right behind" is measured in passes of the loop, which a slow disk or a busy machine cannot stretch. The
 * timer makes sure that a wait with nothing to do counts as one. */
void ending_note_input(struct ending *ending)
{
    ending->input_pass = ev_iteration(ending->server->loop);
    delay_start(&ending->after_input, ending->server->loop, right_behind_seconds, count_a_pass, NULL);
}

void ending_note_progress(struct ending *ending)
{
    if (ending->state != SERVING)
        ending->progress_at = clock_monotonic();
}

static void check(void *ctx)
{
    struct ending *ending = ctx;
    struct server *server = ending->server;
    bool is_sending = rpc_has_output(server->rpc);
    const struct view *view;
    LIST_FOREACH(view, &server->views, link)
        is_sending |= view_is_replaying(view);
    if (is_sending)
        ending_note_progress(ending);
    bool is_silent = ending->state == FINISHING_ABANDONED &&
                     clock_monotonic() - ending->progress_at > longest_silence_seconds;
    bool is_working = !TAILQ_EMPTY(&server->deferred) || (server_is_working(server) && !is_silent);
    if (rpc_reader_is_gone(server->rpc) || !(is_sending || is_working))
        ev_break(server->loop, EVBREAK_ALL);
    else
        delay_start(&ending->check, server->loop, check_seconds, check, ending);
}

void ending_check(struct ending *ending)
{
    if (ending->state != SERVING)
        delay_soon(&ending->check, ending->server->loop, check, ending);
}

void ending_input_ended(struct ending *ending)
{
    bool was_piped = ev_iteration(ending->server->loop) - ending->input_pass <= 1;
    ending->state = was_piped ? FINISHING_PIPED : FINISHING_ABANDONED;
    ending_note_progress(ending);
    ending_check(ending);
}
