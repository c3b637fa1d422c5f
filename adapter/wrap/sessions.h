/* The agent's own sessions beside stet's: they are listed once each, and their ids go on working. */
#pragma once
#include "wrap/link.h"

bool wrap_sessions_list(const struct call *call, struct error *err);
/* session/load and session/resume. One of the agent's own becomes a session of stet's under the same id. */
bool wrap_sessions_reopen(const struct call *call, struct error *err);
/* Forking, deleting, archiving or renaming one that only the agent has is left to the agent. */
bool wrap_sessions_change(const struct call *call, struct error *err);

/* Qwen Code's own way back, which the transcript follows once the agent has answered with `result`. */
extern const char wrap_sessions_rewind_method[];
bool wrap_sessions_rewind(const struct call *call, struct error *err);
bool wrap_sessions_follow_rewind(struct link *link, const json_t *params, const json_t *result,
                                 struct error *err);
