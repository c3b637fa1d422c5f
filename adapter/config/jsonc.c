#include "config/jsonc.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"
#include "config/schema.h"

#define NO_BREAK_SPACE "\xc2\xa0"

enum { DOCUMENT_LIMIT = 16 << 20, LONGEST_NAMED_KEY = 60 };

/* From an opening quote to the closing one, or to the end of a text that lacks it. */
static char *string_end(char *at, const char *end)
{
    for (at++; at < end && *at != '"'; at++)
        if (*at == '\\' && at + 1 < end)
            at++;
    return at;
}

/* Just past the comment that starts at `at`, or NULL. One that never closes is left for the parser to name.
 */
static char *comment_end(char *at, char *end)
{
    if (at[0] != '/' || (at[1] != '/' && at[1] != '*'))
        return NULL;
    if (at[1] == '/')
        return at + strcspn(at, "\r\n");
    char *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
    return close ? close + 2 : NULL;
}

/* The length of what starts at `at`, if only people take it for white space. Else 0. */
static size_t extra_length(char *at, char *end)
{
    const char *past_comment = comment_end(at, end);
    return past_comment                     ? (size_t)(past_comment - at)
           : str_starts(at, NO_BREAK_SPACE) ? strlen(NO_BREAK_SPACE)
           : str_starts(at, UTF8_BOM)       ? strlen(UTF8_BOM)
                                            : 0;
}

/* Turns those and trailing commas into spaces, so that offsets and lines stay true. */
static void blank_extras(char *at, char *end)
{
    char *comma = NULL, previous = '\0';
    while (at < end) {
        const char *blank_to = at + extra_length(at, end);
        if (blank_to > at) {
            for (; at < blank_to; at++)
                *at = *at == '\n' ? '\n' : ' ';
            continue;
        }
        if (!isspace((unsigned char)*at)) {
            if (comma && (*at == '}' || *at == ']'))
                *comma = ' ';
            comma = *at == ',' && previous != '{' && previous != '[' ? at : NULL;
            previous = *at;
        }
        if (*at == '"')
            at = string_end(at, end);
        at += at < end;
    }
}

static int64_t line_of(const char *text, const char *at)
{
    return 1 + (int64_t)str_count_newlines(text, at > text ? (size_t)(at - text) : 0);
}

/* The last key that starts on or before `line`, with its quotes. */
static struct span key_near(char *at, const char *end, int64_t line)
{
    struct span key = {"", 0};
    for (; at < end && line > 0; at += at < end) {
        line -= *at == '\n';
        if (*at != '"')
            continue;
        const char *start = at;
        at = string_end(at, end);
        if (at < end && at[1 + strspn(at + 1, " \t")] == ':' && at - start < LONGEST_NAMED_KEY)
            key = (struct span){start, (size_t)(at + 1 - start)};
    }
    return key;
}

static void name_syntax_error(const char *name, char *text, size_t length, struct error *err)
{
    if (err->kind != ERR_PARSE) {
        error_set(err, ERR_INVALID, "%s: %s", name, err->text);
        return;
    }
    /* The parser quotes the text that it stopped at, which may be a key to an API. */
    char *quotation = strstr(err->text, " near '");
    if (quotation)
        *quotation = '\0';
    struct span key = key_near(text, text + length, err->number);
    error_set(err, ERR_INVALID, "%s, line %lld%s%.*s: %s.%s", name, (long long)err->number,
              key.length ? ", near " : "", (int)key.length, key.start, err->text,
              strstr(text, "\xe2\x80\x9c") ? " Use straight quotes, not curly ones." : "");
}

json_t *jsonc_parse(const char *name, const char *text, size_t length, const char *schema, struct error *err)
{
    AUTO_FREE char *plain = xmemdup(text, length);
    blank_extras(plain, plain + length);
    struct span source = {plain, length};
    if (strspn(plain, " \t\r\n") == length)
        source = (struct span){"{}", 2};
    json_auto_t *value = json_parse(source.start, source.length, err);
    if (!value) {
        name_syntax_error(name, plain, length, err);
        return NULL;
    }
    json_auto_t *rules = json_parse(schema, strlen(schema), NULL);
    const char *at;
    if (schema_check(rules, value, source, &at, err))
        return json_incref(value);
    error_set(err, ERR_INVALID, "%s, line %lld: %s", name, (long long)line_of(source.start, at), err->text);
    return NULL;
}

