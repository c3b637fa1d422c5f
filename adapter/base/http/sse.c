#include "base/sse.h"

#include <string.h>

#include "base/utf8.h"

enum { EVENT_LIMIT = 128 << 20, LONGEST_RETRY = 9 };

/* Makes every line end one LF, so that the rest of this file looks for one byte. */
static void add_input(struct sse *sse, const char *at, const char *end)
{
    while (at < end) {
        if (sse->after_cr && *at == '\n')
            at++;
        const char *cr = memchr(at, '\r', (size_t)(end - at));
        buf_add(&sse->input, at, (size_t)((cr ? cr : end) - at));
        sse->after_cr = cr != NULL;
        if (!cr)
            return;
        buf_putc(&sse->input, '\n');
        at = cr + 1;
    }
}

bool sse_feed(struct sse *sse, const char *bytes, size_t length, struct error *err)
{
    if (sse->consumed) {
        buf_drop_front(&sse->input, sse->consumed);
        sse->scanned -= sse->consumed;
        sse->consumed = 0;
    }
    if (sse->input.length + (sse->given ? 0 : sse->data.length) + length > EVENT_LIMIT) {
        error_set(err, ERR_TOO_LARGE, "The server sent an event of more than %d MiB.", EVENT_LIMIT >> 20);
        err->number = EVENT_LIMIT;
        return false;
    }
    if (length)
        add_input(sse, bytes, bytes + length);
    return true;
}

static bool next_line(struct sse *sse, const char **line, size_t *length)
{
    const char *input = buf_text(&sse->input);
    const char *end = memchr(input + sse->scanned, '\n', sse->input.length - sse->scanned);
    if (!end) {
        sse->scanned = sse->input.length;
        return false;
    }
    *line = input + sse->consumed;
    if (!sse->began && str_starts(*line, UTF8_BOM))
        *line += strlen(UTF8_BOM);
    sse->began = true;
    *length = (size_t)(end - *line);
    sse->consumed = sse->scanned = (size_t)(end + 1 - input);
    return true;
}

static void replace(struct buf *field, const char *value, size_t length)
{
    buf_truncate(field, 0);
    buf_add(field, value, length);
}

static void read_field(struct sse *sse, const char *line, size_t length)
{
    const char *end = line + length, *colon = memchr(line, ':', length);
    size_t name_length = colon ? (size_t)(colon - line) : length;
    const char *value = colon ? colon + 1 + (colon[1] == ' ') : end;
    size_t size = (size_t)(end - value);

    if (name_length == 4 && memcmp(line, "data", 4) == 0)
        buf_add(&sse->data, value, size + 1); /* with its line end */
    else if (name_length == 5 && memcmp(line, "event", 5) == 0)
        replace(&sse->name, value, size);
    else if (name_length == 2 && memcmp(line, "id", 2) == 0 && !memchr(value, '\0', size))
        replace(&sse->last_id, value, size);
    else if (name_length == 5 && memcmp(line, "retry", 5) == 0 && size && size <= LONGEST_RETRY &&
             strspn(value, "0123456789") == size)
        sse->retry_ms = strtoll(value, NULL, 10);
}

static void begin_event(struct sse *sse)
{
    buf_truncate(&sse->name, 0);
    buf_truncate(&sse->data, 0);
    sse->given = false;
}

bool sse_next(struct sse *sse, struct sse_event *event)
{
    if (sse->given)
        begin_event(sse);
    const char *line;
    size_t length;
    while (next_line(sse, &line, &length)) {
        if (length) {
            read_field(sse, line, length);
        } else if (sse->data.length > 1) {
            buf_truncate(&sse->data, sse->data.length - 1);
            *event = (struct sse_event){buf_text(&sse->name), sse->data.data, sse->data.length};
            sse->given = true;
            return true;
        } else {
            begin_event(sse);
        }
    }
    return false;
}

void sse_finish(struct sse *sse)
{
    buf_puts(&sse->input, "\n\n");
}

void sse_free(struct sse *sse)
{
    buf_free(&sse->last_id);
    buf_free(&sse->input);
    buf_free(&sse->name);
    buf_free(&sse->data);
    *sse = (struct sse){0};
}
