#include "tool/file/preview.h"

#include "base/secret.h"
#include "base/utf8.h"
#include "tool/file/text.h"

enum { SHOWN_WHOLE = 4096, CONTEXT_LINES = 3, CONTEXT_BYTES = 1024, LONGEST_SIDE = 256 * 1024 };

/* How many bytes of context lie within the `available` ones that start at `from` and go by `step`. */
static size_t context_length(const char *from, ptrdiff_t step, size_t available)
{
    size_t length = 0;
    for (int lines = 0; length < available && length < CONTEXT_BYTES; length++)
        if (from[(ptrdiff_t)length * step] == '\n' && ++lines > CONTEXT_LINES)
            return length + (step > 0);
    return length;
}

static json_t *side(const struct buf *text, size_t skip_start, size_t skip_end)
{
    const char *start = buf_text(text) + skip_start;
    size_t length = text->length - skip_start - skip_end, kept = utf8_head(start, length, LONGEST_SIDE);
    AUTO_BUF struct buf shown = {0};
    buf_add(&shown, start, kept);
    if (kept < length)
        buf_printf(&shown, "\n[%zu more bytes are not shown.]\n", length - kept);
    return json_text_of(&shown);
}

static void append_shown(struct buf *out, const struct buf *text)
{
    text_append_plain(out, text);
    secret_redact(out); /* before any cut, which could split a key */
}

json_t *preview_of_change(const char *path, const struct buf *before, const struct buf *after)
{
    AUTO_BUF struct buf old = {0}, new = {0};
    if (before)
        append_shown(&old, before);
    append_shown(&new, after);

    const char *a = buf_text(&old), *b = buf_text(&new);
    size_t shorter = old.length < new.length ? old.length : new.length, head = 0, tail = 0;
    json_int_t line = 1;
    for (; head < shorter && a[head] == b[head]; head++)
        line += a[head] == '\n';
    while (head + tail < shorter && a[old.length - tail - 1] == b[new.length - tail - 1])
        tail++;
    if (old.length <= SHOWN_WHOLE)
        head = tail = 0;
    if (head)
        head = utf8_head(a, old.length, head - context_length(a + head - 1, -1, head));
    tail = old.length - utf8_tail(a, old.length, tail - context_length(a + old.length - tail, 1, tail));

    return json_pack("{s:[{s:s, s:o, s:o*, s:o}], s:[{s:o, s:I}]}", "content", "type", "diff", "path",
                     json_text(path), "oldText", before ? side(&old, head, tail) : NULL, "newText",
                     side(&new, head, tail), "locations", "path", json_text(path), "line", line);
}
