/* Reads a Chat Completions stream, with the liberties that compatible servers take. */
#include "base/json_span.h"
#include "provider/api.h"
#include "provider/chat/think_tags.h"

/* The value of `wanted`, unless the object says anything else of note. */
static struct span sole_news(struct span object, const char *wanted)
{
    struct span key, value, found = {0};
    for (struct span_cursor cursor = span_enter(object); span_next(&cursor, &key, &value);) {
        if (span_is(key, wanted))
            found = value;
        else if (!span_is(value, "null") && (*value.start == '{' || *value.start == '[' ||
                                             span_is(key, "error") || span_is(key, "finish_reason") ||
                                             span_is(key, "refusal") || str_starts(key.start, "reasoning")))
            return (struct span){0};
    }
    return found;
}

/* Nearly every chunk is a little text and nothing else, and is not worth parsing. */
static bool read_plain_text(struct reply *reply, const struct sse_event *event)
{
    struct span_cursor choices = span_enter(sole_news((struct span){event->data, event->length}, "choices"));
    struct span choice;
    return span_next(&choices, NULL, &choice) &&
           span_append_text(think_tags_inbox(reply), sole_news(sole_news(choice, "delta"), "content"));
}

static void read_content(struct reply *reply, const json_t *delta)
{
    const json_t *content = json_get(delta, "content");
    buf_add_json_text(think_tags_inbox(reply), content);
    json_each(content, i, part) { /* Mistral sends parts */
        buf_add_json_text(think_tags_inbox(reply), json_get(part, "text"));
        json_each(json_get(part, "thinking"), j, thought)
            buf_add_json_text(&reply->reasoning, json_get(thought, "text"));
    }
    if (json_string_length(json_get(delta, "refusal"))) {
        buf_add_json_text(think_tags_inbox(reply), json_get(delta, "refusal"));
        reply->stop = STOP_REFUSAL;
    }
}

/* OpenRouter streams the text of one detail in pieces, and its signature last. */
static void read_reasoning_detail(json_t *details, const json_t *piece)
{
    const char *type = json_get_string(piece, "type");
    const char *field = str_equal(type, "reasoning.text")      ? "text"
                        : str_equal(type, "reasoning.summary") ? "summary"
                                                               : NULL;
    json_t *last = json_array_last(details);
    if (!field || !json_member_is(last, "type", type) ||
        json_get_int(last, "index", 0) != json_get_int(piece, "index", 0)) {
        json_array_append_new(details, json_shallow_copy(piece));
        return;
    }
    AUTO_BUF struct buf joined = {0};
    buf_add_json_text(&joined, json_get(last, field));
    buf_add_json_text(&joined, json_get(piece, field));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)piece, key, value)
        if (!json_is_null(value) && !str_equal(json_c_string(value), ""))
            json_object_set(last, key, value);
    json_put(last, field, json_stringn_nocheck(buf_text(&joined), joined.length));
}

/* LiteLLM streams a block of Claude's thinking in pieces. Only one that has its signature can go back. */
static void read_thinking_piece(struct reply *reply, const json_t *piece)
{
    const json_t *signature = json_get(piece, "signature");
    json_t *block = json_member_is(piece, "type", "redacted_thinking") ? json_ref(piece) : NULL;
    buf_add_json_text(&reply->unsigned_thinking, json_get(piece, "thinking"));
    if (!block && json_string_length(signature))
        block = json_pack("{s:s, s:o, s:O}", "type", "thinking", "thinking",
                          json_text_of(&reply->unsigned_thinking), "signature", signature);
    if (!block)
        return;
    json_array_append_new(reply_data_list(reply, "thinking_blocks"), block);
    buf_clear(&reply->unsigned_thinking);
}

static void read_reasoning(struct reply *reply, const json_t *delta)
{
    static const char *const fields[] = {"reasoning_content", "reasoning", "reasoning_text"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (json_string_length(json_get(delta, fields[i]))) {
            buf_add_json_text(&reply->reasoning, json_get(delta, fields[i]));
            json_put(reply_data(reply), "reasoningField", json_text(fields[i]));
            if (reply->reasoning_start)
                json_put(reply->provider_data, "reasoningStart",
                         json_integer((json_int_t)reply->reasoning_start));
            break;
        }
    }
    json_each(json_get(delta, "thinking_blocks"), i, piece)
        read_thinking_piece(reply, piece);
    json_each(json_get(delta, "reasoning_details"), i, piece) {
        if (!json_is_object(piece))
            continue;
        if (!json_get(reply->provider_data, "reasoningField")) /* Snowflake sends it in no other form */
            buf_add_json_text(&reply->reasoning,
                              json_get(piece, json_get(piece, "text") ? "text" : "summary"));
        read_reasoning_detail(reply_data_list(reply, "reasoning_details"), piece);
    }
}

static bool has_whole_arguments(const struct reply_call *call)
{
    json_auto_t *parsed = json_parse(call->arguments.data, call->arguments.length, NULL);
    return json_is_object(parsed);
}

