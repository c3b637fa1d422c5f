/* The subcommands of `stet sessions`, and what they share. */
#pragma once
#include "cli/shell.h"
#include "session/session.h"

enum exit_code sessions_list(struct invocation *call);
enum exit_code sessions_show(struct invocation *call);
enum exit_code sessions_search(struct invocation *call);
enum exit_code sessions_rename(struct invocation *call);
enum exit_code sessions_delete(struct invocation *call);
enum exit_code sessions_prune(struct invocation *call);
enum exit_code sessions_stats(struct invocation *call);

/* Opens the store and saves the replies that a crash left as drafts. ERR_NOT_FOUND if there is no store. */
struct store *sessions_open_store(const struct invocation *call, struct error *err);
/* Opens a session by a prefix of its id. `store` may be NULL after a failure, which is then kept. */
struct session *sessions_open(struct store *store, const char *prefix, struct error *err);
/* Deletes it with its delegates, unless one of them is in a turn, or it is not at the `expected` revision. */
bool sessions_remove(struct session *session, int64_t expected, struct error *err);

/* Choosing sessions */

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
void selection_free(struct selection *selection);

/* Borrows a session as sessions_describe gives it, and returns false to stop. */
typedef bool selection_visitor(void *ctx, const json_t *session);
/* Newest first, with no transaction open during a visit. `filter` gives what the selection does not. */
bool selection_each(struct store *store, const struct selection *selection, struct session_filter filter,
                    selection_visitor *visit, void *ctx, struct error *err);

/* Reads the value of an option into `number`, which stays as it is if `text` is NULL. */
bool sessions_parse_number(const char *option, const char *text, int64_t least, int64_t *number,
                           struct error *err);

/* Printing */

/* The object that --json prints for a session. */
json_t *sessions_describe(const struct session_info *info);
void sessions_print_heading(void);
void sessions_print_row(struct store *store, const json_t *session);
/* As much of an id as is needed to name it. */
void sessions_print_id(struct store *store, const char *id);
/* Stored text on one line. With a `width` it is cut or padded to that many columns. Accepts NULL. */
void sessions_print_cell(const char *text, int width);
/* An RFC 3339 time, to the minute in the local zone. */
struct shell_phrase sessions_local_time(const char *rfc3339);
