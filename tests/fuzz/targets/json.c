/* The repairing parser, the writer and the spans, with jansson as the judge. */
#include <string.h>

#include "base/utf8.h"
#include "fuzz.h"

static void require_inside(struct span part, struct span whole)
{
    require(part.start >= whole.start && part.start + part.length <= whole.start + whole.length);
}

static void walk_any_text(struct span text, int depth)
{
    AUTO_BUF struct buf decoded = {0};
    if (span_append_text(&decoded, text))
        require(utf8_is_valid(buf_text(&decoded), decoded.length));
    struct span key, value;
    for (struct span_cursor cursor = span_enter(text); depth && span_next(&cursor, &key, &value);) {
        require_inside(value, text);
        if (key.start)
            require_inside(key, text);
        walk_any_text(value, depth - 1);
    }
}

/* A new value, made from the spans of valid JSON. */
static json_t *rebuild(struct span text, int depth)
{
    AUTO_BUF struct buf decoded = {0};
    if (span_append_text(&decoded, text))
        return json_stringn(buf_text(&decoded), decoded.length);
    struct span_cursor cursor = span_enter(text);
    if (!cursor.at || !depth)
        return json_parse(text.start, text.length, NULL);
    json_t *container = cursor.in_object ? json_object() : json_array();
    for (struct span key, value; span_next(&cursor, &key, &value);) {
        buf_clear(&decoded);
        if (!cursor.in_object) {
            json_array_append_new(container, rebuild(value, depth - 1));
            continue;
        }
        AUTO_FREE char *member = xasprintf("{\"%.*s\":0}", (int)key.length, key.start);
        json_auto_t *named = json_parse(member, strlen(member), NULL);
        json_put(container, json_object_iter_key(json_object_iter(named)), rebuild(value, depth - 1));
    }
    return container;
}

static void require_text_survives(struct span input)
{
    AUTO_BUF struct buf quoted = {0};
    json_append_string(&quoted, input.start, input.length);
    json_auto_t *read = json_loadb(quoted.data, quoted.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    json_auto_t *made = json_textn(input.start, input.length);
    require(json_equal(read, made));
    if (utf8_is_valid(input.start, input.length))
        require(bytes_of(read).length == input.length &&
                !memcmp(bytes_of(read).start, input.start, input.length));
}

/* Only what needs repair may pass where jansson refuses it. */
static bool may_need_repair(struct span input, const json_error_t *why)
{
    return !utf8_is_valid(input.start, input.length) || memmem(input.start, input.length, "\\u", 2) ||
           memmem(input.start, input.length, UTF8_BOM, 3) ||
           json_error_code(why) == json_error_numeric_overflow;
}

static void run(struct span input)
{
    /* With no NUL after it, so that a read of one byte too many shows. */
    AUTO_FREE char *bare = memcpy(xmalloc(input.length), input.start, input.length);
    input.start = bare;
    walk_any_text(input, 8);
    require_text_survives(input);

    struct error err;
    json_error_t why;
    json_auto_t *strict = json_loadb(input.start, input.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &why);
    json_auto_t *value = json_parse(input.start, input.length, &err);
    /* jansson skips a NUL after a number or a word. */
    require(strict ? json_equal(strict, value) || memchr(input.start, '\0', input.length)
                   : !value || may_need_repair(input, &why));
    if (!value) {
        require_sound_error(&err);
        return;
    }
    require_round_trip(value);
    json_auto_t *rebuilt = span_enter(input).at ? rebuild(input, 8) : json_ref(value);
    require(json_equal(rebuilt, value));
}

FUZZ_TARGET(json, .run = run, .quick_runs = 2000)
