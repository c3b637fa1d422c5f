/* What stet knows of its sign-in to one HTTP server. Tokens are read from their file at each use, so a
 * refresh, a sign-in or a sign-out in another process counts at once. */
#pragma once
#include "base/http.h"
#include "config/tokens.h"
#include "mcp/auth/challenge.h"
#include "mcp/spec.h"

struct mcp_auth {
    struct ev_loop *loop;
    struct http *http;
    const struct mcp_spec *spec;
    struct token_files files;
    struct mcp_challenge challenge; /* the server's last */
    char *sent_grant_id;            /* of the sign-in whose token went out last, or NULL */
    bool is_untried;                /* the server has taken no request since the last sign-in */
};

/* Borrows `spec`. NULL for a command, and for a server that is given an Authorization header. */
struct mcp_auth *mcp_auth_new(struct ev_loop *loop, struct http *http, const char *config_dir,
                              const struct mcp_spec *spec);
void mcp_auth_free(struct mcp_auth *auth); /* accepts NULL */

/* The stored grant (see grant.h) as a new object, which is empty if there is none or `auth` is NULL. */
json_t *mcp_auth_grant(const struct mcp_auth *auth);
/* Takes note of a response. True if it asks for a token, or for a wider one. `auth` may be NULL. */
bool mcp_auth_note_response(struct mcp_auth *auth, int status, const struct http_call *call);
/* Whether signing in could answer the last challenge. Scopes that it asks for are kept for the next sign-in,
 * which may be in another process. */
bool mcp_auth_note_need(const struct mcp_auth *auth);
