#pragma once
#include "base/json.h"

/* The result of `tools/call` as valid ACP content blocks. A block that is not understood becomes a note. */
json_t *mcp_content_of_result(const json_t *result);
