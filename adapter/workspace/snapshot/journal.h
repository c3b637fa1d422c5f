/* What one command changed, as a file that the helper process writes and stet then moves into the store. So
 * the record survives if stet is killed while the command runs. A journal is locked by whoever is working on
 * it. */
#pragma once
#include "base/error.h"
#include "base/json_span.h"

struct journal;

/* One path. Modes are as in version.h, and a span has no `start` where there is no content. */
struct journal_entry {
    const char *path;
    size_t root_length; /* of the working folder, if the path is in it; else 0 */
    int before_mode, after_mode;
    struct span before, after;
};

/* `folder` is the one to name if the journal is never finished. */
struct journal *journal_create(const char *path, const char *folder, struct error *err);
void journal_write(struct journal *journal, const struct journal_entry *entry);
/* Frees it, and says whether it holds anything. An empty one is removed. */
bool journal_finish(struct journal *journal);

/* Fails with ERR_SESSION_BUSY while another has it, and with ERR_NOT_FOUND if it has gone. */
struct journal *journal_open(const char *path, struct error *err);
/* False at the end. The entry is borrowed until the next call. The last entry of a journal that was never
 * finished is its folder, as UNRECORDED_INTERRUPTED. */
bool journal_read(struct journal *journal, struct journal_entry *entry);
/* Goes back to the first entry that was read after the last journal_keep_place. */
void journal_go_back(struct journal *journal);
void journal_keep_place(struct journal *journal);
void journal_close(struct journal *journal, bool removes);
