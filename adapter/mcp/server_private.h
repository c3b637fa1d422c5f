/* What server.c shares with the two procedures that it runs: the handshake, and then the listing of tools. */
#pragma once
#include "base/delay.h"
#include "mcp/server.h"

struct mcp_server {
    const struct mcp_context *context;
    struct mcp_server_info info;
    mcp_server_changed_fn *changed;
    void *ctx;
    struct mcp_transport *transport; /* NULL while it is down */
    struct mcp_request step;         /* of the handshake, or a page of the list */
    struct mcp_request subscription;
    struct delay next_step, deadline, resubscribe;
    LIST_HEAD(, mcp_caller) callers;
    int64_t last_token;
    json_t *listed; /* NULL unless a listing is under way */
    int pages;
    bool list_is_stale;
    enum { PROBE_NONE, PROBE_SENT, PROBE_IGNORED, PROBE_REPEATED } probe; /* on this connection */
    bool skips_probe; /* it is known to be legacy, or died when it was probed */
};

bool mcp_server_is_modern(const struct mcp_server *s);
json_t *mcp_server_client_info(void);

/* Both take the reference to `params`. A step replaces the one before it. */
void mcp_server_send(struct mcp_server *s, struct mcp_request *request, const char *method, json_t *params,
                     const json_t *headers);
void mcp_server_send_step(struct mcp_server *s, const char *method, json_t *params, mcp_answer_fn *answer);
/* Limits the time of the procedure under way, unless it has a limit already. */
void mcp_server_set_deadline(struct mcp_server *s);
void mcp_server_end_procedure(struct mcp_server *s);

void mcp_server_enter(struct mcp_server *s, enum mcp_server_state state);
/* `what` continues "The MCP server NAME …". */
void mcp_server_go_down(struct mcp_server *s, const char *what, const char *detail);
void mcp_server_step_refused(struct mcp_server *s, const char *what, const struct mcp_failure *failure);

void mcp_handshake_start(struct mcp_server *s);
/* `handshake` is the result of the handshake. The server serves once the first list is whole. */
void mcp_listing_start(struct mcp_server *s, const json_t *handshake);
void mcp_listing_refresh(struct mcp_server *s);
