/* One HTTP request to a server and the messages that come back: a JSON body, or a stream of events that
 * is taken up again when it breaks. No event may free the exchange except `ended`. */
#pragma once
#include "base/http.h"
#include "base/json.h"

struct exchange;

struct exchange_events {
    /* The headers that each HTTP request needs, as a new array of "Name: value". */
    json_t *(*headers)(void *ctx);
    void (*session)(void *ctx, const char *id);
    void (*message)(void *ctx, const json_t *message);
    /* The last event. `refusal` is the status with which the server turned the first request down, or 0.
     * `error` is {message, code?, data?}: what to say if an answer is still missing. */
    void (*ended)(void *ctx, int refusal, const json_t *error);
};

/* POSTs `message` with the extra `headers`, or with neither opens the stream of unasked messages and keeps
 * it open. Borrows `url` for its whole life. */
struct exchange *exchange_start(struct ev_loop *loop, struct http *http, const char *url,
                                const json_t *message, const json_t *headers,
                                const struct exchange_events *events, void *ctx);
/* Nothing more is expected. `ended` follows, and the connection is kept for reuse. */
void exchange_wind_down(struct exchange *x);
void exchange_free(struct exchange *x); /* accepts NULL */
