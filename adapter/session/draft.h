/* Streamed text on its way to the store, so that it is written before it is shown. What arrives in one
 * pass of the loop, or in 5 ms of a burst, is written together. The owner holds the session's turn lock while
 * it adds. */
#pragma once
#include <ev.h>

#include "session/session.h"

struct draft;

/* Runs from the loop. Without `err`, everything added so far may be shown: it is written, or another process
 * has held the store for 100 ms and it will be when the store is free. With `err` it could not be written. */
typedef void draft_release_fn(void *ctx, const struct error *err);

struct draft *draft_new(struct ev_loop *loop, struct session *session, draft_release_fn *release, void *ctx);
void draft_free(struct draft *draft); /* tries a last write; accepts NULL */

/* stet's keys are left out of what is written, also when one comes in several pieces. */
void draft_add(struct draft *draft, const char *message_id, enum draft_part part, const char *bytes,
               size_t length);
/* Sets what the message is besides its text and reasoning. Without this it is an assistant's. */
void draft_set_message(struct draft *draft, const char *message_id, const json_t *message);
/* The message has been saved whole: drops what is not yet written of it. */
void draft_forget(struct draft *draft, const char *message_id);
/* Writes what waits, now, without a release. Before the next session_lock, so that it is recovered in order.
 */
bool draft_flush(struct draft *draft, struct error *err);
/* Before draft_free. If text was released that a busy store has yet to take, blocks for up to 2 s to write
 * it, since nothing will be left to try later. */
void draft_drain(struct draft *draft);
