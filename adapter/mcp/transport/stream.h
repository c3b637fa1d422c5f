/* The messages that one HTTP request to a server brings back: a JSON body, or server-sent events, which
 * are resumed when their connection breaks. Only `ended` may free the stream. */
#pragma once
#include "mcp/transport/transport.h"

struct mcp_stream;

struct mcp_stream_events {
    /* The headers that each HTTP request needs, as a new array of "Name: value". */
    json_t *(*headers)(void *ctx);
    void (*head)(void *ctx, int status, const struct http_call *call);
    void (*message)(void *ctx, const json_t *message);
    /* The last event. `refusal` is the status with which the server turned the first request down, or 0.
     * `error` is {message, code?, data?}: what to say if an answer is still missing. */
    void (*ended)(void *ctx, int refusal, const json_t *error);
};

/* POSTs `message` with the extra `headers`, or with neither opens the stream of unasked messages and keeps
 * it open. Borrows `transport` for its whole life. */
struct mcp_stream *mcp_stream_start(const struct mcp_transport *transport, const json_t *message,
                                    const json_t *headers, const struct mcp_stream_events *events, void *ctx);
/* Nothing more is expected. `ended` follows, and the connection is kept for reuse. */
void mcp_stream_finish(struct mcp_stream *stream);
void mcp_stream_free(struct mcp_stream *stream); /* accepts NULL */
