#include "mcp/catalog.h"

#include <string.h>

#include "base/log.h"
#include "base/utf8.h"
#include "mcp/headers.h"
#include "mcp/names.h"
#include "mcp/redact.h"
#include "mcp/schema.h"

enum { DESCRIPTION_LIMIT = 8192 };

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

struct mcp_catalog mcp_catalog_build(const json_t *listed, const struct mcp_spec *spec, bool sends_headers)
{
    json_auto_t *names = mcp_names_for_tools(spec->prefix, listed);
    struct mcp_catalog catalog = {.routes = xzalloc((json_object_size(names) + 1) * sizeof *catalog.routes)};
    const char *original;
    json_t *offered;
    json_object_foreach(names, original, offered) {
        const json_t *tool = json_get(listed, original);
        json_t *definition = definition_of(json_string_value(offered), tool, spec, sends_headers);
        if (definition)
            catalog.routes[catalog.count++] = (struct mcp_route){definition, json_ref(tool)};
    }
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
        json_decref(catalog->routes[i].tool);
    }
    free(catalog->routes);
}
