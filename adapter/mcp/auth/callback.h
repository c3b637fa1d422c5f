/* The port on loopback to which the issuer sends the browser back (RFC 8252). */
#pragma once
#include <ev.h>

#include "base/error.h"

struct mcp_callback;

/* Gets the query of a visit, from the loop. True if it is the awaited one: that browser then waits for
 * mcp_callback_close. It must not close the callback. */
typedef bool mcp_callback_fn(void *ctx, const char *query);

/* With port 0 the system picks one. NULL on failure. */
struct mcp_callback *mcp_callback_open(struct ev_loop *loop, int port, mcp_callback_fn *visited, void *ctx,
                                       struct error *err);
int mcp_callback_port(const struct mcp_callback *callback);
const char *mcp_callback_uri(const struct mcp_callback *callback);
/* Shows `text` in a browser that waits. Accepts NULL for `callback`. */
void mcp_callback_close(struct mcp_callback *callback, const char *text);
