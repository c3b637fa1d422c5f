/* The bytes of a text file: its BOM and its line endings, which the model never sees. */
#pragma once
#include "base/json.h"

bool text_equal(const struct buf *a, const struct buf *b);
bool text_is_binary(const struct buf *text);
/* Refuses to put `added` into a file that is not UTF-8, unless it is ASCII and so the same in its encoding.
 */
bool text_check_encoding(const struct buf *file, const json_t *added, struct error *err);
/* Appends `text` with each line ending as `newline`. */
void text_append_with_endings(struct buf *out, const char *text, size_t length, const char *newline);
/* Appends `text` without a BOM, and with LF for CRLF. */
void text_append_plain(struct buf *out, const struct buf *text);
/* Appends `text` with the BOM and the CRLF endings of `model`, where that has them. */
void text_append_like(struct buf *out, const char *text, size_t length, const struct buf *model);
