/* Writes a Chat Completions request. */
#include <string.h>

#include "base/digest.h"
#include "base/utf8.h"
#include "provider/encode.h"
#include "provider/optional.h"

enum { MISTRAL_ID_LENGTH = 9 };

static bool is_refused(const struct api_request *request, enum optional_field field)
{
    return request->facts->refused_fields & 1U << field;
}

/* As OpenRouter and LiteLLM serve it. */
static bool is_claude(const struct api_request *request)
{
    return request->facts->maker == MAKER_ANTHROPIC;
}

/* DeepSeek and Moonshot refuse an assistant's message without `reasoning_content`, even if it is empty. */
static bool insists_on_reasoning(const struct api_request *request)
{
    return request->dialect == DIALECT_DEEPSEEK || request->dialect == DIALECT_MOONSHOT;
}

/* Mistral's API and its models' templates take only ids of nine letters and digits. */
static void put_call_id(struct buf *out, const char *before, const char *id,
                        const struct api_request *request)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    bool is_mistral = request->dialect == DIALECT_MISTRAL || request->facts->maker == MAKER_MISTRAL ||
                      is_refused(request, OPTIONAL_LONG_CALL_IDS);
    id = id ? id : "";
    if (!is_mistral || (strspn(id, allowed) == MISTRAL_ID_LENGTH && !id[MISTRAL_ID_LENGTH]))
        encode_string(out, before, id);
    else
        buf_printf(out, "%s\"%.*s\"", before, MISTRAL_ID_LENGTH, digest_of(id, strlen(id)).hex);
}

static void put_image_part(struct rope *body, const json_t *image)
{
    encode_next(&body->text, "{\"type\":\"image_url\",\"image_url\":{");
    encode_data_url(body, "\"url\":", image);
    buf_puts(&body->text, "}}");
}

static void put_user(struct rope *body, const json_t *content)
{
    struct buf *out = &body->text;
    encode_next(out, "{\"role\":\"user\",\"content\":");
    if (!encode_has_image(content)) {
        encode_joined_text(out, "", content, "\"\"");
        buf_putc(out, '}');
        return;
    }
    buf_putc(out, '[');
    json_each(content, i, block) {
        if (encode_is_image(block)) {
            put_image_part(body, block);
            continue;
        }
        encode_next(out, "{\"type\":\"text\"");
        encode_member(out, ",\"text\":", block, "text");
        buf_putc(out, '}');
    }
    buf_puts(out, "]}");
}

