/* A task in a child session, which is hidden from the list and held to its parent's permissions. */
#pragma once
#include "agent/call.h"

/* In the foreground it answers `run` when it ends. In the background it outlasts `run`, and its result
 * reaches the parent through delegates_gather. NULL on failure. */
struct delegate *delegate_start(struct call_run *run, const char *task, bool background, struct error *err);
void delegate_abort(struct delegate *delegate); /* accepts NULL */
void delegates_cancel(struct conversation *parent);

/* Whether `c` is a delegate whose call has left its parent's transcript, so that its work is not wanted. */
bool delegate_is_undone(const struct conversation *c);
void delegates_cancel_undone(struct conversation *parent);

/* Appends a hidden message for each background result whose call is in the parent's transcript, while the
 * result is not. Its externalId makes that happen exactly once, whichever process ran the task and however it
 * ended. */
bool delegates_gather(struct conversation *parent, json_t *tail, struct error *err);
