#include "tool/file/text.h"

#include <string.h>

#include "base/file.h"
#include "base/utf8.h"

bool text_equal(const struct buf *a, const struct buf *b)
{
    return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}

bool text_is_binary(const struct buf *text)
{
    return memchr(buf_text(text), '\0', text->length < 8192 ? text->length : 8192) != NULL;
}

bool text_check_encoding(const struct buf *file, const json_t *added, struct error *err)
{
    bool is_ascii = true;
    for (size_t i = 0; i < json_string_length(added); i++)
        is_ascii = is_ascii && !(json_string_value(added)[i] & 0x80);
    bool is_wide = file_utf16_encoding(file) != NULL;
    if (!is_wide && (is_ascii || utf8_is_valid(buf_text(file), file->length)))
        return true;
    return fail(err, ERR_INVALID,
                "It is %s, so this would damage its text. %sTo convert it with iconv, first ask the user.",
                is_wide ? "UTF-16, not UTF-8" : "not UTF-8",
                is_wide ? "" : "An edit that adds only ASCII keeps the other bytes. ");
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