json_t *jsonc_read(const char *path, const char *schema, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (!file_read_text(path, DOCUMENT_LIMIT, &text, err))
        return NULL;
    return jsonc_parse(path, buf_text(&text), text.length, schema, err);
}

static void splice(struct buf *text, size_t at, size_t length, const char *replacement)
{
    struct buf changed = {0};
    buf_add(&changed, text->data, at);
    buf_puts(&changed, replacement);
    buf_add(&changed, text->data + at + length, text->length - at - length);
    buf_free(text);
    *text = changed;
}

static char *next_token(char *at, char *end)
{
    for (size_t extra; (extra = extra_length(at, end)) || isspace((unsigned char)*at);)
        at += extra ? extra : 1;
    return at;
}

/* `plain` is `text` without its extras, and the spans point into it. */
static void remove_member(struct buf *text, const char *plain, struct span name, struct span value)
{
    size_t start = (size_t)(name.start - 1 - plain), end = (size_t)(value.start + value.length - plain);
    size_t before = start - 1;
    while (isspace((unsigned char)plain[before]))
        before--;
    char *comma = next_token(text->data + end, text->data + text->length); /* perhaps a trailing one */
    bool is_last = *comma != ',';
    if (!is_last)
        splice(text, (size_t)(comma - text->data), 1, "");
    while (strchr(" \t", text->data[start - 1]))
        start--;
    start -= text->data[start - 1] == '\n' && text->data[end] == '\n';
    splice(text, start, end - start, "");
    if (is_last && plain[before] == ',')
        splice(text, before, 1, "");
}

static bool is_named(struct span name, const char *key)
{
    AUTO_BUF struct buf decoded = {0};
    span_append_text(&decoded, (struct span){name.start - 1, name.length + 2});
    return span_is(span_of_buf(&decoded), key);
}

static void change_member(struct buf *text, const char *key, const json_t *value)
{
    AUTO_FREE char *plain = xmemdup(text->data, text->length);
    blank_extras(plain, plain + text->length);
    AUTO_FREE char *encoded = json_encode(value);
    struct span_cursor cursor = span_enter((struct span){plain, text->length});
    size_t first = (size_t)(cursor.at - plain), count = 0;
    for (struct span name, old; span_next(&cursor, &name, &old); count++) {
        if (!is_named(name, key))
            continue;
        if (json_is_null(value))
            remove_member(text, plain, name, old);
        else
            splice(text, (size_t)(old.start - plain), old.length, encoded);
        return;
    }
    AUTO_BUF struct buf member = {0};
    buf_puts(&member, "\n  ");
    json_append_string(&member, key, strlen(key));
    buf_printf(&member, ": %s%s", encoded, count ? "," : "");
    if (!json_is_null(value))
        splice(text, first, 0, member.data);
}

bool jsonc_update(const char *path, const json_t *changes, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (access(path, F_OK) == 0 && !file_read_text(path, DOCUMENT_LIMIT, &text, err))
        return false;
    json_auto_t *current = jsonc_parse(path, buf_text(&text), text.length, "{\"type\":\"object\"}", err);
    if (!current)
        return false;
    AUTO_FREE char *plain = xmemdup(buf_text(&text), text.length);
    blank_extras(plain, plain + text.length);
    if (!strchr(plain, '{'))
        buf_puts(&text, text.length ? "\n{\n}\n" : "{\n}\n");

    const char *key;
    json_t *value;
    json_object_foreach((json_t *)changes, key, value)
        change_member(&text, key, value);
    json_auto_t *result = jsonc_parse(path, text.data, text.length, "{}", err);
    return result && file_make_parents(path, 0700, err) &&
           file_replace(path, text.data, text.length, 0600, err);
}
