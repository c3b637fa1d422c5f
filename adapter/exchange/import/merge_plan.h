/* Inside merge: comparing an archive with one stored session. This only reads. */
#pragma once
#include "exchange/import/archive.h"

enum merge_step { MERGE_STEP_CREATE, MERGE_STEP_EXTEND, MERGE_STEP_NOTHING, MERGE_STEP_FORK };

struct merge_plan {
    enum merge_step step;
    bool is_repair;     /* it mends what an older reader made; afterwards, plan again */
    bool keeps_numbers; /* each revision of the archive is, or will be, the stored one of its number */
    struct session_info stored; /* zeroed for MERGE_STEP_CREATE */
    json_t *renamed;            /* an id in the archive -> its id in the store, where the two differ */
    json_t *held;               /* a set: the ids that the stored session has held */
    struct archive_revisions revisions; /* to save, with the store's ids */
    struct id fork;                     /* for MERGE_STEP_FORK: the session to try next */
};

bool merge_plan_make(struct merge_plan *plan, struct store *store, const char *id,
                     const struct archive *archive, struct error *err);
/* Part of that: sets `is_repair` and plans the repair, if one is due. `revisions` and `entries` are the
 * stored session's, as store_read_revisions and store_read_held give them. */
bool merge_plan_repair(struct merge_plan *plan, struct store *store, const struct archive *archive,
                       const json_t *revisions, const json_t *entries, struct error *err);
void merge_plan_free(struct merge_plan *plan); /* leaves it zeroed */
/* Whether a text was taken out of a stored message. The source's version must then not replace it. */
bool merge_plan_is_redacted(const json_t *stored);
/* The store's id for a message of the archive. */
const char *merge_plan_id(const struct merge_plan *plan, const char *id);
