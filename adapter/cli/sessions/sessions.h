/* The subcommands of `stet sessions`, and what they share. */
#pragma once
#include "cli/console.h"
#include "cli/sessions/selection.h"
#include "session/session.h"

/* Each line names a function sessions_NAME, in the file NAME.c. */
#define SESSIONS_SUBCOMMANDS(X)                                                                              \
    X(list, "", "list sessions by folder, agent or age")                                                     \
    X(show, "ID", "print a session in any view, at any revision")                                            \
    X(diff, "ID", "print what a session changed, as a patch")                                                \
    X(search, "WORD...", "find words in all sessions")                                                       \
    X(rename, "ID TITLE", "give a session a title")                                                          \
    X(delete, "ID...", "delete sessions by id")                                                              \
    X(prune, "", "delete old sessions, after a backup, and give the space back")                             \
    X(redact, "", "take a pasted secret back out of every session")                                          \
    X(stats, "", "count sessions, tokens, cost and disk space")

#define SESSIONS_DECLARE(name, arguments, summary) enum exit_code sessions_##name(struct invocation *args);
SESSIONS_SUBCOMMANDS(SESSIONS_DECLARE)
extern const struct subcommand sessions_subcommands[];

/* Opens the store and saves the replies that a crash left as drafts. ERR_NOT_FOUND if there is no store. */
struct store *sessions_open_store(const struct invocation *args, struct error *err);
/* Opens a session by a prefix of its id. For a NULL `store` it returns NULL and leaves `err` as it is. */
struct session *sessions_open(struct store *store, const char *prefix, struct error *err);
/* Deletes it with its delegates, unless one of them is in a turn, or it is not at the `expected` revision. */
bool sessions_remove(struct session *session, int64_t expected, struct error *err);

/* Says what store_reclaim will mean for editors. */
void sessions_warn_of_rewrite(const struct store *store);

/* Printing */

void sessions_print_heading(void);
/* A row under that heading, or with `json` an object. */
void sessions_print(struct store *store, const struct session_info *info, bool json);
/* As much of an id as is needed to name it. */
void sessions_print_id(struct store *store, const char *id);
/* Stored text on one line. With a `width` it is cut or padded to that many columns. Accepts NULL. */
void sessions_print_cell(const char *text, int width);
/* With `~` for the home folder. The caller frees it. */
char *sessions_shorten_home(const char *path);
