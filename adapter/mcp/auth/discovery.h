/* Finds the issuer of a server's tokens: first the server's document (RFC 9728), then the issuer's own
 * (RFC 8414 or OpenID). */
#pragma once
#include "base/http.h"
#include "base/json.h"
#include "base/url.h"

struct mcp_discovery;

/* What was found, all checked. It lasts as long as the discovery. */
struct mcp_issuer {
    const char *name;     /* its identifier, exactly as it writes it */
    const char *resource; /* what to ask a token for */
    const json_t *resource_scopes;
    const json_t *metadata;
    struct url authorization, token, registration; /* the last may be empty */
};

/* Runs once, from the loop, with the issuer or else an error. It may free the discovery. */
typedef void mcp_discovery_fn(void *ctx, const struct mcp_issuer *issuer, const struct error *err);

/* `metadata_url` is from the server's challenge, or NULL. Returns NULL if no sign-in can be safe. */
struct mcp_discovery *mcp_discovery_start(struct http *http, const char *server_url, const char *metadata_url,
                                          mcp_discovery_fn *done, void *ctx, struct error *err);
void mcp_discovery_free(struct mcp_discovery *discovery); /* accepts NULL */
