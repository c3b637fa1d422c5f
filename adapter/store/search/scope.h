/* The messages that a search keeps to. */
#pragma once
#include "store/rows.h"
#include "store/search/search.h"

struct search_scope {
    struct txn *txn;
    const struct search_query *query;
    int64_t last_key; /* of all messages */
    int64_t size;     /* about how many messages it holds */
    bool limits_sessions;
    struct buf sessions; /* then their keys, in order */
    /* The rest is private. */
    uint64_t *messages; /* a bit for each key, or NULL until that is worth its cost */
    int64_t probes;
};

struct search_scope scope_open(struct txn *txn, const struct search_query *query);
void scope_free(struct search_scope *scope);
bool scope_has_session(const struct search_scope *scope, int64_t session);
/* May be true of a message outside the times, while the rows of format 1 wait to be converted. */
bool scope_has_message(struct search_scope *scope, int64_t message);
/* These two answer from what is known without a query. The second gives the newest such key from `message`
 * back, or 0. */
bool scope_may_have(const struct search_scope *scope, int64_t message);
int64_t scope_seek(const struct search_scope *scope, int64_t message);
bool scope_has_time(const struct search_scope *scope, int64_t time);
