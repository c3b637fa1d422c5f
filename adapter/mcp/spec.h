/* How to reach one server, decoded from ACP's shape or the configuration's. */
#pragma once
#include "base/json.h"

struct mcp_spec {
    const char *name, *cwd;
    const char *prefix;        /* of the names of its tools */
    const char *command, *url; /* exactly one is set */
    const json_t *args;
    const json_t *values; /* {name: text}: a command's variables, or the headers for a URL */
};

/* {name: entry}, in the configuration's shape, for ACP's checked `servers` and the others of `configured`. */
json_t *mcp_spec_merge(const json_t *servers, const json_t *configured);
/* Borrows its arguments. */
struct mcp_spec mcp_spec_decode(const char *name, const json_t *entry, const char *prefix, const char *cwd);
/* The strings of a JSON array, ending in NULL, as exec and HTTP take them. The caller frees the list. */
const char **mcp_spec_strings(const json_t *array);
