/* The agent's sessions that were let go. What it still says in them is ignored. */
#pragma once
#include "wrap/native/holding.h"

/* Asks the agent to close the session, if it can. */
void retired_add(struct wrap *wrap, const struct holding *holding);
void retired_remove(struct wrap *wrap, const char *agents_id); /* it is in use again */
void retired_clear(struct wrap *wrap);                         /* when the agent has ended */
/* What the session held when it was let go, or NULL if it was not. */
const struct holding *retired_holding(const struct wrap *wrap, const char *agents_id);

/* An agent works on requests side by side, so its close could end a session that it has just reopened. */
enum retired_close { CLOSE_NOT_PENDING, CLOSE_PENDING, CLOSE_OVERDUE };
enum retired_close retired_close(const struct wrap *wrap, const char *agents_id);
