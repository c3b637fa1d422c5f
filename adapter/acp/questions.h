/* A turn's questions, as requests to the editor. These are live_observer's, and `ctx` is the view. */
#pragma once
#include "turn/events.h"

void questions_ask(void *ctx, struct question *question);
void questions_withdraw(void *ctx, struct question *question);
