#include "acp/encoder.h"

#include <string.h>

#include "base/digest.h"
#include "message/message.h"

void encoder_init(struct encoder *e, struct rpc *rpc, const struct client *client, const char *session_id)
{
    *e = (struct encoder){.rpc = rpc,
                          .client = client,
                          .running = json_object(),
                          .dialect = client->version == 1 ? &dialect_v1 : &dialect_v2};
    buf_puts(&e->opening, "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{\"sessionId\":");
    json_append_string(&e->opening, session_id, strlen(session_id));
    buf_puts(&e->opening, ",\"update\":");
}

void encoder_free(struct encoder *e)
{
    buf_free(&e->opening);
    buf_free(&e->held);
    buf_free(&e->last_said);
    buf_free(&e->last_streamed);
    json_decref(e->shown_plan);
    json_decref(e->running);
}

void encoder_hold(struct encoder *e, bool holding)
{
    e->is_holding = holding;
    if (!holding && e->held.length) {
        buf_add(rpc_output(e->rpc), e->held.data, e->held.length);
        buf_clear(&e->held);
    }
}

static struct rpc *in_order(struct encoder *e)
{
    rpc_set_detour(e->rpc, e->is_holding ? &e->held : NULL);
    return e->rpc;
}

void encoder_send_reply(struct encoder *e, const json_t *id, json_t *result)
{
    rpc_reply(in_order(e), id, result);
    rpc_set_detour(e->rpc, NULL);
}

void encoder_send_reply_error(struct encoder *e, const json_t *id, json_t *error)
{
    rpc_reply_error(in_order(e), id, error);
    rpc_set_detour(e->rpc, NULL);
}

void encoder_send_notification(struct encoder *e, const char *method, json_t *params)
{
    rpc_notify(in_order(e), method, params);
    rpc_set_detour(e->rpc, NULL);
}

int64_t encoder_send_request(struct encoder *e, const char *method, json_t *params, rpc_answer_fn *answer,
                             void *ctx)
{
    int64_t request = rpc_request(in_order(e), method, params, answer, ctx);
    rpc_set_detour(e->rpc, NULL);
    return request;
}

static struct buf *begin_update(struct encoder *e, const char *kind)
{
    struct buf *out = e->is_holding ? &e->held : rpc_output(e->rpc);
    buf_add(out, e->opening.data, e->opening.length);
    buf_puts(out, "{\"sessionUpdate\":\"");
    buf_puts(out, kind);
    buf_putc(out, '"');
    return out;
}

void encoder_send_update(struct encoder *e, const char *kind, json_t *update)
{
    struct buf *out = begin_update(e, kind);
    const char *key;
    json_t *value;
    json_object_foreach(update, key, value) {
        buf_printf(out, ",\"%s\":", key);
        json_append(out, value);
    }
    buf_puts(out, "}}}\n");
    json_decref(update);
}

/* Messages */

static void write_content(struct encoder *e, const char *kind, struct span id, const char *id_suffix,
                          struct span content)
{
    struct buf *out = begin_update(e, kind);
    buf_puts(out, ",\"messageId\":");
    buf_add(out, id.start, id.length - 1);
    buf_puts(out, id_suffix);
    buf_puts(out, "\",\"content\":");
    buf_add(out, content.start, content.length);
    buf_puts(out, "}}}\n");
}

/* CodeCompanion, which joins messages, leaves thoughts and calls out of a replay, so there they part nothing.
 */
static void note_interruption(struct encoder *e)
{
    if (e->is_replay)
        return;
    buf_clear(&e->last_said);
    e->is_after_prompt = false;
}

static bool would_be_joined(const struct encoder *e, enum speaker speaker, struct span id)
{
    if (speaker == SPEAKER_USER)
        return e->is_after_prompt;
    return speaker == SPEAKER_AGENT && e->last_said.length && !span_is(id, e->last_said.data);
}

