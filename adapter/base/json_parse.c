/* Parsing, with a second try on text that jansson refuses but real peers send. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "base/utf8.h"

enum { ESCAPE_SIZE = 6 };

/* The code unit of the \uXXXX at `at`, or -1. */
static long escaped_unit(const char *at, const char *end)
{
    if (end - at < ESCAPE_SIZE || at[0] != '\\' || at[1] != 'u')
        return -1;
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)at[2 + i]))
            return -1;
        digits[i] = at[2 + i];
    }
    return strtol(digits, NULL, 16);
}

static bool is_key(const char *string, const char *end)
{
    const char *at = string;
    while (at < end && *at != '"')
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    if (at < end)
        at++;
    while (at < end && isspace((unsigned char)*at))
        at++;
    return at < end && *at == ':';
}

/* Copies a string from just after its opening quote, and returns where it ends. */
static const char *repair_string(struct buf *out, const char *at, const char *end)
{
    const bool key = is_key(at, end);
    while (at < end && *at != '"') {
        long unit = escaped_unit(at, end);
        size_t size = *at == '\\' && at + 1 < end ? 2 : utf8_decode(at, (size_t)(end - at), NULL);
        bool valid = size > 0;
        if (unit >= 0) {
            bool paired =
                (unit & 0xfc00) == 0xd800 && (escaped_unit(at + ESCAPE_SIZE, end) & ~0x3ffL) == 0xdc00;
            size = paired ? 2 * ESCAPE_SIZE : ESCAPE_SIZE;
            valid = paired || ((unit & 0xf800) != 0xd800 && (unit || !key));
        }
        if (valid)
            buf_add(out, at, size);
        else
            buf_puts(out, UTF8_REPLACEMENT);
        at += size ? size : 1;
    }
    if (at < end)
        buf_putc(out, *at++);
    return at;
}

static const char *repair_number(struct buf *out, const char *at, const char *end)
{
    size_t start = out->length;
    while (at < end && *at && strchr("0123456789+-.eE", *at))
        buf_putc(out, *at++);
    char *rest;
    errno = 0;
    (void)strtoll(buf_text(out) + start, &rest, 10);
    if (errno == ERANGE && !*rest)
        buf_puts(out, ".0");
    return at;
}

static void repair(struct buf *out, const char *at, const char *end)
{
    while (at < end) {
        if (*at == '-' || isdigit((unsigned char)*at)) {
            at = repair_number(out, at, end);
        } else {
            buf_putc(out, *at);
            if (*at++ == '"')
                at = repair_string(out, at, end);
        }
    }
}

json_t *json_parse(const char *text, size_t length, struct error *err)
{
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    if (!length)
        text = "";
    if (length >= 3 && memcmp(text, UTF8_BOM, 3) == 0)
        text += 3, length -= 3;

    json_error_t why;
    json_t *value = json_loadb(text, length, flags, &why);
    if (!value && json_error_code(&why) != json_error_stack_overflow) {
        AUTO_BUF struct buf repaired = {0};
        repair(&repaired, text, text + length);
        value = json_loadb(buf_text(&repaired), repaired.length, flags, &why);
    }
    if (value || !err)
        return value;
    if (json_error_code(&why) == json_error_stack_overflow) {
        error_set(err, ERR_TOO_LARGE, "JSON may nest at most %d levels deep.", JSON_DEPTH_LIMIT);
        err->number = JSON_DEPTH_LIMIT;
    } else {
        error_set(err, ERR_PARSE, "Not valid JSON: %s", why.text);
        err->number = why.line;
    }
    return NULL;
}
