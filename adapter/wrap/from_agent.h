/* What the agent says: recorded, given stet's ids, and passed on. `ctx` is the struct wrap. */
#pragma once
#include "wrap/link.h"

bool from_agent_line(void *ctx, const char *line, size_t length);
void from_agent_call(void *ctx, const json_t *id, const char *method, const json_t *params);
/* After a session has been opened: goes through what came about it before. */
void from_agent_release_early(struct wrap *wrap);
