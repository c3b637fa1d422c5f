/* Files follow the transcript as it goes back and forth. A path changes only if it still holds what the turns
 * left there, so a restore can be cut off anywhere and run again. */
#pragma once
#include <ev.h>

#include "session/session.h"

struct restore;

enum restore_manner {
    RESTORE_CAREFULLY,
    RESTORE_BY_FORCE, /* also what has changed since, which is stored first so that a redo brings it back */
    RESTORE_NOTHING,  /* only reports, and tells the model */
};

struct restore_request {
    struct session *session; /* locked until the end */
    const char *cwd;
    int64_t from_revision; /* the one before the move */
    enum restore_manner manner;
    int64_t restored_revision; /* whose transcript the move brought back, or 0 */
};

/* Around the call that moves the transcript, so that the same commit notes that files are still to follow.
 * restore_begin_move fills `from_revision`; after it has succeeded, restore_end_move commits if `has_moved`.
 */
bool restore_begin_move(struct restore_request *request, struct error *err);
bool restore_end_move(const struct restore_request *request, bool has_moved, struct error *err);
/* Whether a restore in `request`'s session and folder was cut off. If so, fills the rest of it. */
bool restore_is_unfinished(struct restore_request *request);

/* The last event, from the loop; the restore is freed by then. The report is
 *   {restored: [path], removed?: [path], skipped: [{path, reason}], commands, error?}
 * where `removed` are those of `restored` that are now gone, and `commands` counts those in the undone turns.
 */
typedef void restore_done_fn(void *ctx, const json_t *report);

struct restore *restore_start(struct ev_loop *loop, const struct restore_request *request,
                              restore_done_fn *done, void *ctx);
void restore_abort(struct restore *restore); /* accepts NULL */
