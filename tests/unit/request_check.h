/* The check of what a model is sent. */
#pragma once
#include "base/json.h"

#define HARD_MODEL "provider/model"

/* What is wrong with the result of repair_context, or with the request that any model API would be sent
 * for it, until the next call. NULL if nothing is. */
const char *request_problem(const json_t *repaired);
