#include "wrap/tool_call.h"

#include "acp/encoder.h"
#include "message/message.h"
#include "workspace/diff_item.h"

bool tool_call_is_shallow(const json_t *value)
{
    return json_nests_within(value, JSON_DEPTH_LIMIT / 2 - 1);
}

static bool is_storable(const char *key, const json_t *value)
{
    json_auto_t *display = json_pack("{s:O}", key, value);
    return tool_call_is_shallow(value) && !message_display_problem(display);
}

json_t *tool_call_storable_items(const char *key, const json_t *items)
{
    json_t *kept = json_is_array(items) ? json_array() : NULL;
    json_each(items, i, item) {
        json_auto_t *alone = json_pack("[O]", item);
        if (is_storable(key, alone))
            json_array_append(kept, item);
    }
    return kept;
}

struct tool_call *tool_call_new(char *id)
{
    struct tool_call *call = xzalloc(sizeof *call);
    call->id = id;
    call->display = json_object();
    return call;
}

void tool_call_free(struct tool_call *call)
{
    free(call->id);
    json_decref(call->display);
    buf_free(&call->output);
    free(call);
}

bool tool_call_merge(struct tool_call *call, const json_t *update, bool is_question)
{
    static const char *const keys[] = {"title",   "name",     "kind",     "locations",
                                       "content", "rawInput", "rawOutput"};
    bool changed = false;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *given = json_get(update, keys[i]);
        bool is_list = str_equal(keys[i], "locations") || str_equal(keys[i], "content");
        json_auto_t *value = is_list ? tool_call_storable_items(keys[i], given) : json_ref(given);
        if (!value || !is_storable(keys[i], value) || json_equal(value, json_get(call->display, keys[i])))
            continue;
        json_put(call->display, keys[i], json_ref(value));
        changed = true;
    }
    if (json_is_array(json_get(update, "content")))
        call->shows_question = is_question;
    unsigned before = call->status;
    if (json_member_is(update, "status", "completed"))
        call->status = CALL_COMPLETED;
    else if (json_member_is(update, "status", "failed"))
        call->status = CALL_FAILED;
    return changed || call->status != before;
}

/* A model is told a call's name, or else its kind, which may say nothing. */
static json_t *name_for_models(const json_t *display)
{
    if (json_get(display, "kind") && !json_member_is(display, "kind", "other"))
        return NULL;
    const char *name = json_get_string(display, "name");
    return json_text(name ? name : json_get_string(display, "title"));
}

json_t *tool_call_stored(const struct tool_call *call)
{
    json_t *display = json_shallow_copy(call->display);
    if (call->result) {
        json_object_del(display, "content");
        json_object_del(display, "rawOutput");
    }
    /* No model is sent a display, and a replay makes the input from the arguments. */
    const json_t *input = json_get(call->display, "rawInput");
    AUTO_FREE char *arguments = json_object_size(input) ? json_encode(input) : NULL;
    if (arguments)
        json_object_del(display, "rawInput");
    return json_pack("{s:s,s:o*,s:s*,s:o}", "id", call->id, "name", name_for_models(display), "arguments",
                     arguments, "display", display);
}

/* For a result that is not shown. Zed's codex-acp and opencode use these keys. NULL if there is none. */
static json_t *raw_output_block(const json_t *raw)
{
    static const char *const usual_keys[] = {"formatted_output", "output", "stdout"};
    for (size_t i = 0; i < COUNT_OF(usual_keys); i++)
        if (json_is_string(json_get(raw, usual_keys[i])))
            raw = json_get(raw, usual_keys[i]);
    if (json_is_string(raw))
        return json_string_length(raw) ? content_text_block(json_ref(raw)) : NULL;
    AUTO_FREE char *encoded = raw ? json_encode(raw) : NULL;
    return encoded ? content_text_block(json_string(encoded)) : NULL;
}

/* Codex and Gemini CLI tell of an edit only by its diff, which no model is sent. NULL if there is none. */
static json_t *diffs_block(const struct tool_call *call)
{
    if (call->status != CALL_COMPLETED || json_object_size(json_get(call->display, "rawInput")))
        return NULL;
    AUTO_BUF struct buf text = {0};
    json_each(json_get(call->display, "content"), i, item) {
        const char *path = json_get_string(item, "path");
        if (!path || !json_member_is(item, "type", "diff"))
            continue;
        buf_printf(&text, "--- %s\n+++ %s\n", json_get(item, "oldText") ? path : "/dev/null", path);
        diff_item_append_hunks(&text, item);
    }
    return text.length ? content_text_block(json_text_of(&text)) : NULL;
}

json_t *tool_call_result(const struct tool_call *call, bool with_output)
{
    json_auto_t *shown = json_array();
    json_array_extend(shown, json_get(call->display, "content"));
    size_t first_output = call->shows_question ? json_array_size(shown) : 0;
    if (with_output && call->output.length)
        json_array_append_new(shown, encoder_fenced_content(span_of_buf(&call->output)));
    json_t *content = json_array();
    json_each(shown, i, item)
        if (i >= first_output && json_member_is(item, "type", "content"))
            json_array_append(content, json_get(item, "content"));
    bool is_as_shown = json_array_size(content) == json_array_size(shown);
    json_t *raw = json_array_size(content) || call->output.length
                      ? NULL
                      : raw_output_block(json_get(call->display, "rawOutput"));
    json_array_append_new(content, raw);
    json_array_append_new(content, diffs_block(call));

    /* A call that is saved already cannot change, so its result says how it ended up. */
    json_auto_t *display = call->announcement
                               ? json_pack("{s:O*}", "rawOutput", json_get(call->display, "rawOutput"))
                               : json_shallow_copy(call->display);
    json_object_del(display, "content");
    if (raw || !is_as_shown)
        json_put(display, "content", json_ref(shown));
    return json_pack("{s:s,s:o,s:s,s:b,s:O*}", "role", "tool", "content", content, "toolCallId", call->id,
                     "isError", call->status != CALL_COMPLETED, "display",
                     json_object_size(display) ? display : NULL);
}
