#include "tool/file/preview.h"

#include <string.h>

#include "base/diff.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "tool/file/text.h"
#include "workspace/sensitive.h"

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

/* Drops the lines that both have. */
static void keep_changed_lines(struct buf *old, struct buf *new)
{
    AUTO_BUF struct buf hunks = {0};
    diff_append_hunks(&hunks, span_of_buf(old), span_of_buf(new), (struct diff_form){.omits_context = true});
    buf_clear(old);
    buf_clear(new);
    for (const char *line = buf_text(&hunks), *end = line + hunks.length, *next; line < end; line = next) {
        next = (const char *)memchr(line, '\n', (size_t)(end - line)) + 1;
        if (*line == '-' || *line == '+')
            buf_add(*line == '-' ? old : new, line + 1, (size_t)(next - line) - 1);
    }
}

static json_int_t line_at(const char *text, size_t offset)
{
    return 1 + (json_int_t)str_count_newlines(text, offset);
}

json_t *preview_of_change(const char *path, const struct buf *before, const struct buf *after)
{
    AUTO_BUF struct buf old = {0}, new = {0};
    if (before)
        append_shown(&old, before);
    append_shown(&new, after);

    const char *a = buf_text(&old), *b = buf_text(&new);
    size_t shorter = old.length < new.length ? old.length : new.length, head = 0, tail = 0;
    while (head < shorter && a[head] == b[head])
        head++;
    const json_int_t line = line_at(a, head);
    while (head + tail < shorter && a[old.length - tail - 1] == b[new.length - tail - 1])
        tail++;
    if (old.length <= SHOWN_WHOLE)
        head = tail = 0;
    if (head)
        head = utf8_head(a, old.length, head - context_length(a + head - 1, -1, head));
    tail = old.length - utf8_tail(a, old.length, tail - context_length(a + old.length - tail, 1, tail));

    json_int_t first_line = line_at(a, head);
    /* The lines around a change in such a file are likely to be secrets that the model never saw. */
    if (before && sensitive_name_in(path)) {
        keep_changed_lines(&old, &new);
        head = tail = 0;
        first_line = line;
    }
    return json_pack("{s:[{s:s, s:o, s:o*, s:o, s:o*}], s:[{s:o, s:I}]}", "content", "type", "diff", "path",
                     json_text(path), "oldText", before ? side(&old, head, tail) : NULL, "newText",
                     side(&new, head, tail), "_meta",
                     first_line > 1 ? json_pack("{s:{s:I}}", "stet", "line", first_line) : NULL, "locations",
                     "path", json_text(path), "line", line);
}
