/* Copying, shrinking, checking and salvaging a store. All of it may run beside editors. */
#pragma once
#include "store/store.h"

typedef void progress_fn(const char *label, int64_t done, int64_t total);

static inline void store_ignore_progress(const char *label, int64_t done, int64_t total)
{
    (void)label, (void)done, (void)total;
}

/* A free name beside the store, such as stet.db.OCCASION-20260131-120000. The caller frees it. */
char *store_name_copy(const struct store *store, const char *occasion);

/* Writes one snapshot of the store into the empty file at the absolute `path`, holding no writer up.
 * The caller syncs it. `progress` may be NULL. */
bool store_backup(struct store *store, const char *path, progress_fn *progress, struct error *err);

/* Rewrites the store without a trace of what was deleted, and gives the space back. `is_final` becomes
 * false if a reader kept the old pages in use: they then go with a later checkpoint. */
bool store_reclaim(struct store *store, bool *is_final, struct error *err);

/* Takes a store of format 1 all the way to the current one, or goes on where that was cut short. */
bool store_migrate(struct store *store, progress_fn *progress, struct error *err);
/* `start` gets another process to call store_migrate, and returns at once. Without one, the first write
 * migrates a store of any size by itself. */
void store_set_background_migration(void (*start)(const char *path));
/* Where the migration leaves the store as it was. The caller frees it. */
char *store_migration_backup_path(const char *path);

/* {ok, sessions, messages, problemCount, problems: [{check, text}]}, which lists only the first few problems
 * of each check: integrity, checksums, blobs, counters, history and search. Damage is no failure. */
json_t *store_check(struct store *store, progress_fn *progress, struct error *err);

struct recovery {
    const char *damaged, *backup; /* only read; `backup` may be NULL */
    const char *target;           /* absolute, in a folder of its own that also takes scratch files */
    progress_fn *progress;
};
/* Builds a sound store from whatever can be read. The caller syncs it. docs/recovery.md lists the members of
 * the report. */
json_t *store_recover(const struct recovery *recovery, struct error *err);
