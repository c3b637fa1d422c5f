/* The account of a conversation for an agent that has not seen it. */
#pragma once
#include "session/session.h"

enum { HANDOVER_BYTES = 64 * 1024 };

/* Fills `out` with at most HANDOVER_BYTES on the model's view of the session: how it began, and as much of
 * its end as fits. Leaves it empty if there is nothing to tell. */
bool handover_write(struct buf *out, struct session *session, struct error *err);
/* Whether `text`, which may be NULL, starts as an account does. */
bool handover_is_in(const char *text);