/* The call that a piece adds to, or NULL if it starts one. Neither `index` nor `id` can be trusted alone. */
static struct reply_call *continued_call(struct reply *reply, int64_t index, const char *id, const char *name,
                                         const json_t *arguments)
{
    struct reply_call *call = NULL;
    for (size_t i = reply->call_count; !call && i-- > 0;)
        if ((index < 0 || reply->calls[i].index == index) && (!id || str_equal(reply->calls[i].id, id)))
            call = &reply->calls[i];
    if (!call && id) { /* an id that comes late, or changes with every piece */
        call = reply_find_call(reply, index);
        return call && (!call->id || (!name && !has_whole_arguments(call))) ? call : NULL;
    }
    if (!call || !name || !call->name)
        return call;
    bool opens_arguments = json_is_object(arguments) || str_starts(json_string_value(arguments), "{");
    return !str_equal(call->name, name) || (opens_arguments && has_whole_arguments(call)) ? NULL : call;
}

static const char *filled_string(const json_t *object, const char *key)
{
    const char *text = json_get_string(object, key);
    return text && *text ? text : NULL;
}

static void read_call(struct reply *reply, const json_t *piece)
{
    const json_t *function = json_get(piece, "function"), *arguments = json_get(function, "arguments");
    const char *id = filled_string(piece, "id"), *name = filled_string(function, "name");
    int64_t index = json_get_int(piece, "index", -1);
    struct reply_call *call = continued_call(reply, index, id, name, arguments);
    if (!call && (id || name || json_string_length(arguments)))
        call = reply_add_call(reply, index, id, name);
    if (!call)
        return;
    if (!call->id)
        call->id = xstrdup(id);
    if (!call->name)
        call->name = xstrdup(name);
    reply_add_arguments(call, arguments);
    if (json_get(piece, "extra_content")) {
        json_decref(call->provider_data);
        call->provider_data = json_pack("{s:O}", "extra_content", json_get(piece, "extra_content"));
    }
}

static void read_usage(struct reply_usage *usage, const json_t *stated)
{
    if (!json_object_size(stated))
        return;
    const json_t *details = json_get(stated, "prompt_tokens_details"), *cost = json_get(stated, "cost");
    int64_t input = reply_tokens(stated, "prompt_tokens", usage->input);
    *usage = (struct reply_usage){
        .is_known = true,
        .input = input,
        .output =
            reply_output_tokens(stated, input, reply_tokens(stated, "completion_tokens", usage->output)),
        .cached_read = reply_tokens(details, "cached_tokens",
                                    reply_tokens(stated, "prompt_cache_hit_tokens",          /* DeepSeek */
                                                 reply_tokens(stated, "cached_tokens", 0))), /* Moonshot */
        .cached_write = reply_tokens(details, "cache_write_tokens", 0),
        .has_cost = json_is_number(cost) && json_number_value(cost) >= 0,
        .cost = json_number_value(cost),
    };
}

static void read_finish(struct reply *reply, const json_t *choice)
{
    const char *reason = filled_string(choice, "finish_reason");
    if (json_is_object(json_get(choice, "error"))) {
        AUTO_BUF struct buf text = {0};
        json_append(&text, choice);
        reply_fail(reply, failure_classify(0, text.data, text.length));
    } else {
        reply_set_stop(reply, reason);
    }
    reply->is_whole |= reason != NULL;
}

static void read_chunk(struct reply *reply, const json_t *chunk)
{
    const json_t *choice = json_array_get(json_get(chunk, "choices"), 0), *delta = json_get(choice, "delta");
    if (!delta) /* a server that does not stream */
        delta = json_get(choice, "message");
    read_reasoning(reply, delta);
    read_content(reply, delta);
    json_each(json_get(delta, "tool_calls"), i, piece)
        read_call(reply, piece);
    read_usage(&reply->usage, json_get(choice, "usage")); /* Moonshot */
    read_usage(&reply->usage, json_get(json_get(chunk, "x_groq"), "usage"));
    read_usage(&reply->usage, json_get(chunk, "usage"));
    read_finish(reply, choice);
}

static void decode(struct reply *reply, const struct sse_event *event)
{
    if (str_starts(event->data, "[DONE]")) {
        /* Without a finish reason, only a reply that said something counts as one. */
        reply->is_whole |= reply->text.length || reply->held.length || reply->call_count;
        reply->has_ended = true;
    } else if (!read_plain_text(reply, event)) {
        json_auto_t *chunk = reply_parse_event(reply, event);
        read_chunk(reply, chunk);
    }
    think_tags_sort(reply, false);
}

static void finish(struct reply *reply)
{
    think_tags_sort(reply, true);
}

const struct api chat_api = {
    .path = "/chat/completions",
    .encode_head = chat_encode_head,
    .encode_messages = chat_encode_messages,
    .decode = decode,
    .finish = finish,
};
