/* The one checked backup that stet keeps beside the store, and refreshes at most daily. */
#pragma once
#include "store/store.h"

/* The caller frees it. The file need not exist. */
char *daily_backup_path(const char *store_path);
/* Whether the store and the backup are both a day old, and no attempt has failed lately. It is quick. */
bool daily_backup_is_due(struct store *store);
/* Why the last attempt failed, or NULL if it did not. The caller frees it. */
char *daily_backup_last_failure(const char *store_path);

/* One process at a time may replace the backup. Returns a descriptor to close afterwards, or -1. Without
 * `waits` it fails with ERR_STORE_BUSY while another holds it. */
int daily_backup_lock(const struct store *store, bool waits, struct error *err);
/* Copies the store, checks the copy, and only then puts it in the place of the old backup. It takes as long
 * as `stet check`, so it is not for the loop. */
bool daily_backup_refresh(struct store *store, int lock, struct error *err);
