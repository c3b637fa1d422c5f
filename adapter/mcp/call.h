/* One request for a tool, a resource or a prompt, from waiting for its server to its result. */
#pragma once
#include "mcp/server.h"

/* `name` is a route's. `server` is NULL when none owns it. Copies the name and the arguments. */
struct mcp_call *mcp_call_new(const struct mcp_context *context, struct mcp_server *server, const char *name,
                              const json_t *arguments, const struct mcp_call_events *events, void *ctx);
