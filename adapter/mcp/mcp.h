/* The MCP servers of one session. Events run from the loop, never inside an mcp_ function. */
#pragma once
#include "base/http.h"
#include "base/json.h"

struct mcp;
struct mcp_call;

struct mcp_events {
    /* Once, when mcp_is_ready turns true. Not when it was true from the start. */
    void (*ready)(void *ctx);
    /* A sentence for the user that names a server that failed, hung or died. */
    void (*problem)(void *ctx, const char *text);
};

/* Checks ACP's `mcpServers` (v1 or v2; NULL is none). A wrong shape, a repeated name or an unsupported
 * transport is ERR_INVALID, whose text never holds the value of a variable or a header. */
bool mcp_check_servers(const json_t *servers, struct error *err);

/* Starts the checked `servers`, and those of `configured` (config.mcp_servers) with other names, side by
 * side from a later pass of the loop. Copies what it needs. With no server it costs nothing. */
struct mcp *mcp_new(struct ev_loop *loop, struct http *http, const json_t *servers, const json_t *configured,
                    const char *cwd, const struct mcp_events *events, void *ctx);
void mcp_free(struct mcp *mcp); /* stops the servers; accepts NULL; no call may be running */

/* Whether each server has listed its tools, failed, or used up the short time that a first prompt waits. */
bool mcp_is_ready(const struct mcp *mcp);
/* [{name: "mcp__SERVER__TOOL", description, parameters}], valid for every model API, sorted by name and
 * the same from run to run. A new reference. */
json_t *mcp_tools(const struct mcp *mcp);
/* Whether `name` belongs to a server of this session that is not serving now. Its tools stay pinned. */
bool mcp_is_unavailable(const struct mcp *mcp, const char *name);

struct mcp_call_events {
    void (*progress)(void *ctx, const char *text);
    /* The last event; the call is freed when it returns. `content` is valid ACP content blocks. */
    void (*done)(void *ctx, const json_t *content, bool is_error);
};

/* Every failure, an unknown name too, is reported through `done`. */
struct mcp_call *mcp_call_start(struct mcp *mcp, const char *name, const json_t *arguments,
                                const struct mcp_call_events *events, void *ctx);
/* Tells the server and frees the call, and no event follows. Accepts NULL. */
void mcp_call_abort(struct mcp_call *call);
