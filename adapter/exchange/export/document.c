#include "exchange/export/document.h"

#include <stdio.h>
#include <string.h>

#include "session/session.h"
#include "workspace/diff_item.h"

struct document_reader {
    json_t *messages;
    json_t *waiting;   /* the calls of the latest replies that have no result yet */
    json_t *reactions; /* a message's id -> its reactions */
};

static bool answers_a_call(struct document_reader *g, json_t *result)
{
    json_each(g->waiting, i, call) {
        if (json_equal(json_get(call, "id"), json_get(result, "toolCallId"))) {
            json_object_set(call, "result", result);
            json_array_remove(g->waiting, i);
            return true;
        }
    }
    return false;
}

static bool gather(void *ctx, int64_t position, struct span text)
{
    (void)position;
    struct document_reader *g = ctx;
    json_auto_t *message = json_parse(text.start, text.length, NULL);
    if (!message_id(message) || !message_is_for(message, "user"))
        return true;
    if (message_role(message) == ROLE_TOOL && answers_a_call(g, message))
        return true;
    /* Models reuse the ids of calls, so the latest call with an id is the one that is answered. */
    json_each(json_get(message, "toolCalls"), i, call)
        json_array_insert(g->waiting, i, call);
    json_put(message, "reactions", json_ref(json_get(g->reactions, message_id(message))));
    json_array_append(g->messages, message);
    return true;
}

static bool read_messages(struct session *session, const json_t *drafts, json_t *messages, struct error *err)
{
    json_auto_t *waiting = json_array();
    json_auto_t *by_message = json_object();
    json_auto_t *reactions = store_read_reactions(session_store(session), session_id(session), err);
    json_each(reactions, i, reaction) {
        const char *id = json_get_string(reaction, "messageId");
        if (!json_get(by_message, id))
            json_put(by_message, id, json_array());
        json_array_append(json_get(by_message, id), reaction);
    }
    struct document_reader g = {messages, waiting, by_message};
    if (!reactions || !session_refresh(session, err) ||
        !store_scan(session_store(session), session_id(session), CURRENT_REVISION, 0, gather, &g, err))
        return false;
    json_each(drafts, i, draft) {
        AUTO_FREE char *text = json_encode(draft);
        gather(&g, 0, span_of_text(text));
    }
    return true;
}

bool document_write(struct store *store, const char *id, const struct document_style *style,
                    const struct export_output *output, struct error *err)
{
    static const char *const speakers[] = {[ROLE_USER] = "User",
                                           [ROLE_ASSISTANT] = "Assistant",
                                           [ROLE_TOOL] = "Tool",
                                           [ROLE_SYSTEM] = "System",
                                           [ROLE_SUMMARY] = "Summary"};
    json_auto_t *messages = json_array();
    AUTO_SESSION struct session *session = session_open(store, id, err);
    json_auto_t *drafts = session ? session_settle_unless_backup(session, err) : NULL;
    if (!drafts || !store_begin(store, STORE_READ, err) ||
        !store_end(store, read_messages(session, drafts, messages, err), err))
        return false;

    AUTO_BUF struct buf out = {0};
    style->head(&out, session_info(session));
    json_each(messages, i, message) {
        enum role role = message_role(message);
        bool goes_on = i && role == ROLE_ASSISTANT && message_role(json_array_get(messages, i - 1)) == role;
        style->message(&out, message, goes_on ? NULL : speakers[role]);
        if (!output->write(output->ctx, buf_text(&out), out.length))
            return true;
        buf_clear(&out);
    }
    buf_puts(&out, style->end);
    output->write(output->ctx, buf_text(&out), out.length);
    return true;
}

/* Text */

struct timestamp document_time(int64_t time)
{
    struct timestamp full = clock_format(time), short_form;
    snprintf(short_form.text, sizeof short_form.text, "%.10s %.5s UTC", full.text,
             full.text + strlen("2025-03-14T"));
    return short_form;
}

bool document_next_line(struct span *rest, struct span *line)
{
    if (!rest->length)
        return false;
    const char *newline = memchr(rest->start, '\n', rest->length);
    *line = (struct span){rest->start, newline ? (size_t)(newline - rest->start) : rest->length};
    size_t used = line->length + (newline != NULL);
    *rest = (struct span){rest->start + used, rest->length - used};
    if (line->length && line->start[line->length - 1] == '\r')
        line->length--;
    return true;
}

/* Calls */

static void describe_input(struct buf *out, const json_t *arguments)
{
    struct span text = span_of_json(arguments);
    json_auto_t *input = json_parse(text.start, text.length, NULL);
    if (!json_is_object(input))
        buf_add(out, text.start, text.length);
    const char *key;
    json_t *value;
    json_object_foreach(input, key, value) {
        buf_printf(out, "%s: ", key);
        if (json_is_string(value))
            buf_add_json_text(out, value);
        else
            json_append(out, value);
        buf_putc(out, '\n');
    }
}

static void take_content(struct document_call *view, const json_t *content)
{
    json_each(content, i, item) {
        if (!json_member_is(item, "type", "diff")) {
            json_array_append(view->blocks, json_get(item, "content"));
            continue;
        }
        AUTO_BUF struct buf hunks = {0};
        diff_item_append_hunks(&hunks, item);
        json_array_append_new(view->diffs, json_pack("{s:O,s:o}", "path", json_get(item, "path"), "hunks",
                                                     json_text_of(&hunks)));
    }
}

/* A member of the result's display, which is newer, or else of the call's. */
static const json_t *shown(const json_t *call, const char *key)
{
    const json_t *later = json_get(json_get(json_get(call, "result"), "display"), key);
    return later ? later : json_get(json_get(call, "display"), key);
}

void document_call_init(struct document_call *view, const json_t *call)
{
    const json_t *result = json_get(call, "result"), *title = shown(call, "title");
    const char *kind = json_c_string(shown(call, "kind"));
    *view = (struct document_call){
        .title = span_of_json(title ? title : json_get(call, "name")),
        .kind = kind && !str_equal(kind, "other") ? kind : "tool",
        .status = !result                            ? "no result"
                  : json_get_bool(result, "isError") ? "failed"
                                                     : NULL,
        .diffs = json_array(),
        .blocks = json_array(),
        .plan = shown(call, "entries"),
    };
    take_content(view, shown(call, "content"));
    if (!json_array_size(view->blocks))
        json_array_extend(view->blocks, json_get(result, "content"));
    if (!json_array_size(view->diffs) && !view->plan)
        describe_input(&view->input, json_get(call, "arguments"));
}

void document_call_free(struct document_call *view)
{
    buf_free(&view->input);
    json_decref(view->diffs);
    json_decref(view->blocks);
}

/* Blocks */

bool document_is_safe_image(const json_t *block)
{
    static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    struct span data = span_of_json(json_get(block, "data"));
    const bool is_known =
        str_is_listed(json_get_string(block, "mimeType"), "image/png image/jpeg image/gif image/webp");
    return is_known && json_member_is(block, "type", "image") && data.length &&
           strspn(data.start, base64) == data.length;
}

void document_append_block(struct buf *out, const json_t *block)
{
    json_auto_t *content = json_pack("[O]", block);
    content_append_text(out, content);
}
