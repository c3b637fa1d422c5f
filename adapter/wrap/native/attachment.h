/* Giving a link a session of the agent's, by the route that loses least (see route.h), and keeping track of
 * what that session holds. */
#pragma once
#include "wrap/native/holding.h"

enum attachment_state { DETACHED, ATTACHING, ATTACHED };

/* Ends each opening, with a JSON-RPC error or NULL. It may free the attachment. */
typedef void attached_fn(struct link *link, const json_t *error);

struct attachment *attachment_new(struct link *link, attached_fn *done);
void attachment_free(struct attachment *attachment);

void attachment_open(struct attachment *attachment); /* unless it is open, or on its way */
/* Before a prompt: opens another session if this one does not fit the transcript. If it is ATTACHED
 * afterwards, its holding is of the current revision, and the length is where a hand-over must start. */
bool attachment_fit(struct attachment *attachment, struct error *err);
/* Whether the next prompt would hand the whole conversation over. */
bool attachment_needs_handover(const struct attachment *attachment);
void attachment_lose_agent(struct attachment *attachment);
enum attachment_state attachment_state(const struct attachment *attachment);
const char *attachment_id(const struct attachment *attachment); /* the agent's, or NULL */
/* A copy of `params`, which may be NULL, that names the agent's session. */
json_t *attachment_params(const struct attachment *attachment, const json_t *params);
/* Sends session/cancel with these `params`, if there is a session. */
void attachment_cancel(const struct attachment *attachment, const json_t *params);

const struct holding *attachment_holding(const struct attachment *attachment);
/* The same, said of the transcript as it is now, with HOLDING_ALL if it is that. It borrows its members. */
bool attachment_restate(const struct attachment *attachment, struct holding *now, struct error *err);
/* A commit has just stored this holding. */
void attachment_note_stored(struct attachment *attachment, const struct holding *holding);
/* A prompt is on its way to the agent, with or without what the session lacked. */
void attachment_note_prompt(struct attachment *attachment, bool was_told_all);
/* The session is new, and knows nothing of the conversation. */
bool attachment_is_blank(const struct attachment *attachment);

/* What the agent says from now on is new, and part of the conversation. */
void attachment_listen(struct attachment *attachment);
bool attachment_is_listening(const struct attachment *attachment);
/* From the reopening of a session until the next prompt, its messages are the agent's replay. */
bool attachment_is_replaying(const struct attachment *attachment);
/* Takes a part of a message, if it belongs to the agent's own replay. */
bool attachment_take_replay(struct attachment *attachment, json_t *update);
