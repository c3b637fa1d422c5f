/* The content parts of the model APIs, as ACP blocks. */
#include <string.h>

#include "exchange/import/foreign.h"

static json_t *binary_block(const char *media_type, const char *base64, const char *name)
{
    bool is_image = str_starts(media_type, "image/");
    if (is_image || str_starts(media_type, "audio/"))
        return json_pack("{s:s,s:o,s:o}", "type", is_image ? "image" : "audio", "mimeType",
                         json_text(media_type), "data", json_text(base64));
    return json_pack("{s:s,s:{s:o,s:o*,s:o}}", "type", "resource", "resource", "uri",
                     json_text(name ? name : "attachment"), "mimeType", json_text(media_type), "blob",
                     json_text(base64));
}

/* A `data:` address is unpacked. Any other stays a link, and is never fetched. */
static json_t *url_block(const char *url, const char *name)
{
    const char *marker = str_starts(url, "data:") ? strstr(url, ";base64,") : NULL;
    if (!marker)
        return json_pack("{s:s,s:o,s:o}", "type", "resource_link", "uri", json_text(url), "name",
                         json_text(name ? name : url));
    const char *type = url + strlen("data:");
    AUTO_FREE char *media_type = xmemdup(type, strcspn(type, ";"));
    return binary_block(media_type, marker + strlen(";base64,"), name);
}

static json_t *attachment_block(const json_t *part)
{
    static const char *const holders[] = {"source",      "image_url",  "file",
                                          "input_audio", "inlineData", "fileData"};
    const json_t *holder = part;
    for (size_t i = 0; i < COUNT_OF(holders); i++)
        if (json_is_object(json_get(part, holders[i])) && !json_get(part, "url"))
            holder = json_get(part, holders[i]);
    const char *name = json_c_string(FOREIGN_FIRST(holder, "filename", "name"));
    const char *url = json_c_string(FOREIGN_FIRST(holder, "url", "image_url", "file_data", "uri", "fileUri"));
    const char *data = json_get_string(holder, "data");
    if (data && holder != part && json_member_is(holder, "type", "text"))
        return content_text_block(json_text(data));
    AUTO_FREE char *audio_type = data && json_get_string(holder, "format")
                                     ? xasprintf("audio/%s", json_get_string(holder, "format"))
                                     : NULL;
    if (audio_type)
        return binary_block(audio_type, data, name);
    if (data)
        return binary_block(json_c_string(FOREIGN_FIRST(holder, "media_type", "mimeType", "mime")), data,
                            name);
    return url ? url_block(url, name) : NULL;
}

static json_t *block_from(const json_t *part)
{
    const json_t *text =
        json_is_string(part) ? part : json_get(part, json_get(part, "refusal") ? "refusal" : "text");
    if (json_is_string(text))
        return json_string_length(text) ? content_text_block(json_ref(text)) : NULL;
    if (!content_block_problem(part))
        return json_ref(part);
    json_t *block = attachment_block(part);
    if (block || json_is_null(part))
        return block;
    /* What is unknown stays readable and searchable as its JSON. */
    AUTO_BUF struct buf raw = {0};
    json_append(&raw, part);
    return content_text_block(json_text_of(&raw));
}

json_t *foreign_content(const json_t *content)
{
    json_t *blocks = json_array();
    if (content && !json_is_array(content))
        json_array_append_new(blocks, block_from(content));
    json_each(content, i, part)
        json_array_append_new(blocks, block_from(part));
    return blocks;
}

json_t *foreign_list(const json_t *content)
{
    return json_is_array(content) ? json_ref(content) : json_pack("[O*]", content);
}

void foreign_add_reply_parts(json_t *reply, const json_t *content)
{
    json_auto_t *parts = foreign_list(content);
    json_each(parts, i, part) {
        const char *type = json_get_string(part, "type");
        const json_t *call =
            str_is_listed(type, "tool_use tool_call toolCall") ? part : json_get(part, "functionCall");
        const json_t *arguments = json_get(call, json_get(call, "input") ? "input" : "arguments");
        if (call)
            foreign_add_call(reply, json_get_string(call, "id"), json_get_string(call, "name"),
                             arguments ? arguments : json_get(call, "args"));
        else if (str_equal(type, "thinking") || json_get_bool(part, "thought"))
            foreign_add_reasoning(reply, FOREIGN_FIRST(part, "thinking", "text"));
        else if (!str_equal(type, "redacted_thinking"))
            foreign_add_content(reply, part);
    }
}

static void add_gemini_result(struct foreign *foreign, struct foreign_origin origin, const json_t *answer)
{
    const json_t *response = json_get(answer, "response"), *text = FOREIGN_FIRST(response, "error", "output");
    json_t *result = foreign_add_result(foreign, origin, json_get_string(answer, "id"),
                                        text ? text : response, json_get(response, "error") != NULL);
    foreign_add_content(result, json_get(answer, "parts"));
}

bool foreign_add_result_part(struct foreign *foreign, struct foreign_origin origin, const json_t *part)
{
    const json_t *run = json_get(part, "run"); /* Amp keeps the outcome here */
    if (json_get(part, "functionResponse"))
        add_gemini_result(foreign, origin, json_get(part, "functionResponse"));
    else if (!json_member_is(part, "type", "tool_result"))
        return false;
    else if (run)
        foreign_add_result(foreign, origin, json_get_string(part, "toolUseID"),
                           json_get(run, json_get(run, "error") ? "error" : "result"),
                           !json_member_is(run, "status", "done"));
    else
        foreign_add_result(foreign, origin, json_get_string(part, "tool_use_id"), json_get(part, "content"),
                           json_get_bool(part, "is_error"));
    return true;
}

json_t *foreign_take_results(struct foreign *foreign, struct foreign_origin origin, const json_t *content)
{
    json_auto_t *parts = foreign_list(content);
    json_t *rest = json_array();
    json_each(parts, i, part)
        if (!foreign_add_result_part(foreign, origin, part))
            json_array_append(rest, part);
    return rest;
}

char *foreign_element_text(const char *text, const char *name)
{
    AUTO_FREE char *opening = xasprintf("<%s>", name);
    AUTO_FREE char *closing = xasprintf("</%s>", name);
    const char *start = text ? strstr(text, opening) : NULL, *end = NULL;
    if (!start)
        return NULL;
    start += strlen(opening);
    start += strspn(start, " \r\n");
    for (const char *at = start; (at = strstr(at, closing)); at++)
        end = at;
    while (end && end > start && strchr(" \r\n", end[-1]))
        end--;
    return end ? xmemdup(start, (size_t)(end - start)) : NULL;
}
