/* The system prompt and the tool list of a session, which stay byte for byte the same from request to
 * request. They are stored as {system, tools, situation, systemPrompt?, servers?, toolLimit?,
 * toolLimitOf?}. */
#pragma once
#include "agent/parts.h"

struct pin *pin_new(const struct conversation *c);
void pin_free(struct pin *pin);

/* Reads the stored one, unless it has been read. */
bool pin_read(struct pin *pin, struct error *err);
/* The same, and pins anew if there is no pin, or the tools, their servers' instructions or the
 * client's system prompt have changed. */
bool pin_prepare(struct pin *pin, const char *model, struct error *err);
/* What was read: JSON null for a session that has none. */
const json_t *pin_value(const struct pin *pin);

/* For a model that has refused a request: from the next pin_prepare on, it gets no more tools than `refusal`
 * names, or else than any provider takes. False if that would change nothing. */
bool pin_try_fewer_tools(struct pin *pin, const char *refusal);
/* Ends that trial, if there is one. If it `helped` the user is told, and else the tools come back. */
void pin_end_trial(struct pin *pin, bool helped);

/* Another process may pin anew, but only after saving a prompt, and a redaction may drop the pin. So a turn
 * notes both at its end, and the next one drops what was read if the session has moved on. */
void pin_note_current(struct pin *pin);
void pin_check(struct pin *pin);
