/* The script provider's file, and which of its replies answers a request. */
#pragma once
#include "provider/provider.h"

/* Checked against schema/script.schema.json. */
json_t *script_read(const char *path, struct error *err);

/* The reply to play, a new reference, with `next` set to the number of the one after it.
 * The place in the script is read from the conversation, so it survives a restart, a fork and a rewind.
 * `places` remembers, by session, the little that a conversation cannot show: that an error was played. */
json_t *script_choose(const json_t *script, const struct model_request *request, json_t *places);
