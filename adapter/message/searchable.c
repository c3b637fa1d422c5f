#include "message/searchable.h"

#include <string.h>

#include "message/message.h"

/* Another agent may put a line or some JSON before an MCP server's answer. */
enum { QUOTE_MARK_WITHIN = 160 };

bool searchable_quotes_history(const char *text, size_t length)
{
    return memmem(text, length < QUOTE_MARK_WITHIN ? length : QUOTE_MARK_WITHIN, SEARCHABLE_QUOTE_MARK,
                  strlen(SEARCHABLE_QUOTE_MARK)) != NULL;
}

/* Calls and diffs as text */

struct call_text {
    struct buf *out;
    bool is_for_reading; /* else it is for the index, and has no labels */
};

static void add_field(const struct call_text *text, const char *label, struct span value)
{
    if (!value.length)
        return;
    if (text->out->length)
        buf_putc(text->out, '\n');
    if (text->is_for_reading)
        buf_printf(text->out, "%s: ", label);
    buf_add(text->out, value.start, value.length);
}

static void add_strings(const struct call_text *text, const char *label, const json_t *value)
{
    const char *key;
    json_t *member;
    add_field(text, label, span_of_json(value));
    json_each(value, i, item)
        add_strings(text, label, item);
    json_object_foreach((json_t *)value, key, member)
        add_strings(text, key, member);
}

/* Some agents give the whole file on both sides. */
static void drop_common_lines(struct span *a, struct span *b)
{
    const size_t shorter = a->length < b->length ? a->length : b->length;
    size_t head = 0, tail = 0;
    for (size_t at = 0; at < shorter && a->start[at] == b->start[at]; at++)
        head = a->start[at] == '\n' ? at + 1 : head;
    for (size_t n = 1; head + n <= shorter && a->start[a->length - n] == b->start[b->length - n]; n++)
        tail = a->start[a->length - n] == '\n' ? n : tail;
    *a = (struct span){a->start + head, a->length - head - tail};
    *b = (struct span){b->start + head, b->length - head - tail};
}

static void add_diffs(const struct call_text *text, const json_t *display, size_t arguments_start)
{
    const size_t arguments_length = text->out->length - arguments_start;
    json_each(json_get(display, "content"), i, diff) {
        if (!json_member_is(diff, "type", "diff"))
            continue;
        static const char *const labels[] = {"changed", "removed", "added"};
        struct span fields[] = {span_of_json(json_get(diff, "path")), span_of_json(json_get(diff, "oldText")),
                                span_of_json(json_get(diff, "newText"))};
        drop_common_lines(&fields[1], &fields[2]);
        for (size_t f = 0; f < COUNT_OF(fields); f++)
            if (!memmem(buf_text(text->out) + arguments_start, arguments_length, fields[f].start,
                        fields[f].length))
                add_field(text, labels[f], fields[f]);
    }
}

/* A search would find its own words first. Other agents put a prefix on the name of an MCP tool. */
static bool searches_history(const char *name)
{
    return name && strstr(name, "search_history");
}

static void add_call(const struct call_text *text, const json_t *call)
{
    const json_t *display = json_get(call, "display"), *name = json_get(call, "name");
    const struct span raw = span_of_json(json_get(call, "arguments"));
    if (text->is_for_reading)
        add_field(text, "call", span_of_json(name));
    else if (searches_history(json_c_string(name)) || searches_history(json_get_string(display, "title")))
        return;
    const size_t start = text->out->length;
    json_auto_t *arguments = json_parse(raw.start, raw.length, NULL);
    if (arguments)
        add_strings(text, "arguments", arguments);
    else
        add_field(text, "arguments", raw);
    if (text->out->length == start) {
        add_field(text, "call", span_of_json(json_get(display, "title")));
        add_strings(text, "path", json_get(display, "locations"));
    }
    add_diffs(text, display, start);
}

static void add_calls(const struct call_text *text, const json_t *message)
{
    json_each(json_get(message, "toolCalls"), i, call)
        add_call(text, call);
    add_diffs(text, json_get(message, "display"), text->out->length);
}

void searchable_append_text(struct buf *out, const json_t *message)
{
    content_append_text(out, json_get(message, "content"));
    add_calls(&(struct call_text){out, true}, message);
}

void searchable_append_calls(struct buf *out, const json_t *message)
{
    add_calls(&(struct call_text){out, false}, message);
}

json_t *searchable_changed_paths(const json_t *display)
{
    json_t *paths = json_array();
    json_each(json_get(display, "content"), i, item)
        if (json_member_is(item, "type", "diff") && json_get_string(item, "path"))
            json_array_append(paths, json_get(item, "path"));
    const bool changes = str_is_listed(json_get_string(display, "kind"), "edit delete move");
    json_each(json_get(display, "locations"), i, location) {
        const char *path = json_get_string(location, "path");
        if (changes && path && !json_array_has(paths, path))
            json_array_append(paths, json_get(location, "path"));
    }
    return paths;
}
