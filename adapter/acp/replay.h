/* Stored messages as session updates. */
#pragma once
#include "acp/encoder.h"

/* The calls that have been shown without a result. Zeroed, there are none. */
struct open_calls {
    struct open_call *items;
    size_t count;
};

void replay_forget_calls(struct open_calls *open);

/* `open` carries calls from one message to the next. */
void replay_message(struct encoder *e, struct open_calls *open, struct span text);
/* Shows those calls as interrupted, and empties the list. */
void replay_close_calls(struct encoder *e, struct open_calls *open);