void encoder_send_raw_content(struct encoder *e, const char *kind, enum speaker speaker, struct span id,
                              struct span content)
{
    static const char blank_line[] = "{\"type\":\"text\",\"text\":\"\\n\\n\"}";
    if (e->client->joins_messages && would_be_joined(e, speaker, id))
        write_content(e, kind, id, "", (struct span){blank_line, sizeof blank_line - 1});
    if (speaker == SPEAKER_THOUGHT) {
        note_interruption(e);
    } else {
        e->is_after_prompt = speaker == SPEAKER_USER;
        buf_clear(&e->last_said);
    }
    if (speaker == SPEAKER_AGENT)
        buf_add(&e->last_said, id.start, id.length);
    write_content(e, kind, id, speaker == SPEAKER_THOUGHT ? e->dialect->thought_id_suffix : "", content);
}

void encoder_send_text(struct encoder *e, enum speaker speaker, const char *message_id, struct span text)
{
    AUTO_BUF struct buf block = {0};
    buf_clear(&e->last_streamed);
    json_append_string(&e->last_streamed, message_id, strlen(message_id));
    buf_puts(&block, "{\"type\":\"text\",\"text\":");
    json_append_string(&block, text.start, text.length);
    buf_putc(&block, '}');
    encoder_send_raw_content(e, speaker == SPEAKER_THOUGHT ? "agent_thought_chunk" : "agent_message_chunk",
                             speaker, span_of_buf(&e->last_streamed), span_of_buf(&block));
}

void encoder_send_prompt(struct encoder *e, const char *message_id, const json_t *content)
{
    AUTO_BUF struct buf id = {0};
    AUTO_BUF struct buf blocks = {0};
    json_append_string(&id, message_id, strlen(message_id));
    json_append(&blocks, content);
    e->dialect->message(e, SPEAKER_USER, span_of_buf(&id), span_of_buf(&blocks));
}

/* Tool calls */

char *encoder_call_id(struct call_ref call)
{
    return xasprintf("%s-%zu", call.message_id, call.index);
}

json_t *encoder_call_input(const json_t *call)
{
    const json_t *arguments = json_get(call, "arguments");
    json_auto_t *input = json_parse(json_string_value(arguments), json_string_length(arguments), NULL);
    return json_is_object(input) ? json_incref(input) : NULL;
}

json_t *encoder_describe_call(const struct encoder *e, struct call_ref call, const json_t *display)
{
    static const char *const shown[] = {"title", "kind", "locations", "rawInput", "rawOutput"};
    AUTO_FREE char *id = encoder_call_id(call);
    json_t *update = json_pack("{s:s}", "toolCallId", id);
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        json_put(update, shown[i], json_ref(json_get(display, shown[i])));
    if (json_is_string(json_get(display, "name")))
        json_put(update, "name", json_ref(json_get(display, "name")));
    if (json_get(display, "content"))
        json_put(update, "content", e->dialect->call_content(json_get(display, "content")));
    return update;
}

static json_t *title_of(const json_t *call)
{
    const json_t *title = json_get(json_get(call, "display"), "title");
    return title                    ? json_ref(title)
           : json_get(call, "name") ? json_ref(json_get(call, "name"))
                                    : json_string("Tool call");
}

void encoder_send_call(struct encoder *e, struct call_ref call, const char *live_cwd)
{
    const json_t *display = json_get(call.call, "display");
    json_t *update = encoder_describe_call(e, call, display);
    json_put(update, "title", title_of(call.call));
    json_put(update, "name", json_ref(json_get(call.call, "name")));
    json_put(update, "status", json_string("pending"));
    if (!json_get(update, "kind"))
        json_put(update, "kind", json_string("other"));
    json_put(update, "rawInput", encoder_call_input(call.call));
    note_interruption(e);
    e->dialect->call(e, update, live_cwd);
}

void encoder_send_call_started(struct encoder *e, struct call_ref call, const json_t *display)
{
    json_t *update = encoder_describe_call(e, call, display);
    json_put(update, "status", json_string("in_progress"));
    e->dialect->call_started(e, update);
}

void encoder_send_call_output(struct encoder *e, struct call_ref call, struct span text)
{
    AUTO_FREE char *id = encoder_call_id(call);
    e->dialect->call_output(e, id, text);
}

