/* Compaction: a summary appended to the transcript, after which the model sees only it and a recent tail. */
#pragma once
#include "agent/state.h"

/* Whether the context nears the end of the window, and no failure's cooldown is running. */
bool compaction_is_due(struct conversation *c);

/* Steps of a turn. The first goes on to the request whatever happens, the second only with a summary, and the
 * third, for a compaction that the user asked for, ends the turn. */
bool compaction_before_request(struct conversation *c, struct error *err);
bool compaction_after_overflow(struct conversation *c, struct error *err);
bool compaction_by_request(struct conversation *c, struct error *err);

/* Drops the one that is running, if any. Nothing changes. */
void compaction_stop(struct conversation *c);
