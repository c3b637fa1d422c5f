/* What an MCP server says: {names, schema, arguments, result}. It becomes what every model API takes. */
#include <string.h>

#include "fuzz.h"
#include "mcp/content.h"
#include "mcp/headers.h"
#include "mcp/names.h"
#include "mcp/schema.h"
#include "message/message.h"

static void require_usable_names(const json_t *given)
{
    json_auto_t *prefixes = mcp_names_for_servers(given);
    json_auto_t *taken = json_object();
    const char *server, *tool;
    json_t *prefix, *name;
    json_object_foreach(prefixes, server, prefix) {
        json_auto_t *names = mcp_names_for_tools(json_string_value(prefix), given);
        require(json_object_size(names) == json_object_size(given));
        json_object_foreach(names, tool, name) {
            const char *text = json_string_value(name);
            require_or_show(strlen(text) <= 64 && !json_get(taken, text), text);
            require_or_show(
                !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")],
                text);
            json_put(taken, text, json_true());
        }
    }
}

static void run(struct span input)
{
    json_auto_t *said = json_parse(input.start, input.length, NULL);
    const json_t *names = json_get(said, "names"), *schema = json_get(said, "schema");
    if (json_is_object(names) && json_object_size(names) < 16)
        require_usable_names(names);

    json_auto_t *offered = mcp_schema_for_providers(schema);
    require(!offered ||
            (json_member_is(offered, "type", "object") && json_is_object(json_get(offered, "properties"))));
    json_auto_t *headers = json_array();
    if (mcp_headers_check_marks(schema))
        mcp_headers_add_arguments(headers, schema, json_get(said, "arguments"));
    json_each(headers, i, header)
        require(json_c_string(header) && !strpbrk(json_c_string(header), "\r\n"));

    json_auto_t *message =
        json_pack("{s:s,s:o}", "role", "user", "content", mcp_content_of_result(json_get(said, "result")));
    require_usable_message(message);
}

FUZZ_TARGET(mcp, .run = run, .quick_runs = 500)
