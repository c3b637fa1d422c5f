/* Prompts, steering and cancels, for either engine. */
#pragma once
#include "acp/server.h"

extern const struct method prompt_methods[];

/* For a backend that does more, or something else first. */
method_fn prompt_steer, prompt_cancel_request;