static void put_calls(struct buf *out, const json_t *calls, const struct api_request *request)
{
    buf_puts(out, ",\"tool_calls\":[");
    json_each(calls, i, call) {
        const json_t *data = json_get(call, "providerData");
        encode_next(out, "{\"type\":\"function\"");
        put_call_id(out, ",\"id\":", json_get_string(call, "id"), request);
        encode_member(out, ",\"function\":{\"name\":", call, "name");
        encode_member(out, ",\"arguments\":", call, "arguments");
        buf_putc(out, '}');
        if (json_get(data, "extra_content"))
            encode_member(out, ",\"extra_content\":", data, "extra_content");
        else if (request->dialect == DIALECT_GEMINI &&
                 i == 0) /* Gemini's word for a call that another model made */
            buf_puts(out, ",\"extra_content\":{\"google\":{\"thought_signature\":\"skip_thought_signature_"
                          "validator\"}}");
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void put_reasoning(struct buf *out, const json_t *message, const struct api_request *request)
{
    const json_t *data = json_get(message, "providerData"), *reasoning = json_get(message, "reasoning");
    if (is_claude(request) && (json_get_bool(message, "prefixChanged") || request->asked->is_summary))
        return;
    const char *field =
        insists_on_reasoning(request) ? "reasoning_content" : json_get_string(data, "reasoningField");
    if (str_starts(field, "reasoning") && (reasoning || insists_on_reasoning(request))) {
        /* What comes before the start was shown during an attempt that failed. */
        const char *text = reasoning ? json_string_value(reasoning) : "";
        size_t length = json_string_length(reasoning);
        size_t start = utf8_head(text, length, (size_t)json_get_int(data, "reasoningStart", 0));
        encode_string(out, ",", field);
        buf_putc(out, ':');
        json_append_string(out, text + start, length - start);
    }
    if (json_is_array(json_get(data, "reasoning_details")))
        encode_member(out, ",\"reasoning_details\":", data, "reasoning_details");
    if (json_is_array(json_get(data, "thinking_blocks")) && !json_get_bool(message, "prefixChanged"))
        encode_member(out, ",\"thinking_blocks\":", data, "thinking_blocks");
}

static void put_assistant(struct buf *out, const json_t *message, const struct api_request *request)
{
    const json_t *calls = json_get(message, "toolCalls");
    encode_next(out, "{\"role\":\"assistant\"");
    encode_joined_text(out, ",\"content\":", json_get(message, "content"),
                       request->dialect == DIALECT_DEEPSEEK ? "\"\"" : "null");
    put_reasoning(out, message, request);
    if (json_array_size(calls))
        put_calls(out, calls, request);
    buf_putc(out, '}');
}

/* The conversation as far as it is written. */
struct chat_writer {
    struct rope *body;
    const struct api_request *request;
    enum chat_role { CHAT_NOBODY, CHAT_USER, CHAT_ASSISTANT } last; /* a result counts as the user's */
    json_t *images;                                                 /* of the results in hand */
};

/* Gemma's and Mistral's chat templates refuse two messages of one role in a row, and Mistral's API a user's
 * message after a result. Any server may use such a template. Joining the two messages would change bytes
 * that were already sent, so a word from the other side goes between them. */
static void take_turn(struct chat_writer *writer, enum chat_role role)
{
    if (role == CHAT_USER && writer->last == CHAT_USER) {
        json_auto_t *filler = json_pack("{s:[{s:s}]}", "content", "text", "Noted.");
        put_assistant(&writer->body->text, filler, writer->request);
    } else if (role == CHAT_ASSISTANT && writer->last == CHAT_ASSISTANT) {
        encode_next(&writer->body->text, "{\"role\":\"user\",\"content\":\"Go on.\"}");
    }
    writer->last = role;
}

/* A result can only be text here, so its images follow the last result in a user message. */
static void put_result(struct chat_writer *writer, const json_t *message, const json_t *next)
{
    struct buf *out = &writer->body->text;
    const json_t *content = json_get(message, "content");
    writer->last = CHAT_USER;
    encode_next(out, "{\"role\":\"tool\"");
    put_call_id(out, ",\"tool_call_id\":", json_get_string(message, "toolCallId"), writer->request);
    encode_joined_text(out, ",\"content\":", content, "\"(The image follows.)\"");
    buf_putc(out, '}');
    json_each(content, i, block)
        if (encode_is_image(block))
            json_array_append(writer->images, block);
    if (!json_array_size(writer->images) || json_member_is(next, "role", "tool"))
        return;
    json_array_insert_new(writer->images, 0,
                          json_pack("{s:s}", "text", "Images from the tool results above:"));
    take_turn(writer, CHAT_USER);
    put_user(writer->body, writer->images);
    json_array_clear(writer->images);
}

/* For a template that knows no tools: a call or a result is told in words. */
static void put_in_words(struct chat_writer *writer, const json_t *message, bool is_result)
{
    json_auto_t *content = json_shallow_copy(json_get(message, "content"));
    json_each(json_get(message, "toolCalls"), i, call)
        json_array_append_new(
            content, json_pack("{s:o}", "text",
                               json_textf("[I called the tool %s with %s]", json_get_string(call, "name"),
                                          json_string_value(json_get(call, "arguments")))));
    take_turn(writer, is_result ? CHAT_USER : CHAT_ASSISTANT);
    if (is_result) {
        json_array_insert_new(content, 0, json_pack("{s:s}", "text", "[The tool answered:]"));
        put_user(writer->body, content);
    } else {
        json_auto_t *plain = json_pack("{s:O}", "content", content);
        put_assistant(&writer->body->text, plain, writer->request);
    }
}

static void put_message(struct chat_writer *writer, const json_t *message, const json_t *next)
{
    bool is_result = json_member_is(message, "role", "tool");
    if ((is_result || json_get(message, "toolCalls")) && is_refused(writer->request, OPTIONAL_TOOL_ROLE)) {
        put_in_words(writer, message, is_result);
    } else if (is_result) {
        put_result(writer, message, next);
    } else if (json_member_is(message, "role", "assistant")) {
        take_turn(writer, CHAT_ASSISTANT);
        put_assistant(&writer->body->text, message, writer->request);
    } else {
        take_turn(writer, CHAT_USER);
        put_user(writer->body, json_get(message, "content"));
    }
}

static bool has_system(const struct api_request *request)
{
    return request->asked->system && *request->asked->system;
}

static void put_system(struct buf *out, const struct api_request *request)
{
    bool is_cached = is_claude(request) && encode_marks_cache(request);
    buf_printf(
        out, "{\"role\":\"%s\",\"content\":", is_refused(request, OPTIONAL_SYSTEM_ROLE) ? "user" : "system");
    encode_string(out,
                  is_cached ? "[{\"type\":\"text\",\"cache_control\":{\"type\":\"ephemeral\"},\"text\":" : "",
                  request->asked->system);
    buf_puts(out, is_cached ? "}]}" : "}");
}

static json_t *settings_of(const struct api_request *request)
{
    enum api_dialect dialect = request->dialect;
    json_t *settings = json_pack("{s:o, s:b}", "model", json_text(request->model), "stream", true);
    if (dialect != DIALECT_MISTRAL) /* which has no such field, and tells the usage unasked */
        json_put(settings, "stream_options", json_pack("{s:b}", "include_usage", true));
    if (request->facts->max_output)
        json_put(settings,
                 dialect == DIALECT_OPENAI || dialect == DIALECT_AZURE ? "max_completion_tokens"
                                                                       : "max_tokens",
                 json_integer(request->facts->max_output));
    if (request->effort && dialect == DIALECT_OPENROUTER)
        json_put(settings, "reasoning", json_pack("{s:s}", "effort", request->effort));
    else
        json_put(settings, "reasoning_effort", json_text(request->effort));
    if (dialect == DIALECT_OPENAI && request->asked->session_id) {
        json_put(settings, "store", json_false());
        json_put(settings, "prompt_cache_key", json_text(request->asked->session_id));
    }
    if (is_claude(request) && !request->asked->is_summary)
        json_put(settings, "cache_control", json_pack("{s:s}", "type", "ephemeral"));
    return settings;
}

void chat_encode_head(struct buf *body, const struct api_request *request)
{
    const struct model_request *asked = request->asked;
    encode_settings(body, settings_of(request), request);
    if (json_array_size(asked->tools)) {
        buf_puts(body, ",\"tools\":[");
        json_each(asked->tools, i, tool) {
            encode_next(body, "{\"type\":\"function\",\"function\":{");
            encode_tool_members(body, tool, "parameters");
            buf_puts(body, "}}");
        }
        buf_putc(body, ']');
    }
    buf_puts(body, ",\"messages\":[");
    if (has_system(request))
        put_system(body, request);
}

static enum chat_role speaker_before(const struct api_request *request, size_t index)
{
    if (!index)
        return has_system(request) && is_refused(request, OPTIONAL_SYSTEM_ROLE) ? CHAT_USER : CHAT_NOBODY;
    return json_member_is(json_array_get(request->asked->messages, index - 1), "role", "assistant")
               ? CHAT_ASSISTANT
               : CHAT_USER;
}

void chat_encode_messages(struct rope *body, const struct api_request *request, size_t first)
{
    const json_t *messages = request->asked->messages;
    json_auto_t *images = json_array();
    struct chat_writer writer = {body, request, speaker_before(request, first), images};
    for (size_t i = first; i < json_array_size(messages); i++)
        put_message(&writer, json_array_get(messages, i), json_array_get(messages, i + 1));
}
