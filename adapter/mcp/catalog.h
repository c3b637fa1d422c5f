/* The tools that one server lists, as stet offers them to the model. */
#pragma once
#include "mcp/spec.h"

struct mcp_route {
    json_t *definition; /* {name, description, parameters}, for the model */
    json_t *tool;       /* as the server listed it */
};

/* Zeroed, it is empty. */
struct mcp_catalog {
    struct mcp_route *routes;
    size_t count;
};

/* `listed` is {name: tool}. Where arguments travel in headers, a tool with wrong header marks is left out. */
struct mcp_catalog mcp_catalog_build(const json_t *listed, const struct mcp_spec *spec, bool sends_headers);
const struct mcp_route *mcp_catalog_find(const struct mcp_catalog *catalog, const char *offered_name);
void mcp_catalog_free(struct mcp_catalog *catalog);
