/* The mode, the model and the options. A hand-over opens a new session in the agent, which must not quietly
 * fall back to its defaults, so each pick is kept as the request that made it. */
#pragma once
#include "wrap/link.h"

/* Begins with the picks of `source`, which may be NULL. */
struct picks *picks_new(struct link *link, const struct picks *source);
void picks_free(struct picks *picks);
/* Takes up the stored ones, unless it has any. */
void picks_recall(struct picks *picks);
/* {key: {method, params}}, in the order in which they were last made. NULL if there are none. */
const json_t *picks_all(const struct picks *picks);
/* Makes each of them again in a session of the agent's. `done` gets an error only if the agent has ended. */
typedef void picks_repeated_fn(void *ctx, const json_t *error);
void picks_repeat(struct picks *picks, const char *agents_id, picks_repeated_fn *done, void *ctx);
void picks_stop_repeating(struct picks *picks);
/* The change to the session's settings that stores them. */
json_t *picks_settings(const struct picks *picks);
void picks_store(struct picks *picks);

/* False unless the method is one that picks. */
bool picks_note_request(struct picks *picks, const char *method, const json_t *params, const json_t *result);
void picks_note_update(struct picks *picks, const json_t *update);
/* The agent's modes and options, from its answer to a request that opened a session. */
void picks_note_description(struct picks *picks, const json_t *result);
json_t *picks_describe(const struct picks *picks); /* as they are now */
void picks_show(const struct picks *picks);
