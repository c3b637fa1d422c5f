/* Writing JSON straight into a buffer. */
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/json/plain_run.h"
#include "base/utf8.h"

static void append_escape(struct buf *out, char byte)
{
    static const char letters[0x80] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['\b'] = 'b', ['\f'] = 'f'};
    const char letter = letters[(unsigned char)byte];
    if (letter)
        buf_add(out, (char[]){'\\', letter}, 2);
    else
        buf_printf(out, "\\u%04x", (unsigned)byte);
}

static bool append_string(struct buf *out, const char *text, size_t length)
{
    bool valid = true;
    buf_reserve(out, length + length / 8 + 256); /* for some escapes, and what mostly follows */
    buf_putc(out, '"');
    for (size_t at = 0; at < length;) {
        const size_t plain = json_plain_run(text + at, length - at);
        buf_add(out, text + at, plain);
        if ((at += plain) == length)
            break;
        int32_t code = (unsigned char)text[at];
        const size_t size = code < 0x80 ? 1 : utf8_decode(text + at, length - at, &code);
        if (!size) {
            buf_puts(out, UTF8_REPLACEMENT);
            valid = false;
        } else if (code < ' ' || code == '"' || code == '\\') {
            append_escape(out, text[at]);
        } else if (code == 0x2028 || code == 0x2029) {
            buf_printf(out, "\\u%04x", (unsigned)code); /* some line readers end a line at these */
        } else {
            buf_add(out, text + at, size);
        }
        at += size ? size : 1;
    }
    buf_putc(out, '"');
    return valid;
}

void json_append_string(struct buf *out, const char *text, size_t length)
{
    append_string(out, text, length);
}

/* The shortest text that reads back as the same real. */
static void append_real(struct buf *out, double value)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    buf_puts(out, text);
    if (!strpbrk(text, ".e"))
        buf_puts(out, ".0");
}

static bool append_value(struct buf *out, const json_t *value, int depth);

static bool append_object(struct buf *out, const json_t *object, int depth)
{
    bool valid = true;
    size_t count = 0;
    const char *key;
    json_t *member;
    buf_putc(out, '{');
    json_object_foreach((json_t *)object, key, member) {
        if (count++)
            buf_putc(out, ',');
        valid &= append_string(out, key, strlen(key));
        buf_putc(out, ':');
        valid &= append_value(out, member, depth + 1);
    }
    buf_putc(out, '}');
    return valid;
}

static bool append_array(struct buf *out, const json_t *array, int depth)
{
    bool valid = true;
    buf_putc(out, '[');
    json_each(array, i, item) {
        if (i)
            buf_putc(out, ',');
        valid &= append_value(out, item, depth + 1);
    }
    buf_putc(out, ']');
    return valid;
}

static bool append_value(struct buf *out, const json_t *value, int depth)
{
    if (!value || depth > JSON_DEPTH_LIMIT) {
        buf_puts(out, "null");
        return false;
    }
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        return append_object(out, value, depth);
    case JSON_ARRAY:
        return append_array(out, value, depth);
    case JSON_STRING:
        return append_string(out, json_string_value(value), json_string_length(value));
    case JSON_INTEGER:
        buf_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        return true;
    case JSON_REAL:
        append_real(out, json_real_value(value));
        return true;
    default:
        buf_puts(out, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
        return true;
    }
}

bool json_append(struct buf *out, const json_t *value)
{
    return append_value(out, value, 1);
}

char *json_encode(const json_t *value)
{
    struct buf out = {0};
    json_append(&out, value);
    return buf_take(&out);
}
