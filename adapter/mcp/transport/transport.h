/* The two ways to exchange messages with a server. Events and answers run from the loop, never inside one
 * of these functions, and may free the transport. */
#pragma once
#include <sys/queue.h>

#include "mcp/auth/auth.h"
#include "mcp/mcp.h"

/* A "modern" server speaks this version, which has no sessions. A "legacy" one begins with `initialize`. */
#define MCP_MODERN_VERSION "2026-07-28"
#define MCP_LEGACY_VERSIONS "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" /* newest first */

enum { MCP_NO_METHOD = -32601 };

/* What the servers of one session share. */
struct mcp_context {
    struct mcp_options host;
    double start_seconds;   /* the longest wait for a server's tools */
    double silence_seconds; /* the longest wait for a call's result or progress */
    double login_seconds;   /* the longest wait for a sign-in */
};

struct mcp_failure {
    enum mcp_failure_kind {
        MCP_FAILURE_REFUSED,      /* the server answered with an error */
        MCP_FAILURE_EXPIRED,      /* the server has forgotten the session, and did not act on the request */
        MCP_FAILURE_UNAUTHORIZED, /* it wants a token that no refresh gives, and did not act */
        MCP_FAILURE_LOST,         /* no answer came; the server may have acted */
    } kind;
    const json_t *error; /* {message, code?, data?} */
};

/* Exactly one of `result` and `failure` is not NULL. Both are borrowed. */
typedef void mcp_answer_fn(void *ctx, const json_t *result, const struct mcp_failure *failure);

/* The caller owns it, fills the first two fields, and keeps it until it is answered or forgotten. */
struct mcp_request {
    mcp_answer_fn *answer;
    void *ctx;
    int64_t id; /* 0 when no answer is awaited */
    /* For the transport's own use. */
    struct mcp_transport *transport;
    LIST_ENTRY(mcp_request) link;
};

struct mcp_transport_events {
    /* A request from the server, or with a NULL `id` a notification. */
    void (*call)(void *ctx, const json_t *id, const char *method, const json_t *params);
    /* The server is gone, and no request will be answered. `why` continues "The server …". */
    void (*closed)(void *ctx, const char *why);
};

struct mcp_transport {
    const struct mcp_transport_type *type;
    const struct mcp_context *context;
    const struct mcp_spec *spec;
    struct mcp_auth *auth; /* or NULL */
    const struct mcp_transport_events *events;
    void *ctx;
    const char *version; /* the protocol version in use, a static string; NULL during a handshake */
};

/* These take the references to `params`, `result` and `error`. */
struct mcp_transport_type {
    /* `headers` is an array of "Name: value" for HTTP to add, or NULL. */
    void (*request)(struct mcp_transport *t, struct mcp_request *request, const char *method, json_t *params,
                    const json_t *headers);
    /* Drops the answer to a request that awaits one. */
    void (*forget)(struct mcp_transport *t, struct mcp_request *request);
    void (*notify)(struct mcp_transport *t, const char *method, json_t *params);
    void (*reply)(struct mcp_transport *t, const json_t *id, json_t *result, json_t *error);
    /* Opens the way for messages that a legacy server sends unasked. NULL where it is always open. */
    void (*listen)(struct mcp_transport *t);
    /* No answer follows. The caller resets the ids of its requests. */
    void (*free)(struct mcp_transport *t);
    bool forgetting_cancels; /* a modern server takes that for a cancel */
};

/* Both copy `base`, whose type they set, and borrow what it points to. NULL on failure. */
struct mcp_transport *mcp_transport_new_stdio(const struct mcp_transport *base, struct error *err);
struct mcp_transport *mcp_transport_new_http(const struct mcp_transport *base);
