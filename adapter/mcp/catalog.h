/* What one server lists, as stet offers it: tools for the model, and prompts for the user. */
#pragma once
#include "mcp/spec.h"

enum mcp_route_kind { MCP_ROUTE_TOOL, MCP_ROUTE_RESOURCE_LIST, MCP_ROUTE_RESOURCE, MCP_ROUTE_PROMPT };

struct mcp_route {
    enum mcp_route_kind kind;
    json_t *definition; /* {name, description, parameters}, or for a prompt {name, description, hint?} */
    json_t *listed;     /* the server's own tool or prompt; for the list of resources, its templates */
};

/* Zeroed, it is empty. */
struct mcp_catalog {
    struct mcp_route *routes;
    size_t count;
};

/* Each is {name: item}, or NULL. */
struct mcp_listed {
    const json_t *tools, *prompts, *resources, *templates;
};

/* Where arguments travel in headers, a tool with wrong header marks is left out. */
struct mcp_catalog mcp_catalog_build(struct mcp_listed listed, const struct mcp_spec *spec,
                                     bool sends_headers);
const struct mcp_route *mcp_catalog_find(const struct mcp_catalog *catalog, const char *offered_name);
void mcp_catalog_free(struct mcp_catalog *catalog);
