/* How to reach one server. ACP's shape and the configuration's both become the latter:
 *   {command, args?, env?: {NAME: value}} or {url, headers?: {Name: value}} */
#pragma once
#include "base/json.h"

/* {name: spec} for ACP's checked `servers` and for those of `configured` with other names. */
json_t *specs_merge(const json_t *servers, const json_t *configured);

bool is_http_token(const char *text);
/* The strings of a JSON array, ending in NULL, as exec and HTTP take them. The caller frees the list. */
const char **borrow_strings(const json_t *array);
