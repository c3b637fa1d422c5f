/* The shapes of ACP v1. */
#include "acp/encoder.h"
#include "base/utf8.h"

/* An editor without terminals is sent the whole text again with each update, so it gets only the end. */
enum { LIVE_OUTPUT_BYTES = 8 * 1024 };

static void message(struct encoder *e, enum speaker speaker, struct span id, struct span blocks)
{
    static const char *const kinds[] = {"user_message_chunk", "agent_message_chunk", "agent_thought_chunk"};
    struct span block;
    for (struct span_cursor cursor = span_enter(blocks); span_next(&cursor, NULL, &block);)
        encoder_send_raw_content(e, kinds[speaker], speaker, id, block);
}

static json_t *terminal_content(const char *id)
{
    return json_pack("[{s:s,s:s}]", "type", "terminal", "terminalId", id);
}

static void call(struct encoder *e, json_t *update, const char *live_cwd)
{
    const char *id = json_get_string(update, "toolCallId");
    if (live_cwd && e->client->draws_terminals && json_member_is(update, "kind", "execute")) {
        json_put(e->running, id, json_pack("{s:b}", "terminal", true));
        json_put(update, "content", terminal_content(id));
        json_put(update, "_meta",
                 json_pack("{s:{s:s,s:o}}", "terminal_info", "terminal_id", id, "cwd", json_text(live_cwd)));
    }
    encoder_send_update(e, "tool_call", update);
}

static void call_started(struct encoder *e, json_t *update)
{
    encoder_send_update(e, "tool_call_update", update);
}

static void show_output_as_text(struct encoder *e, const char *id, struct span text)
{
    AUTO_BUF struct buf all = {0};
    buf_add_json_text(&all, json_get(json_get(e->running, id), "output"));
    buf_add(&all, text.start, text.length);
    buf_drop_front(&all, utf8_tail(all.data, all.length, LIVE_OUTPUT_BYTES));
    json_put(e->running, id, json_pack("{s:o}", "output", json_text_of(&all)));
    /* Each update replaces the last, so a reader that has fallen behind can do without this one. */
    if (!e->is_holding && !rpc_is_congested(e->rpc))
        encoder_send_update(
            e, "tool_call_update",
            json_pack("{s:s,s:[o]}", "toolCallId", id, "content", encoder_fenced_content(span_of_buf(&all))));
}

static void call_output(struct encoder *e, const char *id, struct span text)
{
    if (json_get(json_get(e->running, id), "terminal"))
        encoder_send_update(e, "tool_call_update",
                            json_pack("{s:s,s:{s:{s:s,s:o}}}", "toolCallId", id, "_meta", "terminal_output",
                                      "terminal_id", id, "data", json_textn(text.start, text.length)));
    else
        show_output_as_text(e, id, text);
}

static void call_done(struct encoder *e, json_t *update, const json_t *result)
{
    const char *id = json_get_string(update, "toolCallId");
    const json_t *exit = json_get(json_get(result, "display"), "exit");
    if (json_get(json_get(e->running, id), "terminal")) {
        /* The terminal holds the output. Text stays only where there is more to say, such as a refusal. */
        if (json_get(exit, "exitCode"))
            json_put(update, "content", terminal_content(id));
        json_put(update, "_meta",
                 json_pack("{s:{s:s,s:O*,s:O*}}", "terminal_exit", "terminal_id", id, "exit_code",
                           json_get(exit, "exitCode"), "signal", json_get(exit, "signal")));
    }
    encoder_send_update(e, "tool_call_update", update);
}

static json_t *permission(json_t *tool_call)
{
    return json_pack("{s:o}", "toolCall", tool_call);
}

static json_t *command(const json_t *described)
{
    const json_t *hint = json_get(described, "hint");
    return json_pack("{s:O,s:O,s:o*}", "name", json_get(described, "name"), "description",
                     json_get(described, "description"), "input",
                     hint ? json_pack("{s:O}", "hint", hint) : NULL);
}

const struct dialect dialect_v1 = {
    .message = message,
    .call = call,
    .call_started = call_started,
    .call_done = call_done,
    .call_output = call_output,
    .call_content = json_ref, /* the store keeps v1's shapes */
    .permission = permission,
    .command = command,
    .thought_id_suffix = "",
    .option_id_key = "id",
};
