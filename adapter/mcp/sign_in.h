/* A server's sign-in as its user meets it. The state is in struct mcp_server_info. One that the user asks for
 * gives no notice of what happens before they have its link, since the command that waits reports that. */
#pragma once
#include "mcp/server.h"

bool mcp_sign_in_is_under_way(const struct mcp_server_info *info);
/* Whether a token is stored. */
bool mcp_sign_in_exists(const struct mcp_server *server);

/* Begins one because the user asks, in place of any that is under way. */
bool mcp_sign_in_start(struct mcp_server *server, struct error *err);
/* Finishes it with the address at which a browser on another machine ended up. */
bool mcp_sign_in_take_address(struct mcp_server *server, const char *address, struct error *err);
/* Deletes the server's tokens, and connects again without them. */
bool mcp_sign_in_forget(struct mcp_server *server, struct error *err);

/* The server has refused a request for want of a token. Sets `problem`, and begins a sign-in if the editor
 * shows links and one could help. */
void mcp_sign_in_note_refusal(struct mcp_server *server);
/* The server has answered a call, so earlier sign-ins no longer count against the next. */
void mcp_sign_in_note_success(struct mcp_server *server);
/* Once for each refusal: a sentence on a server that is still out of use for want of a sign-in. Else NULL. */
const char *mcp_sign_in_take_reminder(struct mcp_server *server);
