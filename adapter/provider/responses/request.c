/* Writes an OpenAI Responses request. Nothing is stored at OpenAI, so reasoning travels encrypted. */
#include "provider/api.h"
#include "provider/encode.h"

enum { LEAST_OUTPUT = 16 };

static void put_parts(struct rope *body, const json_t *content)
{
    struct buf *out = &body->text;
    buf_putc(out, '[');
    json_each(content, i, block) {
        encode_next(out, "{\"type\":");
        if (encode_is_image(block))
            encode_data_url(body, "\"input_image\",\"detail\":\"auto\",\"image_url\":", block);
        else
            encode_member(out, "\"input_text\",\"text\":", block, "text");
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

/* Closes an item with the members that it came with. */
static void close_item(struct buf *out, const json_t *entry)
{
    static const char *const kept[] = {"id", "status", "phase"};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (json_get_string(entry, kept[i])) {
            encode_string(out, ",", kept[i]);
            encode_member(out, ":", entry, kept[i]);
        }
    }
    buf_putc(out, '}');
}

static void put_text(struct buf *out, const char *text, size_t length, const json_t *entry)
{
    encode_next(
        out, "{\"type\":\"message\",\"role\":\"assistant\",\"content\":[{\"type\":\"output_text\",\"text\":");
    json_append_string(out, text, length);
    buf_puts(out, ",\"annotations\":[]}]");
    close_item(out, entry);
}

static void put_call(struct buf *out, const json_t *call, const json_t *entry)
{
    encode_next(out, "{\"type\":\"function_call\"");
    encode_member(out, ",\"call_id\":", call, "id");
    encode_member(out, ",\"name\":", call, "name");
    encode_member(out, ",\"arguments\":", call, "arguments");
    close_item(out, entry);
}

static bool is_encrypted_reasoning(const json_t *entry)
{
    return json_member_is(entry, "type", "reasoning") &&
           json_string_length(json_get(entry, "encrypted_content"));
}

static void put_message(struct rope *body, const json_t *message)
{
    static const struct encode_layout writer = {"message", "function_call", is_encrypted_reasoning, put_text,
                                                put_call};
    struct buf *out = &body->text;
    const char *role = json_get_string(message, "role");
    const json_t *content = json_get(message, "content");
    if (str_equal(role, "assistant")) {
        encode_in_layout(out, message, json_get(json_get(message, "providerData"), "items"), &writer);
        return;
    }
    bool is_result = str_equal(role, "tool");
    encode_next(out, is_result ? "{\"type\":\"function_call_output\"" : "{\"role\":\"user\"");
    if (is_result)
        encode_member(out, ",\"call_id\":", message, "toolCallId");
    buf_puts(out, is_result ? ",\"output\":" : ",\"content\":");
    if (is_result && !encode_has_image(content))
        encode_joined_text(out, "", content, "\"\"");
    else
        put_parts(body, content);
    buf_putc(out, '}');
}

static json_t *settings_of(const struct api_request *request)
{
    enum facts_reasoning reasoning = request->facts->reasoning;
    int64_t most = request->facts->max_output;
    json_t *settings =
        json_pack("{s:o, s:b, s:b}", "model", json_text(request->model), "stream", true, "store", false);
    if (reasoning != REASONING_NONE)
        json_put(settings, "include", json_pack("[s]", "reasoning.encrypted_content"));
    if (request->effort || (reasoning != REASONING_NONE && reasoning != REASONING_UNKNOWN))
        json_put(settings, "reasoning",
                 json_pack("{s:s, s:s*}", "summary", "auto", "effort", request->effort));
    if (most)
        json_put(settings, "max_output_tokens", json_integer(most > LEAST_OUTPUT ? most : LEAST_OUTPUT));
    if (!request->asked->is_summary)
        json_put(settings, "prompt_cache_key", json_text(request->asked->session_id));
    return settings;
}

void responses_encode_head(struct buf *body, const struct api_request *request)
{
    const struct model_request *asked = request->asked;
    encode_settings(body, settings_of(request), request);
    if (json_array_size(asked->tools)) {
        buf_puts(body, ",\"tools\":[");
        json_each(asked->tools, i, tool) {
            encode_next(body, "{\"type\":\"function\",\"strict\":false,");
            encode_tool_members(body, tool, "parameters");
            buf_putc(body, '}');
        }
        buf_putc(body, ']');
    }
    if (asked->system && *asked->system)
        encode_string(body, ",\"instructions\":", asked->system);
    buf_puts(body, ",\"input\":[");
}

void responses_encode_messages(struct rope *body, const struct api_request *request, size_t first)
{
    for (size_t i = first; i < json_array_size(request->asked->messages); i++)
        put_message(body, json_array_get(request->asked->messages, i));
}
