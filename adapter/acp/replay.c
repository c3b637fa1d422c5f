#include "acp/replay.h"

#include "message/message.h"
#include "message/repair.h"

/* Text is spliced from the stored JSON as it is. Only calls, results and summaries need parsing. */
struct fields {
    struct span id, role, content, reasoning, audience;
    bool has_calls_or_display;
};

static struct fields find_fields(struct span message)
{
    struct fields fields = {0};
    struct span key, value;
    for (struct span_cursor cursor = span_enter(message); span_next(&cursor, &key, &value);) {
        if (span_is(key, "id"))
            fields.id = value;
        else if (span_is(key, "role"))
            fields.role = value;
        else if (span_is(key, "content"))
            fields.content = value;
        else if (span_is(key, "reasoning"))
            fields.reasoning = value;
        else if (span_is(key, "audience"))
            fields.audience = value;
        else
            fields.has_calls_or_display |= span_is(key, "toolCalls") || span_is(key, "display");
    }
    return fields;
}

static struct call_ref ref_of(const json_t *open_call)
{
    return (struct call_ref){json_get_string(open_call, "messageId"),
                             (size_t)json_get_int(open_call, "index", 0), json_get(open_call, "call")};
}

void replay_close_calls(struct encoder *e, json_t *open_calls)
{
    if (!json_array_size(open_calls))
        return;
    json_auto_t *interrupted = message_new(ROLE_TOOL, interrupted_call_text);
    json_put(interrupted, "isError", json_true());
    json_each(open_calls, i, open_call)
        encode_call_done(e, ref_of(open_call), interrupted);
    json_array_clear(open_calls);
}

static void replay_calls(struct encoder *e, json_t *open_calls, const json_t *message)
{
    json_each(json_get(message, "toolCalls"), i, call) {
        json_t *open_call = json_pack("{s:s,s:I,s:O}", "messageId", message_id(message), "index",
                                      (json_int_t)i, "call", call);
        json_array_append_new(open_calls, open_call);
        encode_call(e, ref_of(open_call), NULL);
    }
}

static void replay_result(struct encoder *e, json_t *open_calls, const json_t *result)
{
    /* Models reuse ids: the result belongs to the first such call of the latest reply that has one. */
    size_t found = SIZE_MAX;
    json_each(open_calls, i, open_call) {
        bool matches =
            json_equal(json_get(json_get(open_call, "call"), "id"), json_get(result, "toolCallId"));
        if (matches && !json_equal(json_get(open_call, "messageId"),
                                   json_get(json_array_get(open_calls, found), "messageId")))
            found = i;
    }
    if (found == SIZE_MAX)
        return;
    json_auto_t *shown = message_is_for(result, "user") ? json_ref(result) : json_object();
    encode_call_done(e, ref_of(json_array_get(open_calls, found)), shown);
    json_array_remove(open_calls, found);
}

static void replay_reasoning(struct encoder *e, const struct fields *fields)
{
    if (!fields->reasoning.start || span_is(fields->reasoning, "\"\""))
        return;
    AUTO_BUF struct buf blocks = {0};
    buf_puts(&blocks, "[{\"type\":\"text\",\"text\":");
    buf_add(&blocks, fields->reasoning.start, fields->reasoning.length);
    buf_puts(&blocks, "}]");
    e->dialect->message(e, SPEAKER_THOUGHT, fields->id, (struct span){blocks.data, blocks.length});
}

void replay_message(struct encoder *e, json_t *open_calls, struct span text)
{
    struct fields fields = find_fields(text);
    bool is_result = span_is(fields.role, "\"tool\""), is_summary = span_is(fields.role, "\"summary\"");
    if (!fields.id.start || (span_is(fields.audience, "[\"assistant\"]") && !is_result))
        return;
    if (span_is(fields.role, "\"user\"")) {
        replay_close_calls(e, open_calls);
        e->dialect->message(e, SPEAKER_USER, fields.id, fields.content);
    } else if (span_is(fields.role, "\"assistant\"")) {
        replay_reasoning(e, &fields);
        e->dialect->message(e, SPEAKER_AGENT, fields.id, fields.content);
    }
    if (!is_result && !is_summary && !fields.has_calls_or_display)
        return;

    json_auto_t *message = json_parse(text.start, text.length, NULL);
    replay_calls(e, open_calls, message);
    if (is_result)
        replay_result(e, open_calls, message);
    if (is_summary && e->client->shows_compaction && json_array_size(json_get(message, "content")))
        encode_compaction(e, message_id(message), "completed", message, NULL);
    if (message_plan(message))
        encode_plan(e, message_plan(message));
}
