/* Tasks in child sessions, which are hidden from the list and held to their parent's permissions. */
#pragma once
#include "agent/parts.h"

struct delegate;

/* Makes the child's conversation, and gives its runner. */
typedef struct runner *delegate_open_fn(const struct conversation *parent, struct session *session,
                                        const struct observer *observer, void *ctx);

struct delegates *delegates_new(const struct conversation *parent, delegate_open_fn *open);
void delegates_free(struct delegates *delegates);
bool delegates_are_running(const struct delegates *delegates);
void delegates_cancel(struct delegates *delegates);
/* Those whose call has left the parent's transcript. */
void delegates_cancel_undone(struct delegates *delegates);

/* Who waits for a task in the foreground. */
struct delegate_events {
    void (*progress)(void *ctx, const char *line, size_t length);
    void (*done)(void *ctx, const json_t *report,
                 const struct error *err); /* the last; one of the two is set */
};

/* Without `events` it runs in the background, and its result reaches the parent through delegates_gather.
 * NULL on failure. */
struct delegate *delegate_start(struct delegates *delegates, struct call_ref call, const char *task,
                                const struct delegate_events *events, void *ctx, struct error *err);
void delegate_abort(struct delegate *delegate); /* accepts NULL */
/* Whether `c` is a delegate whose call has left its parent's transcript, so that its work is not wanted. */
bool delegate_is_undone(const struct conversation *c);

/* Whether a background task has ended here since delegates_note_delivered. */
bool delegates_have_news(const struct delegates *delegates);
void delegates_note_delivered(struct delegates *delegates);
/* Appends a hidden message for each background result whose call is in the parent's transcript, while the
 * result is not. Its externalId makes that happen exactly once, whichever process ran the task and however it
 * ended. */
bool delegates_gather(struct delegates *delegates, json_t *tail, struct error *err);
