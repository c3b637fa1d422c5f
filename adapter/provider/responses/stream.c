/* Reads an OpenAI Responses stream. `providerData.items` is the layout that encode.h describes. */
#include "base/json_span.h"
#include "provider/api.h"

/* The events that carry a little text are not worth parsing. */
static bool read_text_delta(struct reply *reply, struct span event)
{
    struct span type = span_member(event, "type");
    struct buf *to = NULL;
    if (span_is(type, "\"response.output_text.delta\"")) {
        to = &reply->text;
    } else if (span_is(type, "\"response.reasoning_summary_text.delta\"") ||
               span_is(type, "\"response.reasoning_text.delta\"")) {
        to = &reply->reasoning;
    } else if (span_is(type, "\"response.refusal.delta\"")) {
        to = &reply->text;
        reply->stop = STOP_REFUSAL;
    }
    return to && span_append_text(to, span_member(event, "delta"));
}

static json_t *place_of(const json_t *item)
{
    return json_pack("{s:O, s:O*, s:O*, s:O*}", "type", json_get(item, "type"), "id", json_get(item, "id"),
                     "status", json_get(item, "status"), "phase", json_get(item, "phase"));
}

static json_t *read_message(struct reply *reply, const json_t *item)
{
    if (reply->text.length == reply->text_mark) /* it came without deltas */
        json_each(json_get(item, "content"), i, part)
            buf_add_json_text(&reply->text, json_get(part, json_get(part, "text") ? "text" : "refusal"));
    json_t *entry = place_of(item);
    json_put(entry, "bytes", json_integer((json_int_t)(reply->text.length - reply->text_mark)));
    reply->text_mark = reply->text.length;
    return entry;
}

static json_t *read_call(struct reply *reply, const json_t *item)
{
    struct reply_call *call =
        reply_add_call(reply, -1, json_get_string(item, "call_id"), json_get_string(item, "name"));
    if (call)
        reply_add_arguments(call, json_get(item, "arguments"));
    return place_of(item);
}

/* Only a finished item counts: the encrypted content of an earlier copy may be incomplete. */
static void read_item(struct reply *reply, const json_t *item)
{
    json_t *items = reply_data_list(reply, "items");
    if (json_member_is(item, "type", "message"))
        json_array_append_new(items, read_message(reply, item));
    else if (json_member_is(item, "type", "function_call"))
        json_array_append_new(items, read_call(reply, item));
    else if (json_member_is(item, "type", "reasoning"))
        json_array_append_new(items, json_ref(item));
}

/* An id ties an item to the reasoning before it. If that cannot go back, neither can the ids. */
static void drop_orphaned_ids(const json_t *items)
{
    bool orphaned = false;
    json_each(items, i, item) {
        if (json_member_is(item, "type", "reasoning"))
            orphaned = !json_string_length(json_get(item, "encrypted_content"));
        else if (orphaned)
            json_object_del(item, "id");
    }
}

static void read_response(struct reply *reply, const json_t *response)
{
    if (!reply->provider_data) /* no item came by itself */
        json_each(json_get(response, "output"), i, item)
            read_item(reply, item);
    drop_orphaned_ids(json_get(reply->provider_data, "items"));

    const json_t *usage = json_get(response, "usage"), *details = json_get(usage, "input_tokens_details");
    int64_t input = reply_tokens(usage, "input_tokens", 0);
    reply->usage = (struct reply_usage){
        .is_known = json_object_size(usage) > 0,
        .input = input,
        .output = reply_output_tokens(usage, input, reply_tokens(usage, "output_tokens", 0)),
        .cached_read = reply_tokens(details, "cached_tokens", 0),
        .cached_write = reply_tokens(details, "cache_write_tokens", 0),
    };
    reply->is_whole = reply->has_ended = true;
}

static void decode(struct reply *reply, const struct sse_event *raw)
{
    if (read_text_delta(reply, (struct span){raw->data, raw->length}))
        return;
    json_auto_t *event = reply_parse_event(reply, raw);
    const char *type = json_get_string(event, "type");
    const json_t *response = json_get(event, "response");
    if (str_equal(type, "response.output_item.done")) {
        read_item(reply, json_get(event, "item"));
    } else if (str_equal(type, "response.reasoning_summary_part.added")) {
        reply_break_reasoning(reply);
    } else if (str_equal(type, "response.completed")) {
        read_response(reply, response);
    } else if (str_equal(type, "response.incomplete")) {
        read_response(reply, response);
        reply->stop = STOP_LENGTH; /* unless the reason says otherwise: its calls may be half written */
        reply_set_stop(reply, json_get_string(json_get(response, "incomplete_details"), "reason"));
    } else if (str_equal(type, "response.failed")) {
        reply_fail(reply, failure_classify(0, raw->data, raw->length));
    }
}

const struct api responses_api = {
    .path = "/responses",
    .encode_head = responses_encode_head,
    .encode_messages = responses_encode_messages,
    .decode = decode,
};
