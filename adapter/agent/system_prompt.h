/* The text that a session's pin starts from. */
#pragma once
#include "agent/parts.h"

/* `custom` is the client's {mode: "append" or "override", text}, or NULL. Returns a JSON string. */
json_t *system_prompt_make(const struct conversation *c, const json_t *custom, const json_t *situation);
