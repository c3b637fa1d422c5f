/* Giving a link a session of the agent's: the one that it had, by resume or by load, else a new one. It also
 * knows how much of the transcript that session has seen. */
#pragma once
#include "wrap/link.h"

enum attachment_state { DETACHED, ATTACHING, ATTACHED };

/* Ends each attachment_open, with a JSON-RPC error or NULL. It may free the attachment. */
typedef void attached_fn(struct link *link, const json_t *error);

struct attachment *attachment_new(struct link *link, attached_fn *done);
void attachment_free(struct attachment *attachment);

void attachment_open(struct attachment *attachment); /* unless it is open, or on its way */
void attachment_close(struct attachment *attachment);
void attachment_lose_agent(struct attachment *attachment);
enum attachment_state attachment_state(const struct attachment *attachment);
const char *attachment_id(const struct attachment *attachment); /* the agent's, or NULL */
/* A copy of `params`, which may be NULL, that names the agent's session. */
json_t *attachment_params(const struct attachment *attachment, const json_t *params);
/* Sends session/cancel with these `params`, if there is a session. */
void attachment_cancel(const struct attachment *attachment, const json_t *params);

enum attachment_seen {
    SEEN_NOTHING, /* the agent's session is new, and needs a hand-over of whatever there is */
    SEEN_ALL,     /* the transcript as it stands */
    SEEN_OTHER,   /* something else, so it must be replaced */
};
enum attachment_seen attachment_seen(const struct attachment *attachment);
void attachment_note_seen(struct attachment *attachment, enum attachment_seen seen);
bool attachment_was_handed_over(const struct attachment *attachment);
void attachment_note_handover(struct attachment *attachment);

/* What the agent says from now on is new, and part of the conversation. */
void attachment_listen(struct attachment *attachment);
bool attachment_is_listening(const struct attachment *attachment);
/* Whether a message that the agent sends now is its own replay. If so, it counts as a sign of that. */
bool attachment_take_replay(struct attachment *attachment);

/* Whether a session of the agent's was let go, so that what it still says is ignored. */
bool attachment_is_retired(const struct wrap *wrap, const char *agents_id);
void attachment_forget_retired(struct wrap *wrap); /* when the agent has ended */
