/* The HTTP headers that repeat parts of a request to a modern server, so that a proxy can route it.
 * `lines` is an array of "Name: value". */
#pragma once
#include "base/json.h"

bool mcp_headers_is_token(const char *text); /* whether it may name a header */
/* Adds Mcp-Method, and Mcp-Name where the message names a tool, a prompt or a resource. */
void mcp_headers_add_standard(json_t *lines, const json_t *message);
/* Adds Mcp-Param-X for each argument whose schema has the mark `x-mcp-header: "X"`. */
void mcp_headers_add_arguments(json_t *lines, const json_t *schema, const json_t *arguments);
/* Whether each mark is a unique HTTP token, on a string, an integer or a boolean that is reached through
 * `properties` alone. */
bool mcp_headers_check_marks(const json_t *schema);
