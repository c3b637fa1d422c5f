/* Messages in the shape of Chat Completions, or of Anthropic's API as in Amp's threads: a JSON array, the
 * `messages` of an object, or JSON lines. */
#include <ctype.h>
#include <string.h>

#include "exchange/import/formats/formats.h"

static bool mentions(struct span head, const char *text)
{
    return memmem(head.start, head.length, text, strlen(text)) != NULL;
}

static bool role_of(const json_t *item, enum role *role)
{
    AUTO_FREE char *name = xstrdup(json_get_string(item, "role"));
    for (char *c = name; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return message_parse_role(str_equal(name, "developer")  ? "system"
                              : str_equal(name, "function") ? "tool"
                                                            : name,
                              role);
}

static bool opens_with_a_record(struct span head)
{
    const char *start = head.start + strspn(head.start, " \t\r\n");
    json_auto_t *first = *start == '{' ? json_parse(start, strcspn(start, "\r\n"), NULL) : NULL;
    enum role role;
    return role_of(first, &role) || role_of(json_array_get(json_get(first, "messages"), 0), &role);
}

static bool recognizes(struct span head)
{
    struct span_cursor top = span_enter(head);
    return top.at && mentions(head, "\"role\"") &&
           (!top.in_object || mentions(head, "\"messages\"") || opens_with_a_record(head));
}

static void add_message(struct foreign *foreign, const json_t *item, enum role role, const char *key)
{
    const json_t *content = json_get(item, json_get(item, "content") ? "content" : "refusal");
    struct foreign_origin origin = {key, foreign_time(item, "timestamp", 1000)};
    if (role == ROLE_TOOL) {
        const char *call = json_c_string(FOREIGN_FIRST(item, "tool_call_id", "name"));
        foreign_add_result(foreign, origin, call, content, false);
        return;
    }
    if (role != ROLE_ASSISTANT) {
        json_auto_t *rest = foreign_take_results(foreign, origin, content);
        foreign_add(foreign, role, origin, rest);
        return;
    }
    json_t *message = foreign_add(foreign, role, origin, NULL);
    foreign_add_reply_parts(message, content);
    foreign_add_reasoning(
        message, json_get(item, json_get(item, "reasoning_content") ? "reasoning_content" : "reasoning"));
    foreign_add_openai_calls(message, json_get(item, "tool_calls"));
    const json_t *old_call = json_get(item, "function_call");
    const char *name = json_get_string(old_call, "name");
    if (name)
        foreign_add_call(message, name, name, json_get(old_call, "arguments"));
}

/* The file has no ids, so a message is named by what it and all before it say. */
static struct id chain(struct id before, const json_t *item)
{
    json_auto_t *said = json_pack("[s,O?,o]", before.text, json_get(item, "role"),
                                  foreign_content(json_get(item, "content")));
    json_each(json_get(item, "tool_calls"), i, call)
        json_array_append(said, json_get(call, "id"));
    return archive_content_id(said);
}

static bool has_a_message(const json_t *items)
{
    enum role role;
    json_each(items, i, item)
        if (role_of(item, &role))
            return true;
    return false;
}

static bool read_list(const json_t *items, const char *path, const struct import_sink *sink,
                      struct error *err)
{
    CLEANUP(foreign_free) struct foreign foreign;
    foreign_init(&foreign, openai_format.agent, path);
    /* The session is named by its opening, so a longer copy under any file name extends it. */
    struct id key = {0}, session = {0};
    json_each(items, i, item) {
        enum role role;
        if (!role_of(item, &role)) {
            AUTO_FREE char *reason = xasprintf("item %zu of the list has no known role", i + 1);
            sink->skipped(sink->ctx, path, 0, reason);
            continue;
        }
        if (role != ROLE_ASSISTANT && role != ROLE_TOOL && !json_object_get(item, "content")) {
            AUTO_FREE char *reason = xasprintf("item %zu of the list has no content", i + 1);
            sink->skipped(sink->ctx, path, 0, reason);
        }
        key = chain(key, item);
        add_message(&foreign, item, role, key.text);
        if (role == ROLE_USER && !*session.text)
            session = key;
    }
    return foreign_deliver(&foreign, *session.text ? session.text : key.text, sink, err);
}

/* Each line is a whole conversation, or one message of the file's. */
static bool read_by_line(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    json_auto_t *loose = json_array();
    for (;;) {
        enum role role;
        json_auto_t *record = lines_next_record(lines);
        if (!record)
            return read_list(loose, lines_path(lines), sink, err) && lines_check(lines, err);
        if (role_of(record, &role))
            json_array_append(loose, record);
        else if (!has_a_message(json_get(record, "messages")))
            lines_skip(lines, "the record has no known role and no messages");
        else if (!read_list(json_get(record, "messages"), lines_path(lines), sink, err))
            return false;
    }
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    const char *path = lines_path(lines);
    if (opens_with_a_record(lines_peek(lines, 0)))
        return read_by_line(lines, sink, err);
    json_auto_t *document = lines_read_document(lines, err);
    if (!document)
        return false;
    const json_t *items = json_is_array(document) ? document : json_get(document, "messages");
    if (!has_a_message(items))
        return fail(err, ERR_NOT_FOUND, "%s is JSON, but neither a list of messages nor one record a line.",
                    path);
    return read_list(items, path, sink, err);
}

const struct import_format openai_format = {.agent = "openai",
                                            .name = "OpenAI-style messages",
                                            .recognizes_head = recognizes,
                                            .read_text = read_source};
