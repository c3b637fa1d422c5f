/* Writes an Anthropic Messages request. */
#include <string.h>

#include "provider/api.h"
#include "provider/encode.h"

enum { USUAL_MAX_TOKENS = 32000, LEAST_BUDGET = 1024 };

static void put_text(struct buf *out, const char *text, size_t length, const json_t *entry)
{
    (void)entry;
    encode_next(out, "{\"type\":\"text\",\"text\":");
    json_append_string(out, text, length);
    buf_putc(out, '}');
}

static void put_block(struct rope *body, const json_t *block)
{
    struct buf *out = &body->text;
    const json_t *text = json_get(block, "text");
    if (!encode_is_image(block)) {
        put_text(out, json_string_value(text), json_string_length(text), NULL);
        return;
    }
    encode_next(out, "{\"type\":\"image\",\"source\":{\"type\":\"base64\"");
    encode_member(out, ",\"media_type\":", block, "mimeType");
    encode_image_data(body, ",\"data\":", block);
    buf_puts(out, "}}");
}

/* Arguments parse, so they go in as they are, unless they may hold what only json_parse forgives. */
static void put_input(struct buf *out, const json_t *arguments)
{
    const char *text = json_c_string(arguments);
    if (str_starts(text, "{") && !strstr(text, "\\u")) {
        buf_puts(out, text);
        return;
    }
    json_auto_t *input = json_parse(json_string_value(arguments), json_string_length(arguments), NULL);
    json_append(out, input);
}

static void put_call(struct buf *out, const json_t *call, const json_t *entry)
{
    (void)entry;
    encode_next(out, "{\"type\":\"tool_use\"");
    encode_member(out, ",\"id\":", call, "id");
    encode_member(out, ",\"name\":", call, "name");
    buf_puts(out, ",\"input\":");
    put_input(out, json_get(call, "arguments"));
    buf_putc(out, '}');
}

static bool is_signed_thinking(const json_t *entry)
{
    if (json_member_is(entry, "type", "redacted_thinking"))
        return json_string_length(json_get(entry, "data"));
    return json_member_is(entry, "type", "thinking") && json_string_length(json_get(entry, "signature"));
}

static void put_assistant(struct buf *out, const json_t *message, bool is_summary)
{
    static const struct encode_layout writer = {"text", "tool_use", is_signed_thinking, put_text, put_call};
    /* A signature covers all that came before it, so it is worthless once that has changed. */
    bool still_signed = !json_get_bool(message, "prefixChanged") && !is_summary;
    encode_next(out, "{\"role\":\"assistant\",\"content\":[");
    encode_in_layout(out, message,
                     still_signed ? json_get(json_get(message, "providerData"), "blocks") : NULL, &writer);
    buf_puts(out, "]}");
}

static void put_result(struct rope *body, const json_t *message)
{
    struct buf *out = &body->text;
    const json_t *content = json_get(message, "content");
    encode_next(out, "{\"type\":\"tool_result\"");
    encode_member(out, ",\"tool_use_id\":", message, "toolCallId");
    if (json_get_bool(message, "isError")) { /* may hold no image */
        encode_joined_text(out, ",\"is_error\":true,\"content\":", content, "\"The tool failed.\"");
        buf_putc(out, '}');
        return;
    }
    buf_puts(out, ",\"content\":[");
    json_each(content, i, block)
        put_block(body, block);
    buf_puts(out, "]}");
}

/* The results of one reply share a message. Other neighbours stay apart, and the API joins them. */
void anthropic_encode_messages(struct rope *body, const struct api_request *request, size_t first)
{
    const struct model_request *asked = request->asked;
    struct buf *out = &body->text;
    bool among_results = false;
    for (size_t i = first; i < json_array_size(asked->messages); i++) {
        const json_t *message = json_array_get(asked->messages, i);
        const char *role = json_get_string(message, "role");
        if (str_equal(role, "assistant")) {
            put_assistant(out, message, asked->is_summary);
            continue;
        }
        if (!among_results)
            encode_next(out, "{\"role\":\"user\",\"content\":[");
        if (str_equal(role, "tool")) {
            put_result(body, message);
            among_results = json_member_is(json_array_get(asked->messages, i + 1), "role", "tool");
        } else {
            json_each(json_get(message, "content"), j, block)
                put_block(body, block);
        }
        if (!among_results)
            buf_puts(out, "]}");
    }
}

static int64_t max_tokens(const struct facts *facts)
{
    if (facts->max_output)
        return facts->max_output;
    if (facts->output_limit && facts->output_limit < facts->context_window)
        return facts->output_limit;
    /* Older models want the input and this together to fit in the window. */
    int64_t room = facts->context_window / 6 + LEAST_BUDGET;
    return room < USUAL_MAX_TOKENS ? room : USUAL_MAX_TOKENS;
}

static json_t *thinking_of(const struct api_request *request)
{
    const char *effort = request->effort;
    if (str_equal(effort, "none"))
        return json_pack("{s:s}", "type", "disabled");
    if (request->facts->reasoning == REASONING_ADAPTIVE)
        return json_pack("{s:s, s:s}", "type", "adaptive", "display", "summarized");
    int64_t most = max_tokens(request->facts);
    int64_t budget = most / (str_equal(effort, "low") ? 16 : str_equal(effort, "medium") ? 4 : 2);
    return effort && most > LEAST_BUDGET
               ? json_pack("{s:s, s:I}", "type", "enabled", "budget_tokens",
                           (json_int_t)(budget > LEAST_BUDGET ? budget : LEAST_BUDGET))
               : NULL;
}

static json_t *settings_of(const struct api_request *request)
{
    json_t *settings = json_pack("{s:o, s:b, s:I}", "model", json_text(request->model), "stream", true,
                                 "max_tokens", (json_int_t)max_tokens(request->facts));
    /* The mark at the top stands for the last block. One on that block itself would have to move with every
     * request, and so change bytes that were already sent. The one on the system prompt covers the tools. */
    if (!request->asked->is_summary)
        json_put(settings, "cache_control", json_pack("{s:s}", "type", "ephemeral"));
    json_put(settings, "thinking", thinking_of(request));
    if (request->effort && json_member_is(json_get(settings, "thinking"), "type", "adaptive"))
        json_put(settings, "output_config", json_pack("{s:s}", "effort", request->effort));
    return settings;
}

void anthropic_encode_head(struct buf *body, const struct api_request *request)
{
    const struct model_request *asked = request->asked;
    encode_settings(body, settings_of(request), request);
    if (json_array_size(asked->tools)) {
        buf_puts(body, ",\"tools\":[");
        json_each(asked->tools, i, tool) {
            encode_next(body, "{");
            encode_tool_members(body, tool, "input_schema");
            buf_putc(body, '}');
        }
        buf_putc(body, ']');
    }
    if (asked->system && *asked->system) {
        encode_string(body, ",\"system\":[{\"type\":\"text\",\"text\":", asked->system);
        buf_puts(body, encode_marks_cache(request) ? ",\"cache_control\":{\"type\":\"ephemeral\"}}]" : "}]");
    }
    buf_puts(body, ",\"messages\":[");
}
