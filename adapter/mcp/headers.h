/* The HTTP headers in which the modern era repeats parts of a request, so that a proxy can route it.
 * `lines` is an array of "Name: value". */
#pragma once
#include "base/json.h"

/* Adds Mcp-Method, and Mcp-Name where the message names a tool. */
void headers_add_standard(json_t *lines, const json_t *message);
/* Adds Mcp-Param-X for each argument whose schema has the mark `x-mcp-header: "X"`. */
void headers_add_arguments(json_t *lines, const json_t *schema, const json_t *arguments);
/* Whether each mark is a unique HTTP token, on a string, an integer or a boolean that is reached through
 * `properties` alone. */
bool header_marks_are_valid(const json_t *schema);
