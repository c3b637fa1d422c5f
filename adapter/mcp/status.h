/* Each server's state and tools, for `/mcp` and `stet mcp list`. */
#pragma once
#include "mcp/mcp.h"

/* {name, transport, state, signedIn, problem?, link?, tools: [name], prompts: [name]}, where `state` is
 * "connected", "starting", "needs sign-in", "signing in" or "failed". A new reference. */
json_t *mcp_status_of(const struct mcp_server *server);
/* A list in Markdown, which also reads well as plain text. */
void mcp_status_append_all(struct buf *out, const struct mcp *mcp);
