#include "mcp/content.h"

#include "message/message.h"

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

json_t *mcp_content_of_result(const json_t *result)
{
    json_t *content = json_array();
    const json_t *given = json_get(result, "content"), *structured = json_get(result, "structuredContent");
    json_each(given, i, block)
        json_array_append_new(content, block_of(block));
    /* A server should repeat structured content as text, and most do. */
    if (structured && !json_array_find(given, "type", "text")) {
        AUTO_FREE char *text = json_encode(structured);
        json_array_append_new(content, content_text_block(json_text(text)));
    }
    return content;
}
