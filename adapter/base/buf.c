#include "base/buf.h"

#include <string.h>

enum { SMALLEST = 64, LARGEST_KEPT = 256 * 1024 };

char *buf_reserve(struct buf *b, size_t length)
{
    size_t needed = b->length + length + 1;
    if (!b->data || needed > b->capacity) {
        size_t grown = b->capacity < SMALLEST ? SMALLEST : b->capacity + b->capacity / 2;
        b->capacity = needed > grown ? needed : grown;
        b->data = xrealloc(b->data, b->capacity);
        b->data[b->length] = '\0';
    }
    return b->data + b->length;
}

void buf_advance(struct buf *b, size_t length)
{
    b->length += length;
    b->data[b->length] = '\0';
}

void buf_shrink(struct buf *b)
{
    if (!b->data)
        return;
    b->capacity = b->length + 1;
    b->data = xrealloc(b->data, b->capacity);
}

void buf_add(struct buf *b, const void *bytes, size_t length)
{
    if (!length)
        return;
    memcpy(buf_reserve(b, length), bytes, length);
    buf_advance(b, length);
}

void buf_puts(struct buf *b, const char *text)
{
    buf_add(b, text, strlen(text));
}

void buf_putc(struct buf *b, char byte)
{
    *buf_reserve(b, 1) = byte;
    buf_advance(b, 1);
}

void buf_printf(struct buf *b, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buf_puts(b, text);
}

void buf_truncate(struct buf *b, size_t length)
{
    if (length >= b->length)
        return;
    b->length = length;
    b->data[length] = '\0';
}

void buf_drop_front(struct buf *b, size_t length)
{
    if (length >= b->length) {
        buf_clear(b);
    } else if (length) {
        memmove(b->data, b->data + length, b->length - length);
        buf_truncate(b, b->length - length);
    }
}

void buf_clear(struct buf *b)
{
    if (b->capacity > LARGEST_KEPT)
        buf_free(b);
    else
        buf_truncate(b, 0);
}

void buf_free(struct buf *b)
{
    free(b->data);
    *b = (struct buf){0};
}

const char *buf_text(const struct buf *b)
{
    return b->data ? b->data : "";
}

char *buf_take(struct buf *b)
{
    char *text = b->data ? b->data : xstrdup("");
    *b = (struct buf){0};
    return text;
}
