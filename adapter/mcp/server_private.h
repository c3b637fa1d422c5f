/* What server.c shares with its parts: handshake.c, listing.c, questions.c and sign_in.c. */
#pragma once
#include "base/delay.h"
#include "mcp/server.h"

struct mcp_server {
    const struct mcp_context *context;
    const struct mcp_server_events *events;
    void *ctx;
    struct mcp_server_info info;
    struct mcp_auth *auth;           /* NULL where OAuth does not apply */
    struct mcp_transport *transport; /* NULL while it is down */
    struct delay next_step, deadline;
    LIST_HEAD(, mcp_caller) callers;
    int64_t last_token;

    struct mcp_request step;                                              /* of the handshake */
    enum { PROBE_NONE, PROBE_SENT, PROBE_IGNORED, PROBE_REPEATED } probe; /* on this connection */
    bool skips_probe; /* it is known to be legacy, or died when it was probed */

    struct mcp_listing *listing; /* NULL until the handshake is done */
    struct mcp_questions *questions;
    struct mcp_sign_in *sign_in;
};

bool mcp_server_is_modern(const struct mcp_server *s);
json_t *mcp_server_client_info(void);
json_t *mcp_server_client_capabilities(const struct mcp_server *s);

/* Takes the reference to `params`. */
void mcp_server_send(struct mcp_server *s, struct mcp_request *request, const char *method, json_t *params,
                     const json_t *headers);
/* Drops the answer to `request`, if one is awaited. */
void mcp_server_forget(struct mcp_server *s, struct mcp_request *request);

/* Tells the callers and the owner that the info has changed. */
void mcp_server_announce(struct mcp_server *s, const char *notice);
void mcp_server_begin_serving(struct mcp_server *s);
/* `what` continues "The MCP server NAME …". */
void mcp_server_go_down(struct mcp_server *s, const char *what, const char *detail);
void mcp_server_step_refused(struct mcp_server *s, const char *what, const struct mcp_failure *failure);
/* Drops the connection, and makes a new one. */
void mcp_server_restart(struct mcp_server *s);

void mcp_handshake_start(struct mcp_server *s);

/* `handshake` is its result. The server serves once the first list of tools is whole. */
struct mcp_listing *mcp_listing_start(struct mcp_server *s, const json_t *handshake);
/* Lists again what the notification `method` says has changed, or with NULL everything. */
void mcp_listing_refresh(struct mcp_listing *listing, const char *method);
void mcp_listing_free(struct mcp_listing *listing); /* both accept a NULL listing */

struct mcp_questions *mcp_questions_new(struct mcp_server *s);
void mcp_questions_free(struct mcp_questions *questions);
/* Takes a message from a legacy server. False if it is not about a question. */
bool mcp_questions_take(struct mcp_questions *questions, const json_t *id, const char *method,
                        const json_t *params);
/* Withdraws them from the user, and tells the server if it is still there. */
void mcp_questions_cancel(struct mcp_questions *questions);

struct mcp_sign_in *mcp_sign_in_new(struct mcp_server *s);
void mcp_sign_in_free(struct mcp_sign_in *sign_in);
