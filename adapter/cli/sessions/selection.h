/* Choosing sessions by folder, agent and age. */
#pragma once
#include "store/store.h"

struct selection {
    const char *cwd, *agent, *older_than, *newer_than; /* as typed */
    char *folder;                                      /* `cwd` as an editor would give it */
    int64_t active_from, active_before;
};

#define SELECTION_OPTIONS(selection)                                                                         \
    {"--cwd", &(selection).cwd, NULL}, {"--agent", &(selection).agent, NULL},                                \
        {"--older-than", &(selection).older_than, NULL},                                                     \
    {                                                                                                        \
        "--newer-than", &(selection).newer_than, NULL                                                        \
    }
#define SELECTION_HELP                                                                                       \
    "  --cwd FOLDER        only sessions of this folder\n"                                                   \
    "  --agent NAME        only sessions of this agent\n"                                                    \
    "  --older-than AGE    last active before AGE: 30min, 12h, 90d, 2w, 6mo, 1y, or a date\n"                \
    "  --newer-than AGE    last active since AGE\n"

/* Fills in the rest from what was typed. ERR_INVALID names a mistake. */
bool selection_resolve(struct selection *selection, struct error *err);
/* If no agent in the store has the name that was given, tells which names there are. `store` may be NULL. */
void selection_hint_at_agents(struct store *store, const struct selection *selection);
void selection_free(struct selection *selection);

/* The value of --file for struct search_query: the whole path if such a file is here, and else the end of a
 * path. NULL for NULL. The caller frees it. */
char *selection_locate_file(const char *typed);

/* Newest first, with no transaction open during a visit. `filter` holds any further conditions. */
bool selection_each(struct store *store, const struct selection *selection, struct session_filter filter,
                    session_visitor *visit, void *ctx, struct error *err);
