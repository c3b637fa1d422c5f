/* The wrapped agent's process. A request starts it if it is not running, and waits for its handshake. */
#pragma once
#include "rpc/rpc.h"

struct inner;

struct inner_events {
    /* As in rpc_events. */
    void (*call)(void *ctx, const json_t *id, const char *method, const json_t *params);
    bool (*line)(void *ctx, const char *line, size_t length);
    void (*drained)(void *ctx);
    /* The process and its sessions are gone. Each waiting request gets an error after this. */
    void (*ended)(void *ctx);
};

struct inner_request {
    const char *method;    /* NULL asks only for the agent's answer to `initialize` */
    json_t *params;        /* the reference is taken */
    const json_t *origin;  /* the id of the editor's request that it serves, or NULL */
    rpc_answer_fn *answer; /* runs once, from the loop; NULL for a notification */
    void *ctx;
};

/* Borrows its arguments. */
struct inner *inner_new(struct ev_loop *loop, const char *const *argv, const struct inner_events *events,
                        void *ctx);
/* Closes the agent's input and fails what waits. Nothing starts it again. */
void inner_disconnect(struct inner *inner);
/* After inner_disconnect: gives the agent a moment to finish by itself, and ends it. */
void inner_free(struct inner *inner);

/* The params of `initialize`, which each start repeats. */
void inner_set_greeting(struct inner *inner, const json_t *params);
/* A request has worked. If it set something for the whole process, each start repeats it too. */
void inner_note_setting(struct inner *inner, const char *method, const json_t *params);

/* The agent's own name for itself, else that of its command. */
const char *inner_name(const struct inner *inner);
const json_t *inner_capabilities(const struct inner *inner); /* NULL until it has started once */
bool inner_offers(const struct inner *inner, const char *session_capability);
bool inner_loads(const struct inner *inner);
bool inner_reopens(const struct inner *inner); /* by a load or a resume */

/* A notification for an agent that is not running is dropped. */
void inner_send(struct inner *inner, struct inner_request request);
/* Asks the agent to give up what it does for the editor's request `origin`. */
void inner_cancel(struct inner *inner, const json_t *origin);
/* Drops the answers that would go to `ctx`. */
void inner_forget(struct inner *inner, const void *ctx);
/* The `origin` of the request that the agent knows as `id`, or NULL. */
const json_t *inner_origin_of(const struct inner *inner, const json_t *id);
bool inner_is_awaited(const struct inner *inner); /* for a request with an origin */

/* The connection, or NULL while the agent is not running. */
struct rpc *inner_rpc(const struct inner *inner);
