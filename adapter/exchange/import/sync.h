/* Bringing the store up to date with files and folders: only what has changed is read, and then merged. */
#pragma once
#include "exchange/import/merge.h"

/* Each callback borrows its arguments, and may be NULL. */
struct sync_events {
    void (*session)(void *ctx, const struct merge_result *result);
    void (*skipped)(void *ctx, const char *path, int64_t line, const char *reason); /* as in import_sink */
    void (*failed)(void *ctx, const struct error *err); /* a file or a session; the others go on */
    void (*progress)(void *ctx, int64_t done, int64_t total);
};

struct sync_options {
    bool is_automatic;    /* nobody asked for it, so a session that was deleted does not come back */
    bool repeats_skipped; /* a file that had records skipped is read again, to report them again */
    struct sync_events events;
    void *ctx;
};

/* `path` is a file, a folder, or "-" for standard input. False if the path as a whole gave nothing: with
 * ERR_NOT_FOUND if it holds no sessions, and with ERR_STORAGE or ERR_STORE_BUSY if the store takes no more.
 */
bool sync_path(struct store *store, const char *path, const struct sync_options *options, struct error *err);
/* Imports what is new in every agent's usual places, unless another process is doing so. A file that fails is
 * logged, and tried again next time. */
bool sync_automatically(struct store *store, void (*progress)(void *ctx, int64_t done, int64_t total),
                        struct error *err);
