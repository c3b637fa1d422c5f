/* A sign-in as it is stored, and the requests that get its tokens:
 *
 *   {server, id, issuer, tokenEndpoint, resource, metadataUrl?, client: {id, secret?, method},
 *    scope?, accessToken?, refreshToken?, expiresAt?}
 *
 * `id` changes with each sign-in, and not with a refresh. Without `accessToken` the sign-in has expired. */
#pragma once
#include "mcp/auth/fetch.h"

/* Adds the resource and the client's credentials to `form`, and sends it to the token endpoint. */
void mcp_grant_request(const json_t *grant, struct buf *form, struct mcp_fetch *fetch, struct http *http,
                       mcp_fetch_fn *done, void *ctx);
/* Puts the answer's tokens into `grant`. */
bool mcp_grant_take_answer(json_t *grant, const struct mcp_fetch_result *result, struct error *err);

/* NULL unless it has one that can stand in a header. */
const char *mcp_grant_token(const json_t *grant);
/* Whether its token has run out, and can be refreshed. */
bool mcp_grant_is_due(const json_t *grant);
