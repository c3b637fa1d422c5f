#include "acp/replay.h"

#include <string.h>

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

struct open_call {
    json_t *reply;
    size_t index; /* among its calls */
};

static struct call_ref ref_of(struct open_call call)
{
    return (struct call_ref){message_id(call.reply), call.index,
                             json_array_get(json_get(call.reply, "toolCalls"), call.index)};
}

void replay_forget_calls(struct open_calls *open)
{
    for (size_t i = 0; i < open->count; i++)
        json_decref(open->items[i].reply);
    free(open->items);
    *open = (struct open_calls){0};
}

void replay_close_calls(struct encoder *e, struct open_calls *open)
{
    if (!open->count)
        return;
    json_auto_t *interrupted = message_new(ROLE_TOOL, repair_interrupted_text);
    json_put(interrupted, "isError", json_true());
    for (size_t i = 0; i < open->count; i++)
        encoder_send_call_done(e, ref_of(open->items[i]), interrupted);
    replay_forget_calls(open);
}

static void replay_calls(struct encoder *e, struct open_calls *open, const json_t *message)
{
    for (size_t i = 0; i < json_array_size(json_get(message, "toolCalls")); i++) {
        open->items = xrealloc(open->items, (open->count + 1) * sizeof *open->items);
        open->items[open->count] = (struct open_call){json_ref(message), i};
        encoder_send_call(e, ref_of(open->items[open->count++]), NULL);
    }
}

static void replay_result(struct encoder *e, struct open_calls *open, const json_t *result)
{
    /* Models reuse ids: the result belongs to the first such call of the latest reply that has one. */
    struct open_call *found = NULL;
    for (size_t i = 0; i < open->count; i++)
        if (json_equal(json_get(ref_of(open->items[i]).call, "id"), json_get(result, "toolCallId")) &&
            !(found && found->reply == open->items[i].reply))
            found = &open->items[i];
    if (!found)
        return;
    json_auto_t *shown = message_is_for(result, "user") ? json_ref(result) : json_object();
    encoder_send_call_done(e, ref_of(*found), shown);
    json_decref(found->reply);
    open->count--;
    memmove(found, found + 1, (size_t)(open->items + open->count - found) * sizeof *found);
}

static void replay_reasoning(struct encoder *e, const struct fields *fields)
{
    if (!fields->reasoning.start || span_is(fields->reasoning, "\"\""))
        return;
    AUTO_BUF struct buf blocks = {0};
    buf_puts(&blocks, "[{\"type\":\"text\",\"text\":");
    buf_add(&blocks, fields->reasoning.start, fields->reasoning.length);
    buf_puts(&blocks, "}]");
    e->dialect->message(e, SPEAKER_THOUGHT, fields->id, span_of_buf(&blocks));
}

void replay_message(struct encoder *e, struct open_calls *open, struct span text)
{
    struct fields fields = find_fields(text);
    bool is_result = span_is(fields.role, "\"tool\""), is_summary = span_is(fields.role, "\"summary\"");
    if (!fields.id.start || (span_is(fields.audience, "[\"assistant\"]") && !is_result))
        return;
    if (span_is(fields.role, "\"user\"")) {
        replay_close_calls(e, open);
        e->dialect->message(e, SPEAKER_USER, fields.id, fields.content);
    } else if (span_is(fields.role, "\"assistant\"")) {
        replay_reasoning(e, &fields);
        e->dialect->message(e, SPEAKER_AGENT, fields.id, fields.content);
    }
    if (!is_result && !is_summary && !fields.has_calls_or_display)
        return;

    json_auto_t *message = json_parse(text.start, text.length, NULL);
    replay_calls(e, open, message);
    if (is_result)
        replay_result(e, open, message);
    if (is_summary && e->client->shows_compaction && json_array_size(json_get(message, "content")))
        encoder_send_compaction(e, message_id(message), "completed", message, NULL);
    if (message_plan(message))
        encoder_send_plan(e, message_plan(message));
}
