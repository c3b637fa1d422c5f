/* The system prompt and the tool list of a session, which stay byte for byte the same from request to
 * request. A pin is {system, tools, situation, systemPrompt?}. */
#pragma once
#include "agent/state.h"

/* Brings the stored pin, or JSON null, into `c->pin` unless it is there. */
bool pin_read(struct conversation *c, struct error *err);
/* The same, and pins anew if there is no pin, or the tools or the client's system prompt have changed. */
bool pin_prepare(struct conversation *c, struct error *err);
