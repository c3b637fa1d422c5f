/* Questions about the store as a whole, for the commands that browse it. */
#pragma once
#include "store/store.h"

/* Up to `limit` ids that start with `prefix`, in order, so that one equal to it comes first. */
json_t *store_find_sessions(struct store *store, const char *prefix, int64_t limit, struct error *err);
/* The length of the shortest prefix that names the session. 0 on failure. */
size_t store_measure_prefix(struct store *store, const char *id, struct error *err);
/* The names of the agents that have sessions, in order. */
json_t *store_list_agents(struct store *store, struct error *err);
/* The ids of the sessions that have a draft: those in a turn, and those that a crash left. */
json_t *store_find_drafting(struct store *store, struct error *err);

struct stats_filter {
    const char *cwd, *agent;            /* NULL: any */
    int64_t active_from, active_before; /* bounds on a session's last activity */
};
/* {sessions, delegates, messages, inputTokens, outputTokens, cost, models: [{model?, replies, inputTokens,
 * outputTokens, cost}]}. A message counts once, however many forks share it, set aside or not. */
json_t *store_read_stats(struct store *store, const struct stats_filter *filter, struct error *err);
/* The bytes of the store's file and its log. */
int64_t store_disk_bytes(const struct store *store);
