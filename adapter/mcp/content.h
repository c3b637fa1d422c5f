/* A server's results as valid ACP content blocks. A block that is not understood becomes a note. */
#pragma once
#include "base/json.h"

json_t *mcp_content_of_result(const json_t *result);   /* of tools/call */
json_t *mcp_content_of_resource(const json_t *result); /* of resources/read */
json_t *mcp_content_of_prompt(const json_t *result);   /* of prompts/get */
/* A page of resources/list, and then the `templates`, {name: template} or NULL. */
json_t *mcp_content_of_resource_list(const json_t *result, const json_t *templates);
