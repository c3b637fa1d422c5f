/* The check of what a model is sent. */
#pragma once
#include "provider/api.h"

#define HARD_MODEL "provider/model"

/* What is wrong with the result of repair_context, or with the request that any model API would be sent
 * for it, until the next call. NULL if nothing is. */
const char *request_problem(const json_t *repaired);

/* What repair_context gives with nothing to build on, as a new reference. */
json_t *repair_afresh(const json_t *context, const json_t *refusals, const char *model);
/* Appends the bytes that would be sent. With a NULL `body`, they are written with nothing to build on. */
void append_request(struct buf *out, struct request_body *body, const struct api *api,
                    const struct api_request *request);
