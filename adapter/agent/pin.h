/* The system prompt and the tool list of a session, which stay byte for byte the same from request to
 * request. They are stored as {system, tools, situation, systemPrompt?}. */
#pragma once
#include "agent/parts.h"

struct pin *pin_new(const struct conversation *c);
void pin_free(struct pin *pin);

/* Reads the stored one, unless it has been read. */
bool pin_read(struct pin *pin, struct error *err);
/* The same, and pins anew if there is no pin, or the tools or the client's system prompt have changed. */
bool pin_prepare(struct pin *pin, struct error *err);
/* What was read: JSON null for a session that has none. */
const json_t *pin_value(const struct pin *pin);

/* Another process may pin anew, but only after saving a prompt. So a turn notes the revision at its end, and
 * the next one drops what was read if the session has moved on. */
void pin_note_current(struct pin *pin);
void pin_check(struct pin *pin);
