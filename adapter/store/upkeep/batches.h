/* Work too large for one transaction, done so that no other writer waits long and no reader sees a part.
 * A delete hides its sessions at once, and their rows are swept afterwards. A large transcript is built in a
 * staged session, which nobody lists, and then takes the place of the real one in one short transaction. */
#pragma once
#include "base/digest.h"
#include "store/maintenance.h"

/* Whether another process has lately found the write lock taken. */
bool store_lock_is_wanted(const struct store *store);
/* For a command, between two writes. Once it has held the write lock for a while, sleeps if others want it.
 */
void store_give_way(struct store *store);

/* One batch of what deletes, and stagings whose process has died, have left. It writes only if there is any.
 */
bool store_sweep_some(struct store *store, bool *has_more, struct error *err);
bool store_sweep(struct store *store, progress_fn *progress, struct error *err); /* all, for a command */
/* `notify` is called, inside a transaction, whenever this connection leaves rows to sweep. It may be NULL. */
void store_on_leftovers(struct store *store, void (*notify)(void *ctx), void *ctx);

/* Makes an empty staged session, which is written to by its id like any other. It is this connection's until
 * store_unstage, which must follow outside any transaction, and discards whatever it still holds. */
bool store_stage(struct store *store, struct id *staged, struct error *err);
void store_unstage(struct store *store, const struct id *staged);
/* Gives the session `id` the transcript and the revisions of the staged one, in place of its own. It keeps
 * all else but its key, which changes as after a delete and an import. */
bool store_adopt_transcript(struct store *store, const char *id, const struct id *staged, struct error *err);

/* How many messages store_copy_transcript takes in one call without holding others up. */
enum { STORE_COPIED_AT_ONCE = 4000 };
/* Makes the first revision of the session `to` hold the first `count` messages that `from` has now. It adds
 * to what an earlier call has copied. */
bool store_copy_transcript(struct store *store, const char *from, const char *to, int64_t count,
                           struct error *err);
/* The same into a staged session, one batch a call. Each call finds the work of the last, so the caller keeps
 * nothing in between. `is_whole` tells when it is done. */
bool store_stage_copy(struct store *store, const char *from, int64_t count, struct id *staged, bool *is_whole,
                      struct error *err);
