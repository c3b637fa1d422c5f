#include "base/diff.h"

#include <string.h>

enum { CONTEXT = 3, MOST_COMPARISONS = 4 * 1000 * 1000 };

struct diff_lines {
    struct span *at; /* each with its newline, if it has one */
    size_t count;
};

static void lines_free(struct diff_lines *lines)
{
    free(lines->at);
}

static struct diff_lines split(struct span text)
{
    struct buf found = {0};
    for (size_t at = 0; at < text.length;) {
        const char *newline = memchr(text.start + at, '\n', text.length - at);
        struct span line = {text.start + at,
                            newline ? (size_t)(newline - text.start) + 1 - at : text.length - at};
        buf_add(&found, &line, sizeof line);
        at += line.length;
    }
    size_t count = found.length / sizeof(struct span);
    return (struct diff_lines){(struct span *)buf_take(&found), count};
}

static bool same(struct span a, struct span b)
{
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static void repeat(struct buf *script, char mark, size_t count)
{
    while (count--)
        buf_putc(script, mark);
}

/* Appends the marks for `rows` old lines and `columns` new ones, by their longest common subsequence. */
static void compare(struct buf *script, const struct span *old, size_t rows, const struct span *new,
                    size_t columns)
{
    size_t i = 0, j = 0, width = columns + 1;
    if (rows && columns && rows <= MOST_COMPARISONS / columns) {
        AUTO_FREE uint16_t *common = xzalloc((rows + 1) * width * sizeof *common);
        for (size_t r = rows; r--;) {
            for (size_t c = columns; c--;) {
                uint16_t *cell = &common[r * width + c];
                *cell = (uint16_t)(same(old[r], new[c])    ? cell[width + 1] + 1
                                   : cell[width] > cell[1] ? cell[width]
                                                           : cell[1]);
            }
        }
        while (i < rows && j < columns) {
            const uint16_t *cell = &common[i * width + j];
            char mark = (char)(same(old[i], new[j]) ? ' ' : cell[width] >= cell[1] ? '-' : '+');
            buf_putc(script, mark);
            i += mark != '+';
            j += mark != '-';
        }
    }
    repeat(script, '-', rows - i);
    repeat(script, '+', columns - j);
}

/* One of ' ', '-' and '+' for each line of the difference. */
static char *edit_script(struct diff_lines old, struct diff_lines new)
{
    size_t shorter = old.count < new.count ? old.count : new.count, head = 0, tail = 0;
    while (head < shorter && same(old.at[head], new.at[head]))
        head++;
    while (head + tail < shorter && same(old.at[old.count - 1 - tail], new.at[new.count - 1 - tail]))
        tail++;
    struct buf script = {0};
    repeat(&script, ' ', head);
    compare(&script, old.at + head, old.count - head - tail, new.at + head, new.count - head - tail);
    repeat(&script, ' ', tail);
    return buf_take(&script);
}

static size_t hunk_length(const char *marks, size_t context)
{
    size_t length = strspn(marks, " ");
    for (;;) {
        length += strspn(marks + length, "+-");
        size_t unchanged = strspn(marks + length, " ");
        if (unchanged > 2 * context || !marks[length + unchanged])
            return length + (unchanged < context ? unchanged : context);
        length += unchanged;
    }
}

void diff_append_hunks(struct buf *out, struct span old_text, struct span new_text, struct diff_form form)
{
    const size_t context = form.omits_context ? 0 : CONTEXT;
    CLEANUP(lines_free) struct diff_lines old = split(old_text), new = split(new_text);
    AUTO_FREE char *script = edit_script(old, new);
    size_t i = 0, j = 0;
    for (const char *marks = script; marks[strspn(marks, " ")];) {
        size_t unchanged = strspn(marks, " "), skipped = unchanged > context ? unchanged - context : 0;
        marks += skipped, i += skipped, j += skipped;
        size_t length = hunk_length(marks, context), old_count = 0, new_count = 0;
        for (size_t k = 0; k < length; k++)
            old_count += marks[k] != '+', new_count += marks[k] != '-';
        buf_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", form.lines_before + i + (old_count > 0), old_count,
                   form.lines_before + j + (new_count > 0), new_count);
        for (; length--; marks++) {
            struct span line = *marks == '+' ? new.at[j] : old.at[i];
            i += *marks != '+', j += *marks != '-';
            buf_putc(out, *marks);
            buf_add(out, line.start, line.length);
            if (line.start[line.length - 1] != '\n')
                buf_puts(out, "\n\\ No newline at end of file\n");
        }
    }
}
