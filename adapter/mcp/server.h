/* One server: finds out whether it is modern or legacy, keeps its list of tools, and carries requests to it.
 */
#pragma once
#include "mcp/catalog.h"
#include "mcp/transport.h"

struct mcp_server;

enum mcp_server_state { MCP_SERVER_DOWN, MCP_SERVER_CONNECTING, MCP_SERVER_SERVING };

struct mcp_server_info {
    struct mcp_spec spec;
    enum mcp_server_state state;
    struct buf problem;         /* a sentence on why it is down */
    struct mcp_catalog catalog; /* the tools that it listed last, also while it is down */
};

/* A call that waits for a server, or for its answer. The owner embeds it and fills the first three fields. */
struct mcp_caller {
    /* The server began to serve, or went down and dropped `request`. It must not free the caller. */
    void (*changed)(void *ctx);
    void (*progress)(void *ctx, const json_t *params);
    struct mcp_request request; /* its `ctx` is the one that the events get */
    int64_t progress_token;
    LIST_ENTRY(mcp_caller) link;
};

typedef void mcp_server_changed_fn(void *ctx, const struct mcp_server_info *server);

/* Borrows `context` and what `spec` points to, and connects from a later pass of the loop. `changed` runs
 * from the loop when it begins to serve or goes down, and must not free the server. */
struct mcp_server *mcp_server_new(const struct mcp_context *context, const struct mcp_spec *spec,
                                  mcp_server_changed_fn *changed, void *ctx);
void mcp_server_free(struct mcp_server *server);
/* Starts a server that is down, or a new session with one that has forgotten ours. */
void mcp_server_reconnect(struct mcp_server *server);
const struct mcp_server_info *mcp_server_info(const struct mcp_server *server);

void mcp_server_attach(struct mcp_server *server, struct mcp_caller *caller);
/* Also cancels its request, if that awaits an answer. */
void mcp_server_detach(struct mcp_server *server, struct mcp_caller *caller);
/* Only while it serves. Takes the reference to `params`. */
void mcp_server_call_tool(struct mcp_server *server, struct mcp_caller *caller, const json_t *tool,
                          json_t *params);
/* Appends what went wrong as one line that is safe to show. */
void mcp_server_describe_failure(const struct mcp_server *server, const struct mcp_failure *failure,
                                 struct buf *out);
