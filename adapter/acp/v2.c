/* The shapes of ACP v2: upserts, terminals that the agent owns, and diffs as patches. */
#include "acp/encoder.h"
#include "base/digest.h"
#include "workspace/diff_item.h"

static void message(struct encoder *e, enum speaker speaker, struct span id, struct span blocks)
{
    static const char *const kinds[] = {"user_message", "agent_message", "agent_thought"};
    if (speaker == SPEAKER_USER || !span_is(blocks, "[]"))
        encoder_send_raw_content(e, kinds[speaker], speaker, id, blocks);
}

static void call(struct encoder *e, json_t *update, const char *live_cwd)
{
    if (!live_cwd)
        json_object_del(update,
                        "status"); /* the client may know the call, which never goes back to pending */
    else if (json_member_is(update, "kind", "execute"))
        json_put(e->running, json_get_string(update, "toolCallId"),
                 json_pack("{s:s*,s:o}", "command", json_get_string(json_get(update, "rawInput"), "command"),
                           "cwd", json_text(live_cwd)));
    encoder_send_update(e, "tool_call_update", update);
}

static json_t *terminal_item(const char *id)
{
    return json_pack("{s:s,s:s}", "type", "terminal", "terminalId", id);
}

static void call_started(struct encoder *e, json_t *update)
{
    const char *id = json_get_string(update, "toolCallId");
    json_t *notes = json_get(e->running, id);
    if (notes && !json_get(notes, "terminalId")) {
        json_put(notes, "terminalId", json_string(id));
        encoder_send_update(e, "terminal_update", json_incref(notes));
        json_put(update, "content", json_pack("[o]", terminal_item(id)));
    }
    encoder_send_update(e, "tool_call_update", update);
}

static bool has_terminal(const struct encoder *e, const char *id)
{
    return json_get(json_get(e->running, id), "terminalId") != NULL;
}

static void call_output(struct encoder *e, const char *id, struct span text)
{
    if (!has_terminal(e, id)) {
        encoder_send_update(e, "tool_call_content_chunk",
                            json_pack("{s:s,s:{s:s,s:{s:s,s:o}}}", "toolCallId", id, "content", "type",
                                      "content", "content", "type", "text", "text",
                                      json_textn(text.start, text.length)));
        return;
    }
    AUTO_BUF struct buf data = {0};
    base64_append(&data, text.start, text.length);
    encoder_send_update(e, "terminal_output_chunk",
                        json_pack("{s:s,s:s}", "terminalId", id, "data", buf_text(&data)));
}

static void call_done(struct encoder *e, json_t *update, const json_t *result)
{
    const char *id = json_get_string(update, "toolCallId");
    const json_t *exit = json_get(json_get(result, "display"), "exit");
    if (has_terminal(e, id)) {
        encoder_send_update(
            e, "terminal_update",
            json_pack("{s:s,s:o}", "terminalId", id, "exitStatus", exit ? json_ref(exit) : json_object()));
        if (json_get(exit, "exitCode"))
            json_put(update, "content", json_pack("[o]", terminal_item(id)));
    }
    if (json_member_is(result, "stopReason", "cancelled"))
        json_put(update, "status", json_string("cancelled"));
    encoder_send_update(e, "tool_call_update", update);
}

/* Git writes a path that could be misread as a C string, which JSON's escapes also make. */
static void append_path(struct buf *out, const json_t *path)
{
    AUTO_BUF struct buf quoted = {0};
    json_append(&quoted, path);
    if (quoted.length == json_string_length(path) + 2)
        buf_add_json_text(out, path);
    else
        buf_add(out, quoted.data, quoted.length);
}

static json_t *diff_as_patch(const json_t *diff)
{
    const json_t *path = json_get(diff, "path"), *old_text = json_get(diff, "oldText");
    AUTO_BUF struct buf name = {0};
    AUTO_BUF struct buf patch = {0};
    append_path(&name, path);
    const char *shown = buf_text(&name);
    buf_printf(&patch, "diff --git %s %s\n%s--- %s\n+++ %s\n", shown, shown,
               old_text ? "" : "new file mode 100644\n", old_text ? shown : "/dev/null", shown);
    diff_item_append_hunks(&patch, diff);
    return json_pack("{s:s,s:[{s:s,s:O,s:s}],s:{s:s,s:o}}", "type", "diff", "changes", "operation",
                     old_text ? "modify" : "add", "path", path, "fileType", "text", "patch", "format",
                     "git_patch", "text", json_text_of(&patch));
}

static json_t *call_content(const json_t *content)
{
    json_t *items = json_array();
    json_each(content, i, item)
        json_array_append_new(items,
                              json_member_is(item, "type", "diff") ? diff_as_patch(item) : json_ref(item));
    return items;
}

static json_t *permission(json_t *tool_call)
{
    return json_pack("{s:O,s:{s:s,s:o}}", "title", json_get(tool_call, "title"), "subject", "type",
                     "tool_call", "toolCall", tool_call);
}

static json_t *command(const json_t *described)
{
    const json_t *hint = json_get(described, "hint");
    return json_pack("{s:s,s:O,s:O,s:o*}", "type", "command", "name", json_get(described, "name"),
                     "description", json_get(described, "description"), "input",
                     hint ? json_pack("{s:s,s:O}", "type", "text", "hint", hint) : NULL);
}

const struct dialect dialect_v2 = {
    .message = message,
    .call = call,
    .call_started = call_started,
    .call_done = call_done,
    .call_output = call_output,
    .call_content = call_content,
    .permission = permission,
    .command = command,
    .thought_id_suffix = "-thought", /* here a thought is an entity of its own */
    .option_id_key = "configId",
};
