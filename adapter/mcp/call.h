/* One call of a tool, from waiting for its server to its result. */
#pragma once
#include "mcp/mcp.h"
#include "mcp/server.h"

/* `server` is NULL when none owns the name. Copies the name and the arguments. */
struct mcp_call *mcp_call_new(const struct mcp_context *context, struct mcp_server *server, const char *name,
                              const json_t *arguments, const struct mcp_call_events *events, void *ctx);
