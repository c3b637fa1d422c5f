/* Messages that are valid to store and hard to send, and the check of what is sent for them. */
#pragma once
#include "base/json.h"

#define HARD_MODEL "provider/model"

/* A seeded, normalised message without an id. It is a summary only if asked. */
json_t *hard_message(bool is_summary);

/* What is wrong with the result of repair_context, or with the request that any model API would be sent
 * for it. NULL if nothing is. */
const char *request_problem(const json_t *repaired);
