#include "wrap/handover.h"

#include <string.h>

#include "message/message.h"
#include "turn/history_text.h"

enum { MOST_MESSAGES = 1000, MESSAGE_BYTES = 12 * 1024, ARGUMENTS_BYTES = 1024, RESULT_BYTES = 1024 };

static const char opening[] = "<earlier_conversation>\nThis conversation began elsewhere, and you are taking "
                              "it over. Here is a record of it, in "
                              "which long parts are shortened. All of it has already happened: do not repeat "
                              "its steps or answer it again.\n\n";
static const char gap[] = "[Some messages are left out here.]\n\n";
static const char closing[] = "</earlier_conversation>\nThe user's new message follows.\n\n";

static json_t *read_page(struct session *session, struct page_query query, struct error *err)
{
    query.view = VIEW_MODEL;
    query.revision = session_info(session)->revision;
    return store_read_page(session_store(session), session_id(session), &query, err);
}

/* A wrapped agent's title is often just a path, and one call that writes a file could fill the account. */
static json_t *call_in_brief(const json_t *call)
{
    const json_t *display = json_get(call, "display"), *arguments = json_get(call, "arguments");
    const char *kind = json_get_string(display, "kind"), *title = json_get_string(display, "title");
    json_t *brief = json_shallow_copy(call);
    if (!json_get(call, "name") && kind)
        json_put(brief, "name", json_textf("%s: %s", kind, title ? title : ""));
    AUTO_BUF struct buf clipped = {0};
    if (arguments)
        history_text_clip(&clipped, json_string_value(arguments), json_string_length(arguments),
                          ARGUMENTS_BYTES);
    json_put(brief, "arguments", json_text_of(&clipped));
    return brief;
}

static void append_message(struct buf *out, const json_t *message)
{
    json_auto_t *brief = json_shallow_copy(message);
    json_t *calls = json_array();
    json_each(json_get(message, "toolCalls"), i, call)
        json_array_append_new(calls, call_in_brief(call));
    json_put(brief, "toolCalls", calls);
    history_text_message(out, brief, message_role(message) == ROLE_TOOL ? RESULT_BYTES : MESSAGE_BYTES);
}

/* The first of `messages` that is told, if what comes after it may take up `room`. */
static size_t first_that_fits(const json_t *messages, size_t earliest, size_t room)
{
    AUTO_BUF struct buf trial = {0};
    size_t first = json_array_size(messages);
    for (; first > earliest; first--) {
        append_message(&trial, json_array_get(messages, first - 1));
        if (trial.length > room)
            break;
    }
    return first;
}

bool handover_write(struct buf *out, struct session *session, struct error *err)
{
    json_auto_t *start = read_page(session, (struct page_query){.from = PAGE_FIRST, .limit = 1}, err);
    json_auto_t *end =
        start ? read_page(session, (struct page_query){.from = PAGE_LATEST, .limit = MOST_MESSAGES}, err)
              : NULL;
    if (!end)
        return false;
    /* The first message sets the task, or sums up all before it. */
    const json_t *head = json_array_get(json_get(start, "messages"), 0), *latest = json_get(end, "messages");
    if (!head)
        return true;
    buf_puts(out, opening);
    append_message(out, head);
    size_t after_head = str_equal(message_id(head), message_id(json_array_get(latest, 0)));
    size_t first =
        first_that_fits(latest, after_head, HANDOVER_BYTES - out->length - sizeof gap - sizeof closing);
    if (first > after_head || !after_head)
        buf_puts(out, gap);
    for (size_t i = first; i < json_array_size(latest); i++)
        append_message(out, json_array_get(latest, i));
    if (out->length == strlen(opening))
        buf_clear(out);
    else
        buf_puts(out, closing);
    return true;
}

bool handover_is_in(const char *text)
{
    return str_starts(text, "<earlier_conversation>");
}
