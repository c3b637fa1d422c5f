/* Inside merge: comparing an archive with one stored session. This only reads. */
#pragma once
#include "exchange/import/archive.h"

enum merge_step { STEP_CREATE, STEP_EXTEND, STEP_NOTHING, STEP_FORK };

struct merge_plan {
    enum merge_step step;
    struct session_info stored; /* zeroed for STEP_CREATE */
    json_t *renamed;            /* an id in the archive -> its id in the store, where the two differ */
    json_t *held;               /* a set: the ids that the stored session has held */
    json_t *revisions;          /* to replay, as in an archive but with the store's ids */
    struct id fork;             /* for STEP_FORK: the session to try next */
};

bool merge_plan_make(struct merge_plan *plan, struct store *store, const char *id,
                     const struct archive *archive, struct error *err);
void merge_plan_free(struct merge_plan *plan); /* leaves it zeroed */
/* The store's id for a message of the archive. */
const char *merge_plan_id(const struct merge_plan *plan, const char *id);
