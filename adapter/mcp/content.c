#include "mcp/content.h"

#include "base/utf8.h"
#include "message/message.h"

enum { ABOUT_LIMIT = 300 };

/* A copy with the fields that carry content, and without hints such as `annotations`, whose shapes differ
 * between the versions of both protocols. */
static json_t *essentials(const json_t *object)
{
    static const char *const fields[] = {"type", "text", "data",  "blob",       "mimeType",
                                         "uri",  "name", "title", "description"};
    json_t *copy = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (json_is_string(json_get(object, fields[i])))
            json_put(copy, fields[i], json_ref(json_get(object, fields[i])));
    return copy;
}

static json_t *block_of(const json_t *given)
{
    json_auto_t *block = essentials(given);
    if (json_member_is(given, "type", "resource"))
        json_put(block, "resource", essentials(json_get(given, "resource")));
    if (json_member_is(given, "type", "resource_link") && !json_get(block, "name"))
        json_put(block, "name", json_ref(json_get(block, "uri")));
    const char *problem = content_block_problem(block);
    if (problem)
        return content_text_block(json_textf("[The server sent content that stet cannot use: %s]", problem));
    return json_ref(block);
}

/* Whether a text block is `value`, as JSON or as a bare string. */
static bool says(const json_t *block, const json_t *value)
{
    const json_t *text = json_get(block, "text");
    json_auto_t *parsed =
        json_is_string(text) ? json_parse(json_string_value(text), json_string_length(text), NULL) : NULL;
    return json_equal(text, value) || json_equal(parsed, value);
}

/* The Python SDK wraps a value that is no object as {result: value}, and gives a list as a block for each
 * item. @modelcontextprotocol/server-filesystem wraps its text as {content: text}. */
static bool repeats(const json_t *blocks, const json_t *structured)
{
    const json_t *wrapped = json_object_size(structured) == 1
                                ? json_object_iter_value(json_object_iter((json_t *)structured))
                                : NULL;
    size_t items_said = 0;
    json_each(blocks, i, block) {
        if (says(block, structured) || says(block, wrapped))
            return true;
        items_said += says(block, json_array_get(wrapped, i));
    }
    return items_said && items_said == json_array_size(wrapped);
}

json_t *mcp_content_of_result(const json_t *result)
{
    json_t *content = json_array();
    const json_t *given = json_get(result, "content"), *structured = json_get(result, "structuredContent");
    json_each(given, i, block)
        json_array_append_new(content, block_of(block));
    if (structured && !repeats(given, structured)) {
        AUTO_FREE char *text = json_encode(structured);
        json_array_append_new(content, content_text_block(json_text(text)));
    }
    return content;
}

json_t *mcp_content_of_resource(const json_t *result)
{
    json_t *content = json_array();
    json_each(json_get(result, "contents"), i, part) {
        const char *type = json_get_string(part, "mimeType");
        json_auto_t *block = json_get(part, "blob") && str_starts(type, "image/")
                                 ? json_pack("{s:s,s:O,s:s}", "type", "image", "data", json_get(part, "blob"),
                                             "mimeType", type)
                                 : json_pack("{s:s,s:O}", "type", "resource", "resource", part);
        json_array_append_new(content, block_of(block));
    }
    return content;
}

/* One message of the user's cannot hold a dialogue, so the parts of one are labelled. */
json_t *mcp_content_of_prompt(const json_t *result)
{
    const json_t *messages = json_get(result, "messages");
    const bool is_dialogue = json_array_find(messages, "role", "assistant") != NULL;
    json_t *content = json_array();
    json_each(messages, i, message) {
        const char *label = json_member_is(message, "role", "assistant") ? "[assistant]" : "[user]";
        if (is_dialogue)
            json_array_append_new(content, content_text_block(json_text(label)));
        json_array_append_new(content, block_of(json_get(message, "content")));
    }
    return content;
}

static void append_resource(struct buf *out, const char *address, const json_t *resource)
{
    static const char *const fields[] = {"name", "mimeType", "description"};
    if (!address)
        return;
    buf_puts(out, address);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const json_t *text = json_get(resource, fields[i]);
        if (!json_string_length(text))
            continue;
        buf_puts(out, " | ");
        utf8_append_line(out, json_string_value(text), json_string_length(text), ABOUT_LIMIT);
    }
    buf_putc(out, '\n');
}

json_t *mcp_content_of_resource_list(const json_t *result, const json_t *templates)
{
    AUTO_BUF struct buf text = {0};
    json_each(json_get(result, "resources"), i, resource)
        append_resource(&text, json_get_string(resource, "uri"), resource);
    if (json_object_size(templates))
        buf_puts(&text, "Templates, whose {parts} make a URI when they are filled in:\n");
    const char *address;
    json_t *template;
    json_object_foreach((json_t *)templates, address, template)
        append_resource(&text, address, template);
    if (json_get_string(result, "nextCursor"))
        buf_printf(&text, "There are more after the cursor %s\n", json_get_string(result, "nextCursor"));
    return json_pack("[o]",
                     content_text_block(text.length ? json_text_of(&text) : json_text("No resources.")));
}
