/* A JSON-RPC 2.0 peer on two descriptors, one message a line. It serves the editor, MCP servers and
 * wrapped agents alike. Events run from the loop, never inside an rpc_ function.
 *
 * A peer that leaves 16 MiB of answers unread is not served until it reads on. Its cancellations
 * (notifications with "/cancel" in their method) are still delivered at once, and again in their place. */
#pragma once
#include <ev.h>

#include "base/json.h"

enum { RPC_LINE_LIMIT = 128 * 1024 * 1024 };

struct rpc;

struct rpc_events {
    /* A request, or with a NULL `id` a notification. `params` may be NULL. All are borrowed. */
    void (*call)(void *ctx, const json_t *id, const char *method, const json_t *params);
    /* Input has ended, and every request that was waiting has been given an error. Output still works. */
    void (*ended)(void *ctx);
    /* The rest are optional. */
    void (*broken)(void *ctx);  /* the peer no longer reads; further output is dropped */
    void (*drained)(void *ctx); /* all output has been written */
    /* Sees each line before it is parsed, and returns true if it has dealt with it. */
    bool (*line)(void *ctx, const char *line, size_t length);
    /* Gets a line that is not JSON-RPC, in place of the error that would be sent back. */
    void (*garbage)(void *ctx, const char *line, size_t length, const struct error *why);
};

/* Exactly one of `result` and `error` (a JSON-RPC error object) is not NULL. Both are borrowed. */
typedef void rpc_answer_fn(void *ctx, const json_t *result, const json_t *error);

/* Takes both descriptors, and restores their blocking mode before it closes them. */
struct rpc *rpc_new(struct ev_loop *loop, int in, int out, const struct rpc_events *events, void *ctx);
/* Writes what the peer will take at once. No event or answer follows. Accepts NULL, and is safe inside
 * an event. */
void rpc_free(struct rpc *rpc);

/* These take the reference to `params`, `result` or `error`. `params` may be NULL. */
void rpc_notify(struct rpc *rpc, const char *method, json_t *params);
int64_t rpc_request(struct rpc *rpc, const char *method, json_t *params, rpc_answer_fn *answer, void *ctx);
void rpc_reply(struct rpc *rpc, const json_t *id, json_t *result);
void rpc_reply_error(struct rpc *rpc, const json_t *id, json_t *error);
/* Output waits for the end of this pass of the loop. This sends what the peer takes at once, and runs no
 * event. */
void rpc_hurry(struct rpc *rpc);
/* Drops the answer to a request, whenever it comes. */
void rpc_forget(struct rpc *rpc, int64_t request);
/* Sends the answer to `answer` instead. Takes `ctx`, one allocation, and frees it in any case. */
void rpc_hand_over(struct rpc *rpc, int64_t request, rpc_answer_fn *answer, void *ctx);

/* For messages encoded by hand: append whole lines, each with its newline, before returning to the loop. */
struct buf *rpc_output(struct rpc *rpc);
/* Until it is called with NULL, messages are appended to `detour` and not sent. Its owner sends them later.
 */
void rpc_set_detour(struct rpc *rpc, struct buf *detour);
/* Whether so much output waits that its sources should pause until `drained`. */
bool rpc_is_congested(const struct rpc *rpc);
bool rpc_has_output(const struct rpc *rpc);
/* Asks the system, so it knows even when nothing has been written since. */
bool rpc_reader_is_gone(const struct rpc *rpc);
/* Whether input waits to be read or delivered, as it may while paused. */
bool rpc_has_input(const struct rpc *rpc);
/* Whether input has ended, which tells the errors that waiting requests then get from the peer's own. */
bool rpc_has_ended(const struct rpc *rpc);
/* While held, nothing is written, and what is in rpc_output stays where it is. */
void rpc_set_held(struct rpc *rpc, bool held);
/* While paused, nothing is read and no further line is delivered. */
void rpc_set_paused(struct rpc *rpc, bool paused);

/* The JSON-RPC error object for `err`, with its code and `data.reason`. */
json_t *rpc_error_from(const struct error *err);
/* Whether `error` is one that rpc_error_from makes. */
bool rpc_error_is_own(const json_t *error);
