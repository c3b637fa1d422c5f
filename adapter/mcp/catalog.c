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

static json_t *definition_of(const char *name, const json_t *listed, const struct catalog_options *options)
{
    if (options->sends_headers && !header_marks_are_valid(json_get(listed, "inputSchema"))) {
        log_warn("%s is left out: its schema has an invalid x-mcp-header.", name);
        return NULL;
    }
    json_auto_t *tool = redact_json(options->spec, listed);
    json_t *parameters = schema_for_providers(json_get(tool, "inputSchema"));
    if (!parameters) {
        log_warn("%s is left out: its schema nests too deep.", name);
        return NULL;
    }
    return json_pack("{s:s,s:o,s:o}", "name", name, "description", description_of(tool), "parameters",
                     parameters);
}

json_t *catalog_build(const json_t *listed, const struct catalog_options *options)
{
    json_auto_t *names = names_for_tools(options->prefix, listed);
    json_t *catalog = json_object(), *offered;
    const char *original;
    json_object_foreach(names, original, offered) {
        const json_t *tool = json_get(listed, original);
        json_t *definition = definition_of(json_string_value(offered), tool, options);
        if (definition)
            json_put(catalog, json_string_value(offered),
                     json_pack("{s:O,s:o}", "tool", tool, "definition", definition));
    }
    return catalog;
}
