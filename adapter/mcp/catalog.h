/* The tools that one server lists, as stet offers them. */
#pragma once
#include "base/json.h"

struct catalog_options {
    const char *prefix;
    const json_t *spec;
    bool sends_headers; /* a tool whose header marks are wrong cannot be called, and is left out */
};

/* From the server's {name: tool}, makes {offered name: {tool, definition: {name, description, parameters}}}.
 */
json_t *catalog_build(const json_t *listed, const struct catalog_options *options);
