/* Giving a link a session of the agent's, by the route that loses least (see route.h), and keeping track of
 * what that session holds. */
#pragma once
#include "wrap/native/holding.h"

enum binding_state { UNBOUND, BINDING, BOUND };

/* Ends each opening, with a JSON-RPC error or NULL. It may free the binding. */
typedef void bound_fn(struct link *link, const json_t *error);

struct binding *binding_new(struct link *link, bound_fn *done);
void binding_free(struct binding *binding);

void binding_open(struct binding *binding); /* unless it is open, or on its way */
/* Before a prompt: opens another session if this one does not fit the transcript. If it is BOUND
 * afterwards, its holding is of the current revision, and the length is where a hand-over must start. */
bool binding_fit(struct binding *binding, struct error *err);
/* Whether the next prompt would hand the whole conversation over. */
bool binding_needs_handover(const struct binding *binding);
void binding_lose_agent(struct binding *binding);
enum binding_state binding_state(const struct binding *binding);
const char *binding_id(const struct binding *binding); /* the agent's, or NULL */
/* A copy of `params`, which may be NULL, that names the agent's session. */
json_t *binding_params(const struct binding *binding, const json_t *params);
/* Sends session/cancel with these `params`, if there is a session. */
void binding_cancel(const struct binding *binding, const json_t *params);

const struct holding *binding_holding(const struct binding *binding);
/* The same, said of the transcript as it is now, with HOLDING_ALL if it is that. It borrows its members. */
bool binding_restate(const struct binding *binding, struct holding *now, struct error *err);
/* A commit has just stored this holding. */
void binding_note_stored(struct binding *binding, const struct holding *holding);
/* A prompt is on its way to the agent, with or without what the session lacked. */
void binding_note_prompt(struct binding *binding, bool was_told_all);
/* The session is new, and knows nothing of the conversation. */
bool binding_is_blank(const struct binding *binding);

/* What the agent says from now on is new, and part of the conversation. */
void binding_listen(struct binding *binding);
bool binding_is_listening(const struct binding *binding);
/* From the reopening of a session until the next prompt, its messages are the agent's replay. */
bool binding_is_replaying(const struct binding *binding);
/* Takes a part of a message, if it belongs to the agent's own replay. */
bool binding_take_replay(struct binding *binding, json_t *update);
