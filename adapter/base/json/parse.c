/* Parsing into jansson's values. jansson's own parser takes a call for each byte, which was most of the cost
 * of saving a long transcript, and refuses text that real peers send. It still words the errors. */
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <utf8proc.h>

#include "base/json.h"
#include "base/json/plain_run.h"
#include "base/utf8.h"

enum { ESCAPE_SIZE = 6, REPLACEMENT_CODE = 0xfffd };

struct json_parser {
    const char *at, *end;
    int depth;
    bool is_too_deep;
    struct buf text; /* a stack: the keys of the open objects, then the string or number being read */
};

/* The next byte that is not white space, or -1. */
static int peek(struct json_parser *p)
{
    while (p->at < p->end && (*p->at == ' ' || *p->at == '\n' || *p->at == '\t' || *p->at == '\r'))
        p->at++;
    return p->at < p->end ? (unsigned char)*p->at : -1;
}

static bool take(struct json_parser *p, char wanted)
{
    const bool is_next = peek(p) == wanted;
    p->at += is_next;
    return is_next;
}

/* Strings */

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

static bool read_escape(struct json_parser *p, bool is_key)
{
    static const char bytes[0x100] = {['n'] = '\n', ['"'] = '"',  ['\\'] = '\\', ['t'] = '\t',
                                      ['/'] = '/',  ['r'] = '\r', ['b'] = '\b',  ['f'] = '\f'};
    if (p->end - p->at > 1 && bytes[(unsigned char)p->at[1]]) {
        buf_putc(&p->text, bytes[(unsigned char)p->at[1]]);
        p->at += 2;
        return true;
    }
    long code = escaped_unit(p->at, p->end);
    if (code < 0)
        return false;
    p->at += ESCAPE_SIZE;
    const long low = (code & 0xfc00) == 0xd800 ? escaped_unit(p->at, p->end) : -1;
    if ((low & ~0x3ffL) == 0xdc00) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        p->at += ESCAPE_SIZE;
    } else if ((code & 0xf800) == 0xd800 || (!code && is_key)) {
        code = REPLACEMENT_CODE;
    }
    buf_advance(&p->text, (size_t)utf8proc_encode_char((int32_t)code, (uint8_t *)buf_reserve(&p->text, 4)));
    return true;
}

/* From after its opening quote, onto `text`. */
static bool read_string(struct json_parser *p, bool is_key)
{
    for (;;) {
        const char *plain_end = p->at + json_plain_run(p->at, (size_t)(p->end - p->at)), *at = plain_end;
        while (at < p->end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
            at++;
        buf_add(&p->text, p->at, (size_t)(plain_end - p->at));
        if (at > plain_end)
            utf8_append_valid(&p->text, plain_end, (size_t)(at - plain_end));
        p->at = at;
        if (at < p->end && *at == '"')
            return take(p, '"');
        if (at == p->end || *at != '\\' || !read_escape(p, is_key))
            return false;
    }
}

/* Numbers */

static bool skip_one_of(struct json_parser *p, const char *bytes)
{
    const bool is_next = p->at < p->end && *p->at && strchr(bytes, *p->at);
    p->at += is_next;
    return is_next;
}

static bool skip_digits(struct json_parser *p)
{
    const char *start = p->at;
    while (p->at < p->end && isdigit((unsigned char)*p->at))
        p->at++;
    return p->at > start;
}

static json_t *read_number(struct json_parser *p)
{
    const char *start = p->at;
    skip_one_of(p, "-");
    if (!skip_one_of(p, "0") && !skip_digits(p))
        return NULL;
    const char *whole_end = p->at;
    if (skip_one_of(p, ".") && !skip_digits(p))
        return NULL;
    if (skip_one_of(p, "eE")) {
        skip_one_of(p, "+-");
        if (!skip_digits(p))
            return NULL;
    }
    const size_t mark = p->text.length;
    buf_add(&p->text, start, (size_t)(p->at - start));
    errno = 0;
    const long long whole = strtoll(p->text.data + mark, NULL, 10);
    /* json_real refuses an overflow. stet never sets LC_NUMERIC, so strtod takes a point. */
    return p->at == whole_end && errno != ERANGE ? json_integer(whole)
                                                 : json_real(strtod(p->text.data + mark, NULL));
}

/* Values */

static json_t *read_value(struct json_parser *p);

static json_t *read_array(struct json_parser *p)
{
    json_auto_t *array = json_array();
    if (take(p, ']'))
        return json_incref(array);
    do {
        if (json_array_append_new(array, read_value(p)) != 0)
            return NULL;
    } while (take(p, ','));
    return take(p, ']') ? json_incref(array) : NULL;
}

static json_t *read_object(struct json_parser *p)
{
    json_auto_t *object = json_object();
    if (take(p, '}'))
        return json_incref(object);
    const size_t key = p->text.length;
    do {
        if (!take(p, '"') || !read_string(p, true) || !take(p, ':'))
            return NULL;
        json_t *value = read_value(p);
        if (json_object_set_new_nocheck(object, buf_text(&p->text) + key, value) != 0)
            return NULL;
        buf_truncate(&p->text, key);
    } while (take(p, ','));
    return take(p, '}') ? json_incref(object) : NULL;
}

static bool take_word(struct json_parser *p, const char *word)
{
    const size_t length = strlen(word);
    const bool is_next = (size_t)(p->end - p->at) >= length && memcmp(p->at, word, length) == 0;
    p->at += is_next ? length : 0;
    return is_next;
}

static json_t *read_any(struct json_parser *p)
{
    const size_t mark = p->text.length;
    if (take(p, '"'))
        return read_string(p, false) ? json_stringn_nocheck(buf_text(&p->text) + mark, p->text.length - mark)
                                     : NULL;
    if (take(p, '{'))
        return read_object(p);
    if (take(p, '['))
        return read_array(p);
    if (take_word(p, "true"))
        return json_true();
    if (take_word(p, "false"))
        return json_false();
    return take_word(p, "null") ? json_null() : read_number(p);
}

static json_t *read_value(struct json_parser *p)
{
    const size_t mark = p->text.length;
    p->is_too_deep = ++p->depth > JSON_DEPTH_LIMIT;
    json_t *value = p->is_too_deep ? NULL : read_any(p);
    p->depth--;
    buf_truncate(&p->text, mark);
    return value;
}

static void explain(const struct json_parser *p, const char *text, struct error *err)
{
    if (p->is_too_deep) {
        error_set(err, ERR_TOO_LARGE, "JSON may nest at most %d levels deep.", JSON_DEPTH_LIMIT);
        err->number = JSON_DEPTH_LIMIT;
        return;
    }
    AUTO_BUF struct buf valid = {0};
    utf8_append_valid(&valid, text, (size_t)(p->end - text));
    json_error_t why;
    json_decref(json_loadb(buf_text(&valid), valid.length,
                           JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &why));
    error_set(err, ERR_PARSE, "Not valid JSON: %s", why.text);
    err->number = why.line;
}

json_t *json_parse(const char *text, size_t length, struct error *err)
{
    if (!length)
        text = "";
    if (length >= 3 && memcmp(text, UTF8_BOM, 3) == 0)
        text += 3, length -= 3;

    struct json_parser parser = {.at = text, .end = text + length};
    json_auto_t *value = read_value(&parser);
    buf_free(&parser.text);
    if (value && peek(&parser) < 0)
        return json_incref(value);
    if (err)
        explain(&parser, text, err);
    return NULL;
}
