/* What server.c shares with the two procedures that it runs: the handshake, and then the listing of tools. */
#pragma once
#include "base/delay.h"
#include "mcp/server.h"

struct server {
    struct server_options options;
    enum server_state state;
    struct transport *transport; /* NULL while it is down */
    struct request step;         /* of the handshake, or a page of the list */
    struct request subscription;
    struct delay next_step, deadline, resubscribe;
    LIST_HEAD(, server_user) users;
    int64_t last_token;
    json_t *catalog, *listed; /* `listed` is NULL unless a listing is under way */
    int pages;
    bool list_is_stale;
    enum { PROBE_NONE, PROBE_SENT, PROBE_IGNORED, PROBE_REPEATED } probe; /* on this connection */
    bool skips_probe; /* it is known to be legacy, or died when it was probed */
    struct buf problem;
};

bool server_is_modern(const struct server *s);
json_t *server_client_info(void);

/* Both take the reference to `params`. A step replaces the one before it. */
void server_send(struct server *s, struct request *request, const char *method, json_t *params,
                 const json_t *headers);
void server_send_step(struct server *s, const char *method, json_t *params, answer_fn *answer);
/* Limits the time of the procedure under way, unless it has a limit already. */
void server_set_deadline(struct server *s);
void server_end_procedure(struct server *s);

void server_enter(struct server *s, enum server_state state);
/* `what` continues "The MCP server NAME …". */
void server_go_down(struct server *s, const char *what, const char *detail);
void server_step_refused(struct server *s, const char *what, const struct failure *failure);

void handshake_start(struct server *s);
/* `greeting` is the result of the handshake. The server serves once the first list is whole. */
void listing_start(struct server *s, const json_t *greeting);
void listing_refresh(struct server *s);
