/* Messages that are valid to store and hard to send. */
#pragma once
#include "request_check.h"

/* A seeded, normalised message without an id. It is a summary only if asked. */
json_t *hard_message(bool is_summary);
