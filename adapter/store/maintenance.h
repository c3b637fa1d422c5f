/* Copying, shrinking, checking and salvaging a store. All of it may run beside editors. */
#pragma once
#include "store/store.h"

typedef void progress_fn(const char *label, int64_t done, int64_t total);

/* Writes one snapshot of the store into the empty file at the absolute `path`, holding no writer up.
 * The caller syncs it. */
bool store_backup(struct store *store, const char *path, progress_fn *progress, struct error *err);

/* Rewrites the store without a trace of what was deleted, and gives the space back. `is_final` becomes
 * false if a reader kept the old pages in use: they then go with a later checkpoint. */
bool store_reclaim(struct store *store, bool *is_final, struct error *err);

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
