/* What the model must be told between messages. It goes in as messages hidden from the user, because changing
 * the system prompt or an earlier message would cost the provider's cache and its signed reasoning. */
#pragma once
#include "agent/state.h"

/* The hidden messages that are due. Reactions wait for a prompt. */
json_t *news_gather(struct conversation *c, bool with_prompt, struct error *err);
/* After they have been saved. */
void news_delivered(struct conversation *c, const json_t *stored);

/* A message for the model alone. `external_id` may be NULL. */
json_t *news_message(const struct buf *text, const char *external_id);

/* {date, cwd, directories, mode} as they are now, and the sentences for those that differ from `told`. */
json_t *situation_now(const struct conversation *c);
void situation_append_changes(struct buf *out, const json_t *told, const json_t *now);
