/* What an MCP server says: {names, schema, arguments, result, prompt, words}.
 * It becomes what every model API and editor takes. */
#include <string.h>

#include "fuzz.h"
#include "mcp/content.h"
#include "mcp/elicitation.h"
#include "mcp/headers.h"
#include "mcp/names.h"
#include "mcp/prompt.h"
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

static void require_usable_content(const json_t *result)
{
    json_t *content = mcp_content_of_result(result);
    json_t *const others[] = {mcp_content_of_resource(result), mcp_content_of_prompt(result),
                              mcp_content_of_resource_list(result, json_get(result, "templates"))};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        json_array_extend(content, others[i]);
        json_decref(others[i]);
    }
    json_auto_t *message = json_pack("{s:s,s:o}", "role", "user", "content", content);
    require_usable_message(message);
}

static void require_declared_arguments(const json_t *prompt, const char *words)
{
    struct error err;
    json_auto_t *arguments = mcp_prompt_arguments(prompt, words ? words : "", &err);
    const char *name;
    json_t *value;
    json_object_foreach(arguments, name, value)
        require(json_is_string(value) && json_array_find(json_get(prompt, "arguments"), "name", name));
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

    json_auto_t *form = mcp_elicitation_form(schema);
    json_each(json_get(form, "required"), i, name)
        require(json_get(json_get(form, "properties"), json_string_value(name)));

    require_usable_content(json_get(said, "result"));
    require_declared_arguments(json_get(said, "prompt"), json_get_string(said, "words"));
}

FUZZ_TARGET(mcp, .run = run, .quick_runs = 500)
