/* HTTP requests on the loop. libcurl is loaded on first use, and connections are kept open. */
#pragma once
#include <ev.h>

#include "base/error.h"
#include "base/rope.h"

struct http;      /* a connection pool; making one loads nothing */
struct http_call; /* one request */

struct http_request {
    const char *method;               /* NULL: POST with a body, else GET */
    const char *url;                  /* http or https only */
    const char *const *headers;       /* "Name: value", ending in NULL; one with a line break is refused */
    struct buf *body;                 /* optional; the call takes its bytes and leaves it empty */
    const struct rope *borrowed_body; /* or this, which must not change until the call is ended or released */
    double stall_seconds;             /* the longest silence, not counting pauses; 0: no limit */
};

/* These run from the loop, never inside an http_ function. Redirects are not followed. */
struct http_events {
    void (*head)(void *ctx, int status); /* optional */
    void (*data)(void *ctx, const char *bytes, size_t length);
    /* The last event; the call is freed when it returns. `err` is NULL if a whole response came. */
    void (*done)(void *ctx, const struct error *err);
};

struct http *http_new(struct ev_loop *loop);
void http_free(struct http *http); /* accepts NULL; no call may be running */

/* Every failure is reported through `done`. */
struct http_call *http_start(struct http *http, const struct http_request *request,
                             const struct http_events *events, void *ctx);
/* A response header by name in any case, or NULL. Valid from `head` until the call is freed. */
const char *http_header(const struct http_call *call, const char *name);
void http_set_paused(struct http_call *call, bool paused);
/* Frees the call, and no event follows. Accepts NULL, and is safe inside `head` and `data`. */
void http_abort(struct http_call *call);
/* The same for a caller that has read all it needs: the response gets a moment to end by itself, so that
 * its connection can be used again. Such a call does not count as running. */
void http_release(struct http_call *call);
/* The wait in seconds that the response asks for with Retry-After, or a negative number. */
double http_retry_after(const struct http_call *call);
