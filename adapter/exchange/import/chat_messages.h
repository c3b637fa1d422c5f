/* Messages in the shape of OpenAI's Chat Completions, as stet's own. */
#pragma once
#include "base/json.h"

/* Takes and gives a list. What stet has no field for is kept under `_meta.openai`, and stet's `id`,
 * `externalId`, `createdAt` and `_meta` may be given too. A wrong shape is ERR_INVALID_MESSAGE, with the
 * caller's name for the field. */
json_t *chat_messages_convert(const json_t *messages, struct error *err);
