/* The two ways to exchange messages with a server. Events and answers run from the loop, never inside one
 * of these functions, and may free the transport. */
#pragma once
#include "base/http.h"
#include "base/json.h"

#define MCP_MODERN_VERSION "2026-07-28"

enum { JSONRPC_NO_METHOD = -32601 };

struct failure {
    enum failure_kind {
        FAILURE_REFUSED, /* the server answered with an error */
        FAILURE_EXPIRED, /* the server has forgotten the session, and did not act on the request */
        FAILURE_LOST,    /* no answer came; the server may have acted */
    } kind;
    const json_t *error; /* {message, code?, data?} */
};

/* Exactly one of `result` and `failure` is not NULL. Both are borrowed. */
typedef void answer_fn(void *ctx, const json_t *result, const struct failure *failure);

/* The caller owns it, fills the first two fields, and keeps it until it is answered or forgotten. */
struct request {
    answer_fn *answer;
    void *ctx;
    int64_t id; /* 0 when no answer is awaited */
    struct request *next;
};

struct transport_events {
    /* A request from the server, or with a NULL `id` a notification. */
    void (*call)(void *ctx, const json_t *id, const char *method, const json_t *params);
    /* The server is gone, and no request will be answered. `why` continues "The server …". */
    void (*closed)(void *ctx, const char *why);
};

struct transport_options {
    struct ev_loop *loop;
    struct http *http;
    const char *name, *cwd;
    const json_t *spec;
    const struct transport_events *events;
    void *ctx;
};

struct transport {
    const struct transport_type *type;
    const char *version; /* the protocol version in use, a static string; NULL during a handshake */
};

/* These take the references to `params`, `result` and `error`. */
struct transport_type {
    /* `headers` is an array of "Name: value" for HTTP to add, or NULL. */
    void (*request)(struct transport *t, struct request *request, const char *method, json_t *params,
                    const json_t *headers);
    /* Drops the answer to a request that awaits one. */
    void (*forget)(struct transport *t, struct request *request);
    void (*notify)(struct transport *t, const char *method, json_t *params);
    void (*reply)(struct transport *t, const json_t *id, json_t *result, json_t *error);
    /* Opens the way for messages that a legacy server sends unasked. NULL where it is always open. */
    void (*listen)(struct transport *t);
    /* No answer follows. The caller resets the ids of its requests. */
    void (*free)(struct transport *t);
    bool forgetting_cancels; /* in the modern era, in place of a notification */
};

/* Both borrow what `options` points to. NULL on failure. */
struct transport *stdio_transport_new(const struct transport_options *options, struct error *err);
struct transport *http_transport_new(const struct transport_options *options);
