/* Stored messages as session updates. */
#pragma once
#include "acp/encoder.h"

/* `open_calls` is a list that carries the calls without a result yet from one message to the next. */
void replay_message(struct encoder *e, json_t *open_calls, struct span text);
/* Shows those calls as interrupted, and empties the list. */
void replay_close_calls(struct encoder *e, json_t *open_calls);
