/* Writes a Chat Completions request. */
#include "provider/api.h"
#include "provider/encode.h"

static bool is_claude_behind_openrouter(const struct api_request *request)
{
    return request->dialect == DIALECT_OPENROUTER &&
           str_starts(request->model + (*request->model == '~'), "anthropic/");
}

static void put_image_part(struct buf *out, const json_t *image)
{
    encode_next(out, "{\"type\":\"image_url\",\"image_url\":{");
    encode_data_url(out, "\"url\":", image);
    buf_puts(out, "}}");
}

static void put_user(struct buf *out, const json_t *content)
{
    encode_next(out, "{\"role\":\"user\",\"content\":");
    if (!encode_has_image(content)) {
        encode_joined_text(out, "", content, "\"\"");
        buf_putc(out, '}');
        return;
    }
    buf_putc(out, '[');
    json_each(content, i, block) {
        if (encode_is_image(block)) {
            put_image_part(out, block);
            continue;
        }
        encode_next(out, "{\"type\":\"text\"");
        encode_member(out, ",\"text\":", block, "text");
        buf_putc(out, '}');
    }
    buf_puts(out, "]}");
}

static void put_calls(struct buf *out, const json_t *calls, enum api_dialect dialect)
{
    buf_puts(out, ",\"tool_calls\":[");
    json_each(calls, i, call) {
        const json_t *data = json_get(call, "providerData");
        encode_next(out, "{\"type\":\"function\"");
        encode_member(out, ",\"id\":", call, "id");
        encode_member(out, ",\"function\":{\"name\":", call, "name");
        encode_member(out, ",\"arguments\":", call, "arguments");
        buf_putc(out, '}');
        if (json_get(data, "extra_content"))
            encode_member(out, ",\"extra_content\":", data, "extra_content");
        else if (dialect == DIALECT_GEMINI && i == 0) /* Gemini's word for a call that another model made */
            buf_puts(out, ",\"extra_content\":{\"google\":{\"thought_signature\":\"skip_thought_signature_"
                          "validator\"}}");
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void put_reasoning(struct buf *out, const json_t *message, const struct api_request *request)
{
    const json_t *data = json_get(message, "providerData");
    if (is_claude_behind_openrouter(request) &&
        (json_get_bool(message, "prefixChanged") || request->asked->is_summary))
        return;
    const char *field = json_get_string(data, "reasoningField");
    if (request->dialect == DIALECT_DEEPSEEK) /* wanted even when empty */
        field = "reasoning_content";
    if (str_starts(field, "reasoning")) {
        encode_string(out, ",", field);
        encode_member(out, ":", message, "reasoning");
    }
    if (json_is_array(json_get(data, "reasoning_details")))
        encode_member(out, ",\"reasoning_details\":", data, "reasoning_details");
}

static void put_assistant(struct buf *out, const json_t *message, const struct api_request *request)
{
    const json_t *calls = json_get(message, "toolCalls");
    encode_next(out, "{\"role\":\"assistant\"");
    encode_joined_text(out, ",\"content\":", json_get(message, "content"),
                       request->dialect == DIALECT_DEEPSEEK ? "\"\"" : "null");
    put_reasoning(out, message, request);
    if (json_array_size(calls))
        put_calls(out, calls, request->dialect);
    buf_putc(out, '}');
}

/* A result can only be text here, so its images follow the last result in a user message. */
static void put_result(struct buf *out, const json_t *message, const json_t *next, json_t *images)
{
    const json_t *content = json_get(message, "content");
    encode_next(out, "{\"role\":\"tool\"");
    encode_member(out, ",\"tool_call_id\":", message, "toolCallId");
    encode_joined_text(out, ",\"content\":", content, "\"(The image follows.)\"");
    buf_putc(out, '}');
    json_each(content, i, block)
        if (encode_is_image(block))
            json_array_append(images, block);
    if (!json_array_size(images) || json_member_is(next, "role", "tool"))
        return;
    encode_next(out, "{\"role\":\"user\",\"content\":[{\"type\":\"text\",\"text\":\"Images from the tool "
                     "results above:\"}");
    json_each(images, i, image)
        put_image_part(out, image);
    buf_puts(out, "]}");
    json_array_clear(images);
}

static void put_system(struct buf *out, const char *system, bool cached)
{
    if (!system || !*system)
        return;
    buf_puts(out, "{\"role\":\"system\",\"content\":");
    encode_string(out,
                  cached ? "[{\"type\":\"text\",\"cache_control\":{\"type\":\"ephemeral\"},\"text\":" : "",
                  system);
    buf_puts(out, cached ? "}]}" : "}");
}

static void put_settings(struct buf *out, const struct api_request *request)
{
    bool is_openai = request->dialect == DIALECT_OPENAI;
    encode_string(out, "{\"model\":", request->model);
    buf_puts(out, ",\"stream\":true,\"stream_options\":{\"include_usage\":true}");
    if (request->facts->max_output)
        buf_printf(out, ",\"%s\":%lld", is_openai ? "max_completion_tokens" : "max_tokens",
                   (long long)request->facts->max_output);
    if (request->effort && request->dialect == DIALECT_OPENROUTER)
        buf_printf(out, ",\"reasoning\":{\"effort\":\"%s\"}", request->effort);
    else if (request->effort)
        encode_string(out, ",\"reasoning_effort\":", request->effort);
    if (is_openai && request->asked->session_id)
        encode_string(out, ",\"store\":false,\"prompt_cache_key\":", request->asked->session_id);
    if (!json_array_size(request->asked->tools))
        return;
    buf_puts(out, ",\"tools\":[");
    json_each(request->asked->tools, i, tool) {
        encode_next(out, "{\"type\":\"function\",\"function\":{");
        encode_tool_members(out, tool, "parameters");
        buf_puts(out, "}}");
    }
    buf_putc(out, ']');
}

void chat_encode(struct buf *body, const struct api_request *request)
{
    const json_t *messages = request->asked->messages;
    bool asks_for_cache = is_claude_behind_openrouter(request) && !request->asked->is_summary;
    put_settings(body, request);
    if (asks_for_cache)
        buf_puts(body, ",\"cache_control\":{\"type\":\"ephemeral\"}");
    buf_puts(body, ",\"messages\":[");
    put_system(body, request->asked->system, asks_for_cache);

    json_auto_t *images = json_array();
    json_each(messages, i, message) {
        const char *role = json_get_string(message, "role");
        if (str_equal(role, "assistant"))
            put_assistant(body, message, request);
        else if (str_equal(role, "tool"))
            put_result(body, message, json_array_get(messages, i + 1), images);
        else
            put_user(body, json_get(message, "content"));
    }
    buf_puts(body, "]}");
}
