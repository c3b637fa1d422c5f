/* Reads an Anthropic Messages stream. `providerData.blocks` is the layout that encode.h describes. */
#include "base/json_span.h"
#include "provider/api.h"

static bool read_plain_text(struct reply *reply, const struct sse_event *event)
{
    struct span delta = span_member((struct span){event->data, event->length}, "delta");
    return span_is(span_member(delta, "type"), "\"text_delta\"") &&
           span_append_text(&reply->text, span_member(delta, "text"));
}

/* Counts are totals so far, and each event may give only some. */
static void read_usage(struct reply_usage *usage, const json_t *stated)
{
    if (!json_object_size(stated))
        return;
    int64_t fresh =
        reply_tokens(stated, "input_tokens", usage->input - usage->cached_read - usage->cached_write);
    usage->cached_read = reply_tokens(stated, "cache_read_input_tokens", usage->cached_read);
    usage->cached_write = reply_tokens(stated, "cache_creation_input_tokens", usage->cached_write);
    usage->input = fresh + usage->cached_read + usage->cached_write;
    usage->output = reply_tokens(stated, "output_tokens", usage->output);
    usage->is_known = true;
}

static void start_block(struct reply *reply, const json_t *event)
{
    const json_t *block = json_get(event, "content_block");
    if (json_member_is(block, "type", "thinking"))
        reply_break_reasoning(reply);
    json_decref(reply->block);
    reply->block = json_ref(block);
    reply->text_mark = reply->text.length;
    reply->reasoning_mark = reply->reasoning.length;
    buf_truncate(&reply->held, 0);

    buf_add_json_text(&reply->text, json_get(block, "text"));
    buf_add_json_text(&reply->reasoning, json_get(block, "thinking"));
    buf_add_json_text(&reply->held, json_get(block, "signature"));
    if (json_member_is(block, "type", "tool_use"))
        reply_add_call(reply, json_get_int(event, "index", -1), json_get_string(block, "id"),
                       json_get_string(block, "name"));
}

static void read_delta(struct reply *reply, const json_t *event)
{
    const json_t *delta = json_get(event, "delta");
    struct reply_call *call = reply_find_call(reply, json_get_int(event, "index", -1));
    buf_add_json_text(&reply->text, json_get(delta, "text"));
    buf_add_json_text(&reply->reasoning, json_get(delta, "thinking"));
    buf_add_json_text(&reply->held, json_get(delta, "signature"));
    if (call)
        reply_add_arguments(call, json_get(delta, "partial_json"));
}

static json_t *layout_entry(const struct reply *reply, const char *type)
{
    if (str_equal(type, "text"))
        return json_pack("{s:s, s:I}", "type", type, "bytes",
                         (json_int_t)(reply->text.length - reply->text_mark));
    if (str_equal(type, "tool_use"))
        return json_pack("{s:s}", "type", type);
    if (str_equal(type, "redacted_thinking"))
        return json_ref(reply->block);
    if (!str_equal(type, "thinking") || !reply->held.length)
        return NULL;
    json_t *thinking = json_textn(buf_text(&reply->reasoning) + reply->reasoning_mark,
                                  reply->reasoning.length - reply->reasoning_mark);
    return json_pack("{s:s, s:o, s:o}", "type", type, "thinking", thinking, "signature",
                     json_text_of(&reply->held));
}

static void stop_block(struct reply *reply, const json_t *event)
{
    struct reply_call *call = reply_find_call(reply, json_get_int(event, "index", -1));
    if (call && !call->arguments.length) /* the input came whole at the start, as the API allows */
        reply_add_arguments(call, json_get(reply->block, "input"));
    json_t *entry = layout_entry(reply, json_get_string(reply->block, "type"));
    if (entry)
        json_array_append_new(reply_data_list(reply, "blocks"), entry);
    json_decref(reply->block);
    reply->block = NULL;
}

static void read_stop(struct reply *reply, const json_t *delta)
{
    const json_t *details = json_get(delta, "stop_details");
    reply_set_stop(reply, json_get_string(delta, "stop_reason"));
    reply_explain_stop(reply,
                       json_get(details, json_get(details, "explanation") ? "explanation" : "category"));
}

static void stop_message(struct reply *reply)
{
    const json_t *blocks = json_get(reply->provider_data, "blocks");
    if (!json_array_find(blocks, "type", "thinking") && !json_array_find(blocks, "type", "redacted_thinking"))
        json_object_clear(reply->provider_data);
    reply->is_whole = reply->has_ended = true;
}

static void decode(struct reply *reply, const struct sse_event *raw)
{
    if (read_plain_text(reply, raw))
        return;
    json_auto_t *event = reply_parse_event(reply, raw);
    const char *type = json_get_string(event, "type");
    if (str_equal(type, "content_block_delta")) {
        read_delta(reply, event);
    } else if (str_equal(type, "content_block_start")) {
        start_block(reply, event);
    } else if (str_equal(type, "content_block_stop")) {
        stop_block(reply, event);
    } else if (str_equal(type, "message_start")) {
        read_usage(&reply->usage, json_get(json_get(event, "message"), "usage"));
    } else if (str_equal(type, "message_delta")) {
        read_usage(&reply->usage, json_get(event, "usage"));
        read_stop(reply, json_get(event, "delta"));
    } else if (str_equal(type, "message_stop")) {
        stop_message(reply);
    }
}

const struct api anthropic_api = {
    .path = "/messages",
    .key_header = "x-api-key",
    .header = "anthropic-version: 2023-06-01",
    .encode_head = anthropic_encode_head,
    .encode_messages = anthropic_encode_messages,
    .decode = decode,
};
