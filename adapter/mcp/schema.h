/* A tool's input schema, made acceptable to every model API. One schema that a provider refuses would
 * fail each request of the session. */
#pragma once
#include "base/json.h"

/* A copy whose root is a plain object with `properties`, into which a root's reference and alternatives
 * are merged, and whose arrays all have `items`. The server still checks the arguments against the
 * original. NULL if it nests too deep. */
json_t *mcp_schema_for_providers(const json_t *schema);

/* Visits `schema` and each schema inside it, but not data such as a default or an example. */
void mcp_schema_walk(json_t *schema, void (*visit)(json_t *schema, void *ctx), void *ctx);
