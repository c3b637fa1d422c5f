#include "turn/history_text.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "message/message.h"

enum { EXCERPT_BYTES = 100, LISTED_TURNS = 30, REVISIONS_AT_ONCE = 200 };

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

static bool continues_turn(const char *cause)
{
    return str_is_listed(cause, "reply tool news recover compact");
}

/* A hidden message, such as a skill's text, may follow the prompt in its revision. */
static bool append_prompt(struct buf *out, struct session *session, int64_t revision, struct error *err)
{
    struct page_query query = {.revision = revision, .limit = 2, .from = PAGE_LATEST};
    json_auto_t *page = store_read_page(session_store(session), session_id(session), &query, err);
    const json_t *messages = json_get(page, "messages"), *last = json_array_last(messages);
    if (!page)
        return false;
    buf_putc(out, '"');
    history_text_excerpt(out, message_is_prompt(last) ? last : json_array_get(messages, 0));
    buf_putc(out, '"');
    return true;
}

/* One line for the revisions from `first` to `last`. */
static bool append_turn(struct buf *out, struct session *session, const json_t *first, const json_t *last,
                        struct error *err)
{
    int64_t count = json_get_int(last, "messageCount", 0);
    buf_printf(out, "\n- %" PRId64 ": ", json_get_int(last, "revision", 0));
    if (!json_member_is(first, "cause", "prompt"))
        buf_puts(out, json_get_string(first, "cause"));
    else if (!append_prompt(out, session, json_get_int(first, "revision", 0), err))
        return false;
    buf_printf(out, ", %" PRId64 " message%s, %s", count, str_plural(count),
               clock_local_minute(json_get_string(first, "createdAt")).text);
    return true;
}

bool history_text_turns(struct buf *out, struct session *session, struct error *err)
{
    buf_puts(out, session_info(session)->revision
                      ? "The latest turns and changes; `/restore N` goes back to the end of one.\n"
                      : "Nothing has been saved in this session yet.");
    json_auto_t *last = NULL;
    size_t listed = 0;
    for (int64_t before = session_info(session)->revision + 1; before > 1 && listed < LISTED_TURNS;) {
        json_auto_t *revisions =
            store_read_revisions(session_store(session), session_id(session), before, REVISIONS_AT_ONCE, err);
        if (!json_array_size(revisions))
            return revisions != NULL;
        for (size_t i = 0; i < json_array_size(revisions) && listed < LISTED_TURNS; i++) {
            const json_t *revision = json_array_get(revisions, i);
            before = json_get_int(revision, "revision", 0);
            last = last ? last : json_ref(revision);
            if (before > 1 && continues_turn(json_get_string(revision, "cause")))
                continue;
            if (!append_turn(out, session, revision, last, err))
                return false;
            json_decref(last);
            last = NULL;
            listed++;
        }
    }
    return true;
}
