/* The keys that this process knows, so that they can be kept out of the log, the store and commands. */
#pragma once
#include "base/json.h"

void secret_register(const char *value); /* copies; ignores NULL and "" */
/* Whether `text` is a key, or holds one that is long enough to be redacted. */
bool secret_appears_in(const char *text);
/* The same for bytes that may hold NUL, less the short keys. */
bool secret_is_among(const char *bytes, size_t length);
/* Whether a "NAME=value" of the environment holds a key. A short key is likely a stand-in such as "ollama",
 * so it counts only under a name such as API_KEY. */
bool secret_is_in_variable(const char *entry);
/* Replaces each key with "[redacted]". Keys under 12 bytes are left: local servers take stand-ins
 * such as "ollama", which are ordinary words. */
void secret_redact(struct buf *text);
/* The same in every string of `value`, the names of members too. A new reference, to `value` itself if it
 * holds no key. */
json_t *secret_redact_json(const json_t *value);
/* The same for one value that is not registered, and not empty. */
void secret_redact_value(struct buf *text, const char *value, size_t length);
/* How many bytes at the end of `text` could begin a key. A stream holds those back until it knows. */
size_t secret_partial_tail(const char *text, size_t length);
