#include "agent/history_text.h"

#include <string.h>

#include "base/utf8.h"
#include "message/message.h"

enum { EXCERPT_BYTES = 100, SEARCH_HITS = 15 };

void history_text_excerpt(struct buf *out, const json_t *message)
{
    AUTO_FREE char *words = message_role(message) == ROLE_USER ? message_title(message) : NULL;
    AUTO_BUF struct buf text = {0};
    if (words)
        buf_puts(&text, words);
    else
        content_append_text(&text, json_get(message, "content"));
    utf8_append_line(out, buf_text(&text), text.length, EXCERPT_BYTES);
}

void history_text_clip(struct buf *out, const char *text, size_t length, size_t limit)
{
    if (length <= limit) {
        buf_add(out, text, length);
        return;
    }
    size_t head = utf8_head(text, length, limit - limit / 3), tail = utf8_tail(text, length, limit / 3);
    buf_add(out, text, head);
    buf_printf(out, "\n[%zu bytes left out]\n", tail - head);
    buf_add(out, text + tail, length - tail);
}

void history_text_message(struct buf *out, const json_t *message, size_t limit)
{
    static const char *const speakers[] = {[ROLE_USER] = "User",
                                           [ROLE_ASSISTANT] = "Assistant",
                                           [ROLE_TOOL] = "Tool result",
                                           [ROLE_SYSTEM] = "System",
                                           [ROLE_SUMMARY] = "Summary of what came before"};
    AUTO_BUF struct buf text = {0};
    content_append_text(&text, json_get(message, "content"));
    json_each(json_get(message, "toolCalls"), i, call) {
        const json_t *name = json_get(call, "name");
        buf_puts(&text, text.length ? "\n[call] " : "[call] ");
        buf_add_json_text(&text, name ? name : json_get(json_get(call, "display"), "title"));
        buf_putc(&text, ' ');
        buf_add_json_text(&text, json_get(call, "arguments"));
    }
    if (!text.length || !message_is_for(message, "assistant"))
        return;
    buf_printf(out, "%s%s:\n", speakers[message_role(message)],
               json_get_bool(message, "isError") ? " (failed)" : "");
    history_text_clip(out, text.data, text.length, limit);
    buf_puts(out, "\n\n");
}

bool history_text_search(struct buf *out, struct session *session, const char *query, const char *cwd,
                         enum role reader, struct error *err)
{
    struct search_query search = {.text = query,
                                  .length = strlen(query),
                                  .cwd = cwd,
                                  .for_model = reader != ROLE_USER,
                                  .limit = SEARCH_HITS};
    json_auto_t *hits = store_search(session_store(session), &search, err);
    if (hits && !json_array_size(hits))
        buf_printf(out, "Nothing in the history%s has all of those words.", cwd ? " of this workspace" : "");
    json_each(hits, i, hit) {
        const char *title = json_get_string(hit, "title");
        if (json_member_is(hit, "sessionId", session_id(session)))
            buf_puts(out, "- This session");
        else
            buf_printf(out, "- \"%s\" (session %s)", title ? title : "Untitled",
                       json_get_string(hit, "sessionId"));
        buf_printf(out, ", %s message %s%s: %s\n", json_get_string(hit, "role"),
                   json_get_string(hit, "messageId"), json_get_bool(hit, "live") ? "" : " (set aside)",
                   json_get_string(hit, "snippet"));
    }
    return hits != NULL;
}
