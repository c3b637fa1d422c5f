/* The sessions that the agent announces for its subagents. Each is stored as a delegate of the session that
 * began it. Their ids pass through as they are. */
#pragma once
#include "wrap/link.h"

/* A `subagent_update`, from the session of `link` or, with a NULL `link`, from the subagent `sender`. */
void subagents_announce(struct wrap *wrap, struct link *link, const char *sender, const json_t *update);
/* The link under which that session is a subagent's, or NULL. */
struct link *subagents_root(const struct wrap *wrap, const char *agents_id);
/* Records an update, if that session is a subagent's. */
void subagents_take_update(struct wrap *wrap, const char *agents_id, const json_t *update);
/* Saves what the link's subagents have said so far. */
void subagents_save(struct link *link);
/* The same, after which they are forgotten. */
void subagents_end(struct link *link);
