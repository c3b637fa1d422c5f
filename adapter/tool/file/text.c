#include "tool/file/text.h"

#include <string.h>

#include "base/utf8.h"

bool text_equal(const struct buf *a, const struct buf *b)
{
    return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}

bool text_is_binary(const struct buf *text)
{
    return memchr(buf_text(text), '\0', text->length < 8192 ? text->length : 8192) != NULL;
}

void text_append_with_endings(struct buf *out, const char *text, size_t length, const char *newline)
{
    const char *end = text + length;
    for (const char *feed; (feed = memchr(text, '\n', (size_t)(end - text))); text = feed + 1) {
        buf_add(out, text, (size_t)(feed - text - (feed > text && feed[-1] == '\r')));
        buf_puts(out, newline);
    }
    buf_add(out, text, (size_t)(end - text));
}

void text_append_plain(struct buf *out, const struct buf *text)
{
    size_t skip = str_starts(buf_text(text), UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    text_append_with_endings(out, buf_text(text) + skip, text->length - skip, "\n");
}

void text_append_like(struct buf *out, const char *text, size_t length, const struct buf *model)
{
    const char *start = buf_text(model), *feed = memchr(start, '\n', model->length);
    if (str_starts(start, UTF8_BOM) && !str_starts(text, UTF8_BOM))
        buf_puts(out, UTF8_BOM);
    if (feed && feed > start && feed[-1] == '\r')
        text_append_with_endings(out, text, length, "\r\n");
    else
        buf_add(out, text, length);
}
