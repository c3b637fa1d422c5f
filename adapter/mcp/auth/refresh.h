/* Trades a refresh token for new tokens. An issuer that rotates them revokes them all if one is used twice,
 * so a lock is held from reading the file to replacing it, and whoever comes second finds the work done. */
#pragma once
#include "mcp/auth/auth.h"

struct mcp_refresh;

/* Runs once, from the loop. Without an error the file is current: it has a new token, or none is to be had.
 * With one, the stored tokens stay and may work later. */
typedef void mcp_refresh_fn(void *ctx, const struct error *err);

/* `stale_token` has run out or was refused. */
struct mcp_refresh *mcp_refresh_start(const struct mcp_auth *auth, const char *stale_token,
                                      mcp_refresh_fn *done, void *ctx);
/* No event follows. A request that is on its way still has its answer stored. Accepts NULL. */
void mcp_refresh_abandon(struct mcp_refresh *refresh);
/* Runs the loop for a few seconds at most, until those answers are stored: the issuer has already given up
 * the old token. For a process that is ending, before its connections are freed. */
void mcp_refresh_await_abandoned(void);
