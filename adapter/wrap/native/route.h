/* Choosing the session of the agent's in which a conversation goes on: the one that holds the most of the
 * transcript, and nothing besides. What it lacks is handed over with the next prompt. */
#pragma once
#include "wrap/native/holding.h"

struct route {
    enum { ROUTE_NEW, ROUTE_KEEP, ROUTE_REOPEN, ROUTE_FORK } kind;
    struct holding from; /* what is reopened or forked */
    char *fork_point;    /* the agent's id of the last reply to keep; NULL forks all */
    int64_t shared;      /* the messages that then need no hand-over */
    int64_t revision;    /* of the transcript that this is said of */
};

struct route_query {
    const struct holding *current; /* the one that is open, which is kept if it can be; or NULL */
    const json_t *refused;         /* ids that the agent would not reopen */
    bool may_fork, may_reopen;
    bool wants_latest; /* the one that was used last, whatever it holds, to catch up with it */
};

bool route_find(const struct link *link, const struct route_query *query, struct route *route,
                struct error *err);
void route_free(struct route *route);

/* The params that open the agent's session `id`, or for NULL a new one. A session that is not told all of the
 * conversation gets stet's history server, to look up the rest. */
json_t *route_params(const struct link *link, const struct route *route, const char *id);
json_t *route_fork_params(const struct link *link, const struct route *route);
