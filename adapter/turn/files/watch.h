/* Snapshots: the workspace is scanned before and after whatever may change it unseen, and the difference goes
 * into the store. Nothing here fails a turn: what cannot be watched gets one notice. */
#pragma once
#include "base/delay.h"
#include "session/session.h"

struct watch;

typedef void watch_notice_fn(void *ctx, const char *text);

struct watch *watch_new(struct ev_loop *loop, struct session *session, watch_notice_fn *notify, void *ctx);
void watch_free(struct watch *watch); /* accepts NULL; what is being recorded is left in its journal */

/* Each says whether there is something to wait for. If so, `done` runs once from the loop, unless another of
 * the two is called first. `done` may be NULL, and so may `watch`, which then does nothing. */
bool watch_begin(struct watch *watch, const char *cwd, const char *message_id, int64_t call, delay_fn *done,
                 void *ctx);
enum watch_ending {
    WATCH_FINISHED,
    WATCH_STOPPED, /* the work gets a moment to end */
    WATCH_DISCARD, /* what changed since the beginning is taken to be the user's */
};
bool watch_end(struct watch *watch, enum watch_ending ending, delay_fn *done, void *ctx);
/* A file that the agent has edited is watched from now on, also in a folder that the scan leaves out. */
void watch_note_edit(struct watch *watch, const char *path);

/* When no command will follow for a while. In a small folder the helper process then ends at once. */
void watch_rest(struct watch *watch);
/* Begins to store what an earlier process left in its journals. */
void watch_collect(struct watch *watch);
