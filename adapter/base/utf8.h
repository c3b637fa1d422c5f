/* Checking, repairing and cutting UTF-8. NUL counts as a character. */
#pragma once
#include "base/buf.h"

#define UTF8_REPLACEMENT "\xef\xbf\xbd"
#define UTF8_BOM "\xef\xbb\xbf"

/* The size of the valid character at `text`, or 0. `code` may be NULL. */
size_t utf8_decode(const char *text, size_t length, int32_t *code);
bool utf8_is_valid(const char *text, size_t length);
/* Appends `text` with U+FFFD in place of each invalid byte. */
void utf8_append_valid(struct buf *out, const char *text, size_t length);
/* The same, and also in place of control characters other than tab and newline, so that the text
 * cannot drive a terminal. */
void utf8_append_printable(struct buf *out, const char *text, size_t length);
/* Converts `text` in place from another encoding. On failure it is left as it was. */
bool utf8_convert(struct buf *text, const char *encoding);

/* A copy in NFC, or as it is if it is not valid. The caller frees it. */
char *utf8_compose(const char *text);

/* The length of the longest start of `text` within `limit` bytes that ends between characters. */
size_t utf8_head(const char *text, size_t length, size_t limit);
/* The offset of the longest end of `text` within `limit` bytes that starts between characters. */
size_t utf8_tail(const char *text, size_t length, size_t limit);
/* The length of `text` less an unfinished last character, which the next read may complete. */
size_t utf8_complete(const char *text, size_t length);

bool utf8_is_blank(const char *text, size_t length);
/* Appends `text` as one line of at most `limit` bytes, with white space folded and "…" after a cut. */
void utf8_append_line(struct buf *out, const char *text, size_t length, size_t limit);
