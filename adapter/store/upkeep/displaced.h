/* Inside the store: noticing that its files were removed, moved or replaced while it was open. SQLite goes on
 * writing to the files that it opened, where nobody will look, and plays any log into any database. */
#pragma once
#include "base/file.h"

struct store;

struct displaced {
    struct file_identity database, log, log_index; /* as they were opened; zeroed until they exist */
    char *rescue;                                  /* the copy of the open store, once there is one */
};

/* After connecting, and before the first read: keeps the log of a former database out of this one. */
bool displaced_check_log(struct store *store, struct error *err);
/* After any step that may have opened one of the files. */
void displaced_remember(struct store *store);
/* Before a write, with the write lock. Fails if the files are no longer the open ones, and the first time
 * rescues what is open into a new file. */
bool displaced_check(struct store *store, struct error *err);
/* Before closing, with the write lock. Returns whether SQLite may checkpoint and remove the log as usual. */
bool displaced_close(struct store *store);
