/* Finding messages and sessions. docs/search.md tells users how hits are chosen and ordered. */
#pragma once
#include "store/store.h"

enum search_match {
    MATCH_ALL,  /* every word as it stands, in prompts, replies and tool output */
    MATCH_BEST, /* any word in any form, also in titles, arguments and diffs; a fork's copy counts once */
};

/* Zeroed, a filter lets everything through. */
struct search_query {
    const char *text; /* literal words and quoted phrases */
    size_t length;
    const char *session_id, *cwd;
    int64_t limit;
    enum search_match match;
    const char *agent;
    const char *file;        /* that the session changed: an absolute path, or the end of one */
    int64_t after, before;   /* `after` is inclusive */
    bool with_delegates;     /* of `session_id` */
    bool for_model;          /* leaves out what is hidden from models, and gives each hit an `offset` */
    const char *own_session; /* gets the hit in a message that it shares with its forks */
};

/* Reads `agent`, `file`, `after` and `before` from parameters, and borrows from them. */
bool search_read_filters(const json_t *params, struct search_query *query, struct error *err);
bool search_parse_match(const char *name, enum search_match *match);
/* [{sessionId, messageId, role, snippet, highlights, live, createdAt, agent, cwd, title?}], best first. */
json_t *store_search(struct store *store, const struct search_query *query, struct error *err);
/* A list of hits for each session, in the order of their best ones. A new reference. */
json_t *search_group_hits(const json_t *hits);
/* The ids of all the sessions that pass the filters, the last active first. Here the times bound the last
 * activity. */
json_t *store_search_sessions(struct store *store, const struct search_query *query, struct error *err);
