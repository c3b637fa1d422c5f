/* What every backend stores when it opens a session for the editor. `settings` are those that the request
 * gives, with null for one that it clears. */
#pragma once
#include "acp/view.h"

/* Writes only what differs, so that opening a session again and again adds nothing to the store. */
bool setup_store(struct session *session, const json_t *settings, struct error *err);
/* The new session that a session/fork asks for. The caller closes it. */
struct session *setup_fork(const struct call *call, const char *cwd, const json_t *settings,
                           struct error *err);
