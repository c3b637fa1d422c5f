/* A growing run of bytes. Zeroed, it is empty. It may hold NULs, and always has one after its end. */
#pragma once
#include "base/str.h"

struct buf {
    char *data; /* NULL until something is added; buf_text never is */
    size_t length;
    size_t capacity;
};

#define AUTO_BUF CLEANUP(buf_free)

void buf_add(struct buf *b, const void *bytes, size_t length);
void buf_puts(struct buf *b, const char *text);
void buf_putc(struct buf *b, char byte);
void buf_printf(struct buf *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns room for `length` more bytes. Fill some of it, then call buf_advance. */
char *buf_reserve(struct buf *b, size_t length);
void buf_advance(struct buf *b, size_t length);
/* Gives back the room that was reserved and not used. */
void buf_shrink(struct buf *b);

void buf_truncate(struct buf *b, size_t length);
void buf_drop_front(struct buf *b, size_t length);
/* Empties it, and gives a large allocation back. */
void buf_clear(struct buf *b);
void buf_free(struct buf *b);

const char *buf_text(const struct buf *b);
/* The caller owns the result, and the buffer is empty again. */
char *buf_take(struct buf *b);
