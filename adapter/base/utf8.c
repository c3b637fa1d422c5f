#include "base/utf8.h"

#include <iconv.h>
#include <utf8proc.h>

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

size_t utf8_decode(const char *text, size_t length, int32_t *code)
{
    int32_t decoded = length ? (unsigned char)*text : 0;
    utf8proc_ssize_t size = length ? 1 : 0;
    if (decoded >= 0x80)
        size = utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)length, &decoded);
    if (code)
        *code = decoded;
    return size > 0 ? (size_t)size : 0;
}

static size_t valid_prefix(const char *text, size_t length)
{
    size_t at = 0;
    while (at < length) {
        size_t size = (unsigned char)text[at] < 0x80 ? 1 : utf8_decode(text + at, length - at, NULL);
        if (!size)
            break;
        at += size;
    }
    return at;
}

bool utf8_is_valid(const char *text, size_t length)
{
    return valid_prefix(text, length) == length;
}

void utf8_append_valid(struct buf *out, const char *text, size_t length)
{
    for (size_t at = 0; at < length; at++) {
        size_t valid = valid_prefix(text + at, length - at);
        buf_add(out, text + at, valid);
        at += valid;
        if (at < length)
            buf_puts(out, UTF8_REPLACEMENT);
    }
}

static bool is_control(int32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

static bool is_space(int32_t code)
{
    if (code < 0x80)
        return code == ' ' || (code >= '\t' && code <= '\r') || (code >= 0x1c && code <= 0x1f);
    utf8proc_category_t category = utf8proc_category(code);
    return code == 0x85 || code == 0xfeff ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

void utf8_append_printable(struct buf *out, const char *text, size_t length)
{
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        int32_t code;
        size = utf8_decode(text + at, length - at, &code);
        if (code == '\r' && at + 1 < length && text[at + 1] == '\n')
            continue;
        if (!size || (is_control(code) && code != '\n' && code != '\t'))
            buf_puts(out, UTF8_REPLACEMENT);
        else
            buf_add(out, text + at, size);
    }
}

size_t utf8_head(const char *text, size_t length, size_t limit)
{
    if (length <= limit)
        return length;
    for (int steps = 0; steps < 3 && limit && is_continuation(text[limit]); steps++)
        limit--;
    return limit;
}

size_t utf8_tail(const char *text, size_t length, size_t limit)
{
    if (length <= limit)
        return 0;
    size_t at = length - limit;
    for (int steps = 0; steps < 3 && at < length && is_continuation(text[at]); steps++)
        at++;
    return at;
}

size_t utf8_complete(const char *text, size_t length)
{
    for (size_t back = 1; back <= 3 && back <= length; back++) {
        unsigned char lead = (unsigned char)text[length - back];
        if (is_continuation((char)lead))
            continue;
        size_t needed = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 1;
        return needed > back ? length - back : length;
    }
    return length;
}

bool utf8_is_blank(const char *text, size_t length)
{
    for (size_t at = 0, size; at < length; at += size) {
        int32_t code;
        size = utf8_decode(text + at, length - at, &code);
        if (!size || !is_space(code))
            return false;
    }
    return true;
}

void utf8_append_line(struct buf *out, const char *text, size_t length, size_t limit)
{
    size_t start = out->length;
    bool gap = false;
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        int32_t code;
        size = utf8_decode(text + at, length - at, &code);
        if (!size || is_space(code) || is_control(code)) {
            gap = out->length > start;
            continue;
        }
        if (out->length - start + gap + size > limit) {
            buf_puts(out, "…");
            return;
        }
        if (gap)
            buf_putc(out, ' ');
        buf_add(out, text + at, size);
        gap = false;
    }
}

bool utf8_convert(struct buf *text, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    struct buf converted = {0};
    size_t unread = text->length, size = text->length * 3, room = size;
    char *from = text->data, *to = buf_reserve(&converted, size);
    bool whole = iconv(converter, &from, &unread, &to, &room) != (size_t)-1;
    iconv_close(converter);
    buf_advance(&converted, size - room);
    buf_free(whole ? text : &converted);
    if (whole)
        *text = converted;
    return whole;
}

char *utf8_compose(const char *text)
{
    char *composed = (char *)utf8proc_NFC((const utf8proc_uint8_t *)text);
    return composed ? composed : xstrdup(text);
}
