/* One server: its handshake, its lists and its sign-in, and the way for requests to it. */
#pragma once
#include "mcp/catalog.h"
#include "mcp/transport/transport.h"

enum mcp_server_state { MCP_SERVER_DOWN, MCP_SERVER_CONNECTING, MCP_SERVER_SERVING };

enum mcp_sign_in_state {
    MCP_SIGN_IN_NONE,
    MCP_SIGN_IN_WORKING, /* stet is talking to the issuer */
    MCP_SIGN_IN_WAITING, /* for the user to open `link` */
    MCP_SIGN_IN_FAILED,
    MCP_SIGN_IN_DONE,
};

struct mcp_server_info {
    struct mcp_spec spec;
    enum mcp_server_state state;
    struct buf problem; /* a sentence on why it is down, needs a sign-in, or could not be signed in to */
    /* What it gave last, also while it is down. */
    struct mcp_catalog catalog;
    json_t *instructions; /* or NULL */

    bool needs_sign_in; /* it may still serve requests that need no token, or a narrower one */
    enum mcp_sign_in_state sign_in;
    char *link;
};

/* A call that waits for a server, or for its answer. The owner embeds it and fills the first three fields. */
struct mcp_caller {
    /* The server's info has changed, and if it went down it has dropped `request`. Must not free the caller.
     */
    void (*changed)(void *ctx);
    /* `params` is NULL when the user has answered a question of the server's. */
    void (*progress)(void *ctx, const json_t *params);
    struct mcp_request request; /* its `ctx` is the one that the events get */
    int64_t progress_token;
    LIST_ENTRY(mcp_caller) link;
};

/* None of these may free the server. */
struct mcp_server_events {
    void (*changed)(void *ctx, const char *notice); /* `notice` is a sentence for the user, or NULL */
    void (*signed_in)(void *ctx);                   /* and it is about to list its tools */
};

/* Borrows `context` and what `spec` points to, and connects from a later pass of the loop. */
struct mcp_server *mcp_server_new(const struct mcp_context *context, const struct mcp_spec *spec,
                                  const struct mcp_server_events *events, void *ctx);
void mcp_server_free(struct mcp_server *server);
/* Starts a server that is down, or a new session with one that has forgotten ours. */
void mcp_server_reconnect(struct mcp_server *server);
const struct mcp_server_info *mcp_server_info(const struct mcp_server *server);
/* Whether a question of a legacy server's is before the user. It names no call, so it holds up all. */
bool mcp_server_is_asking(const struct mcp_server *server);

void mcp_server_attach(struct mcp_server *server, struct mcp_caller *caller);
/* Also cancels its request, if that awaits an answer. */
void mcp_server_detach(struct mcp_server *server, struct mcp_caller *caller);
/* Only while it serves. `schema` is a tool's, or NULL. Takes the reference to `params`. */
void mcp_server_call(struct mcp_server *server, struct mcp_caller *caller, const char *method,
                     const json_t *schema, json_t *params);
/* Appends what went wrong as one line that is safe to show. */
void mcp_server_describe_failure(const struct mcp_server *server, const struct mcp_failure *failure,
                                 struct buf *out);
