/* Putting an imported session into the store, beside whatever is there of it already. */
#pragma once
#include "exchange/import/archive.h"

enum merge_outcome {
    MERGE_ADDED,     /* the store did not have it */
    MERGE_EXTENDED,  /* the store had the start of it */
    MERGE_FORKED,    /* each had gone its own way, so it is now a fork of the stored one */
    MERGE_UNCHANGED, /* the store had all of its messages */
};

struct merge_result {
    enum merge_outcome outcome;
    bool repaired;    /* an older stet had imported it wrongly; the outcome is then not MERGE_UNCHANGED */
    char *id;         /* of the session that holds it; the caller frees it, after a failure too */
    int64_t messages; /* how many that session did not hold before */
};

/* A reader sees all of it or none. ERR_SESSION_BUSY if a turn is running in a session that it would extend.
 */
bool merge_archive(struct store *store, const struct archive *archive, struct merge_result *result,
                   struct error *err);
