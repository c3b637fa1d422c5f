/* What `stet` and `stet wrap` share. */
#pragma once
#include "acp/server.h"
#include "cli/cli.h"

/* Moves the real stdin and stdout to private descriptors, so that no library or child can read or pollute the
 * protocol, and returns a server on them. */
struct server *serve_on_stdio(struct ev_loop *loop, const struct invocation *args,
                              const struct backend *backend, void *state);