json_t *encoder_fenced_content(struct span text)
{
    AUTO_FREE char *fence = content_fence_for(text);
    AUTO_BUF struct buf out = {0};
    buf_printf(&out, "%s\n", fence);
    buf_add(&out, text.start, text.length);
    buf_printf(&out, "%s%s", text.length && text.start[text.length - 1] == '\n' ? "" : "\n", fence);
    return json_pack("{s:s,s:o}", "type", "content", "content", content_text_block(json_text_of(&out)));
}

/* Editors render text as Markdown, which would garble files and command output. */
static json_t *content_from_result(const json_t *call, const json_t *result)
{
    const char *kind = json_get_string(json_get(call, "display"), "kind");
    bool is_ours = json_get(call, "name") != NULL; /* a wrapped agent has done its own fencing */
    bool is_raw =
        is_ours && (str_equal(kind, "execute") || str_equal(kind, "read") || str_equal(kind, "search"));
    json_t *content = json_array();
    json_each(json_get(result, "content"), i, block) {
        const json_t *text = json_member_is(block, "type", "text") ? json_get(block, "text") : NULL;
        json_array_append_new(content, is_raw && text
                                           ? encoder_fenced_content(span_of_json(text))
                                           : json_pack("{s:s,s:O}", "type", "content", "content", block));
    }
    return content;
}

void encoder_send_call_done(struct encoder *e, struct call_ref call, const json_t *result)
{
    const json_t *announced = json_get(call.call, "display");
    json_t *update = encoder_describe_call(e, call, json_get(result, "display"));
    json_put(update, "status", json_string(json_get_bool(result, "isError") ? "failed" : "completed"));
    /* A delegate's request for permission borrows its parent's card. */
    if (!json_get(update, "title"))
        json_put(update, "title", title_of(call.call));
    if (!json_get(update, "kind"))
        json_put(update, "kind", json_ref(json_get(announced, "kind")));
    /* In agent-shell a last update without content erases what was there. */
    if (!json_get(update, "content") && !json_array_size(json_get(result, "content")) &&
        json_get(announced, "content"))
        json_put(update, "content", e->dialect->call_content(json_get(announced, "content")));
    if (!json_get(update, "content"))
        json_put(update, "content", content_from_result(call.call, result));

    AUTO_FREE char *id = encoder_call_id(call);
    e->dialect->call_done(e, update, result);
    json_object_del(e->running, id);
}

/* The rest */

void encoder_send_plan(struct encoder *e, const json_t *entries)
{
    json_decref(e->shown_plan);
    e->shown_plan = json_ref(entries);
    if (e->client->shows_plan_updates)
        encoder_send_update(
            e, "plan_update",
            json_pack("{s:{s:s,s:s,s:O}}", "plan", "type", "items", "planId", "plan", "entries", entries));
    else
        encoder_send_update(e, "plan", json_pack("{s:O}", "entries", entries));
}

void encoder_send_notice(struct encoder *e, const char *text)
{
    if (e->client->shows_notices) {
        encoder_send_update(e, "notice",
                            json_pack("{s:s,s:o}", "severity", "warning", "title", json_text(text)));
        return;
    }
    AUTO_FREE char *paragraph = xasprintf("%s%s\n\n", e->last_said.length ? "\n\n" : "", text);
    buf_clear(&e->last_said);
    encoder_send_text(e, SPEAKER_AGENT, id_ordered().text, span_of_text(paragraph));
    buf_clear(&e->last_said);
}

void encoder_send_compaction(struct encoder *e, const char *id, const char *status, const json_t *summary,
                             const char *error)
{
    encoder_send_update(e, "compaction_update",
                        json_pack("{s:s,s:s,s:O*,s:o*}", "compactionId", id, "status", status, "summary",
                                  json_get(summary, "content"), "error", json_text(error)));
}

json_t *encoder_commands(const struct encoder *e, const json_t *commands)
{
    json_t *list = json_array();
    json_each(commands, i, command)
        json_array_append_new(list, e->dialect->command(command));
    return list;
}
