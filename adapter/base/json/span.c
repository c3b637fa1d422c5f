#include "base/json_span.h"

#include <string.h>

#include "base/json.h"
#include "base/utf8.h"

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static const char *skip_separators(const char *at, const char *end)
{
    while (at < end && (is_space(*at) || *at == ',' || *at == ':'))
        at++;
    return at;
}

/* From an opening quote to just past the closing one, or NULL. */
static const char *skip_string(const char *at, const char *end)
{
    for (at++; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        size_t backslashes = 0;
        while (*(at - backslashes - 1) == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return at + 1;
    }
    return NULL;
}

static const char *skip_value(const char *at, const char *end)
{
    size_t depth = 0;
    while (at && at < end) {
        char c = *at;
        bool closes = c == '}' || c == ']';
        if (!depth && (closes || c == ',' || is_space(c)))
            return at;
        at = c == '"' ? skip_string(at, end) : at + 1;
        if (c == '{' || c == '[')
            depth++;
        else if (closes)
            depth--;
        if (!depth && (closes || c == '"'))
            return at;
    }
    return NULL;
}

struct span_cursor span_enter(struct span container)
{
    if (!container.start)
        return (struct span_cursor){0};
    const char *end = container.start + container.length;
    const char *at = skip_separators(container.start, end);
    if (at == end || (*at != '{' && *at != '['))
        return (struct span_cursor){0};
    return (struct span_cursor){.at = at + 1, .end = end, .in_object = *at == '{'};
}

static bool take_value(struct span_cursor *cursor, struct span *value)
{
    if (!cursor->at)
        return false;
    const char *start = skip_separators(cursor->at, cursor->end);
    cursor->at = skip_value(start, cursor->end);
    if (!cursor->at || cursor->at == start)
        return false;
    *value = (struct span){start, (size_t)(cursor->at - start)};
    return true;
}

bool span_next(struct span_cursor *cursor, struct span *key, struct span *value)
{
    struct span name = {0};
    if (cursor->in_object) {
        if (!take_value(cursor, &name) || *name.start != '"')
            return false;
        name = (struct span){name.start + 1, name.length - 2};
    }
    if (key)
        *key = name;
    return take_value(cursor, value);
}

struct span span_member(struct span object, const char *key)
{
    struct span name, value;
    for (struct span_cursor cursor = span_enter(object); span_next(&cursor, &name, &value);)
        if (span_is(name, key))
            return value;
    return (struct span){0};
}

bool span_is(struct span span, const char *text)
{
    return span.start && span.length == strlen(text) && memcmp(span.start, text, span.length) == 0;
}

bool span_append_text(struct buf *out, struct span string)
{
    if (string.length < 2 || *string.start != '"')
        return false;
    if (!memchr(string.start, '\\', string.length)) {
        utf8_append_valid(out, string.start + 1, string.length - 2);
        return true;
    }
    json_auto_t *parsed = json_parse(string.start, string.length, NULL);
    buf_add_json_text(out, parsed);
    return parsed != NULL;
}
