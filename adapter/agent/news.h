/* What the model must be told between messages. It goes in as messages hidden from the user, because changing
 * the system prompt or an earlier message would cost the provider's cache and its signed reasoning. */
#pragma once
#include "agent/parts.h"

/* Appends the hidden messages that are due. Reactions wait for a prompt. */
bool news_gather(const struct conversation *c, bool with_prompt, json_t *tail, struct error *err);
/* Appends a message with the files that a prompt links to or holds in base64, if there are any. */
void news_gather_attachments(const struct conversation *c, const json_t *content, json_t *tail);
/* After they have been saved. */
void news_delivered(const struct conversation *c, const json_t *stored);
/* Both, with the save in between, for news that comes without a prompt. */
bool news_save(const struct conversation *c, struct error *err);
