/* What a server's WWW-Authenticate header asks for, and lists of scopes. */
#pragma once
#include "base/buf.h"

/* Zeroed, it asks for nothing. */
struct mcp_challenge {
    char *metadata_url, *scope; /* each may be NULL */
    bool lacks_scope;           /* the token is good, but not for this request */
};

/* Reads the Bearer challenge among those of `header`, which may be NULL. */
struct mcp_challenge mcp_challenge_parse(const char *header);
void mcp_challenge_free(struct mcp_challenge *challenge);

/* Appends those of the space-separated `scopes`, which may be NULL, that `list` lacks. True if there were
 * any. */
bool mcp_challenge_add_scopes(struct buf *list, const char *scopes);
