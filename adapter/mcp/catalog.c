#include "mcp/catalog.h"

#include <string.h>

#include "base/log.h"
#include "base/utf8.h"
#include "mcp/headers.h"
#include "mcp/names.h"
#include "mcp/prompt.h"
#include "mcp/redact.h"
#include "mcp/schema.h"

enum { DESCRIPTION_LIMIT = 8192, SUMMARY_LIMIT = 200 };

/* The tools through which the model reaches resources. They are named like a server's own, so that rules and
 * the pinned list treat them alike, and with a "/", so that one of its own wins a clash. */
static const struct mcp_resource_tool {
    enum mcp_route_kind kind;
    const char *name, *description, *parameter;
} resource_tools[] = {
    {MCP_ROUTE_RESOURCE_LIST, "list/resources", "List this server's resources and URI templates.", "cursor"},
    {MCP_ROUTE_RESOURCE, "read/resource", "Read one of this server's resources.", "uri"},
};

static json_t *description_of(const json_t *tool)
{
    static const char *const best_first[] = {"description", "title", "name"};
    for (size_t i = 0; i < COUNT_OF(best_first); i++) {
        const char *text = json_get_string(tool, best_first[i]);
        if (text && !utf8_is_blank(text, strlen(text)))
            return json_textn(text, utf8_head(text, strlen(text), DESCRIPTION_LIMIT));
    }
    return json_text("A tool of an MCP server.");
}

static json_t *definition_of(const char *name, const json_t *listed, const struct mcp_spec *spec,
                             bool sends_headers)
{
    if (sends_headers && !mcp_headers_check_marks(json_get(listed, "inputSchema"))) {
        log_warn("%s is left out: its schema has an invalid x-mcp-header.", name);
        return NULL;
    }
    json_auto_t *tool = mcp_redact_json(spec, listed);
    json_t *parameters = mcp_schema_for_providers(json_get(tool, "inputSchema"));
    if (!parameters) {
        log_warn("%s is left out: its schema nests too deep.", name);
        return NULL;
    }
    return json_pack("{s:s,s:o,s:o}", "name", name, "description", description_of(tool), "parameters",
                     parameters);
}

/* Takes the references to what `route` holds. One without a definition is left out. */
static void add_route(struct mcp_catalog *catalog, struct mcp_route route)
{
    if (!route.definition) {
        json_decref(route.listed);
        return;
    }
    catalog->routes = xrealloc(catalog->routes, (catalog->count + 1) * sizeof route);
    catalog->routes[catalog->count++] = route;
}

static json_t *resource_definition(const char *name, const struct mcp_resource_tool *tool)
{
    json_t *required = tool->kind == MCP_ROUTE_RESOURCE ? json_pack("[s]", tool->parameter) : NULL;
    return json_pack("{s:s,s:s,s:{s:s,s:{s:{s:s}},s:o*}}", "name", name, "description", tool->description,
                     "parameters", "type", "object", "properties", tool->parameter, "type", "string",
                     "required", required);
}

static void add_tools(struct mcp_catalog *catalog, struct mcp_listed listed, const struct mcp_spec *spec,
                      bool sends_headers)
{
    const bool has_resources = json_object_size(listed.resources) || json_object_size(listed.templates);
    json_auto_t *all = json_object();
    json_object_update(all, (json_t *)listed.tools);
    for (size_t i = 0; has_resources && i < COUNT_OF(resource_tools); i++)
        json_put(all, resource_tools[i].name, json_true());
    json_auto_t *names = mcp_names_for_tools(spec->prefix, all);
    const char *original;
    json_t *tool;
    json_object_foreach((json_t *)listed.tools, original, tool)
        add_route(catalog, (struct mcp_route){
                               MCP_ROUTE_TOOL,
                               definition_of(json_get_string(names, original), tool, spec, sends_headers),
                               json_ref(tool)});
    for (size_t i = 0; has_resources && i < COUNT_OF(resource_tools); i++) {
        const struct mcp_resource_tool *own = &resource_tools[i];
        if (!json_get(listed.tools, own->name))
            add_route(catalog, (struct mcp_route){own->kind,
                                                  resource_definition(json_get_string(names, own->name), own),
                                                  mcp_redact_json(spec, listed.templates)});
    }
}

static void add_prompts(struct mcp_catalog *catalog, const json_t *prompts, const struct mcp_spec *spec)
{
    json_auto_t *names = mcp_names_for_prompts(spec->prefix, prompts);
    const char *original;
    json_t *listed;
    json_object_foreach((json_t *)prompts, original, listed) {
        json_auto_t *prompt = mcp_redact_json(spec, listed);
        json_auto_t *description = description_of(prompt);
        AUTO_BUF struct buf line = {0};
        utf8_append_line(&line, json_string_value(description), json_string_length(description),
                         SUMMARY_LIMIT);
        json_t *definition = json_pack("{s:O,s:o,s:o*}", "name", json_get(names, original), "description",
                                       json_text_of(&line), "hint", mcp_prompt_hint(prompt));
        add_route(catalog, (struct mcp_route){MCP_ROUTE_PROMPT, definition, json_ref(listed)});
    }
}

struct mcp_catalog mcp_catalog_build(struct mcp_listed listed, const struct mcp_spec *spec,
                                     bool sends_headers)
{
    struct mcp_catalog catalog = {0};
    add_tools(&catalog, listed, spec, sends_headers);
    add_prompts(&catalog, listed.prompts, spec);
    return catalog;
}

const struct mcp_route *mcp_catalog_find(const struct mcp_catalog *catalog, const char *offered_name)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (json_member_is(catalog->routes[i].definition, "name", offered_name))
            return &catalog->routes[i];
    return NULL;
}

void mcp_catalog_free(struct mcp_catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        json_decref(catalog->routes[i].definition);
        json_decref(catalog->routes[i].listed);
    }
    free(catalog->routes);
}
