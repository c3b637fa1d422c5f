/* Who stet is to an issuer. A client is {id, secret?, method}, as a grant stores it. The last one is kept,
 * with the issuer, scope and port that it is for, so that a sign-in which the user ignores registers once. */
#pragma once
#include "mcp/auth/auth.h"
#include "mcp/auth/discovery.h"
#include "mcp/auth/fetch.h"

struct mcp_client_need {
    const struct mcp_auth *auth;
    const struct mcp_issuer *issuer;
    const char *scope;
    int port;
};

/* The port that the configuration or the last registration names, or 0. */
int mcp_client_usual_port(const struct mcp_auth *auth);
/* The configured client, else the configured document's, else with `may_reuse` the last registration if it
 * fits. JSON null if stet must register. */
json_t *mcp_client_find(const struct mcp_client_need *need, bool may_reuse, struct error *err);
/* Dynamic registration (RFC 7591). */
void mcp_client_register(const struct mcp_client_need *need, const char *redirect_uri,
                         struct mcp_fetch *fetch, mcp_fetch_fn *done, void *ctx);
json_t *mcp_client_take_registration(const struct mcp_client_need *need,
                                     const struct mcp_fetch_result *result, struct error *err);
