/* Recovery goes in four steps, inside one transaction of the new store:
 *   gather.c      copies every row that can be read into the scratch tables of gather.sql, as it is;
 *   join.sql      joins the rows of the store with those of the backup;
 *   replay.c      saves each session again, revision by revision, so the result is as sound as any store;
 *   annotate.sql  puts back what stands beside the messages. */
#pragma once
#include "store/maintenance.h"
#include "store/recover/image.h"
#include "store/rows.h"

/* The values of each scratch table's `source`. */
enum source { SOURCE_STORE = 0, SOURCE_BACKUP = 1 };

struct salvage {
    struct txn txn;
    progress_fn *progress;
    int64_t bad_pages, lost_attachments;
    bool met_other_schema; /* a table or an index that the new store does not have in that form */
    json_t *harmed;        /* [{sessionId, title?, lostAndFound, messages, missing}] */
};

void salvage_gather_prepare(struct salvage *salvage);
/* A row that is there already stays. Returns whether the image holds anything of a store. */
bool salvage_gather_rows(struct salvage *salvage, const struct image *image, enum source source);

void salvage_session(struct salvage *salvage, const char *id);
/* Gives the messages that no session has claimed a session of their own. */
void salvage_loose_messages(struct salvage *salvage);
