/* One run of the authorization code flow with PKCE: discovery, a client, a link for the user's browser, its
 * return, and the tokens, which it stores. */
#pragma once
#include "mcp/auth/auth.h"

struct mcp_login;

/* These run from the loop, and may free the login. */
struct mcp_login_events {
    void (*link)(void *ctx, const char *url);
    /* The last event. The text of an error can follow a colon; ERR_CANCELLED means that it was denied. */
    void (*done)(void *ctx, const struct error *err);
};

/* Borrows `auth`. Without `may_reuse_client` it registers anew, as an issuer may have forgotten stet. */
struct mcp_login *mcp_login_start(struct mcp_auth *auth, bool may_reuse_client,
                                  const struct mcp_login_events *events, void *ctx);
/* Takes the address at which a browser on another machine ended up. False if it is not this login's. */
bool mcp_login_take_address(struct mcp_login *login, const char *address);
void mcp_login_free(struct mcp_login *login); /* accepts NULL */
