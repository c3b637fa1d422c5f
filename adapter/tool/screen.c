/* The part of ECMA-48 that progress bars use. A terminal library would wrap lines at the width of its grid.
 */
#include "tool/screen.h"

#include <string.h>

#include "base/utf8.h"

enum { REACH = 8 * 1024, LONGEST_MOVE = 500, ESCAPE = 0x1b };

static size_t line_start(const struct screen *s)
{
    size_t at = s->cursor;
    while (at && s->text.data[at - 1] != '\n')
        at--;
    return at;
}

static size_t line_end(const struct screen *s)
{
    const char *text = buf_text(&s->text), *feed = memchr(text + s->cursor, '\n', s->text.length - s->cursor);
    return feed ? (size_t)(feed - text) : s->text.length;
}

/* The position `count` characters after `at`, or the end of its line. */
static size_t skip_characters(const struct screen *s, size_t at, size_t *count)
{
    for (; *count && at < s->text.length && s->text.data[at] != '\n'; --*count) {
        size_t size = utf8_decode(s->text.data + at, s->text.length - at, NULL);
        at += size ? size : 1;
    }
    return at;
}

static size_t count_characters(const char *text, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

/* Replaces what lies from `from` to `to`, and leaves the cursor after the new text. */
static void splice(struct screen *s, size_t from, size_t to, const char *text, size_t length)
{
    AUTO_BUF struct buf rest = {0};
    buf_add(&rest, buf_text(&s->text) + to, s->text.length - to);
    buf_truncate(&s->text, from);
    buf_add(&s->text, text, length);
    s->cursor = s->text.length;
    buf_add(&s->text, buf_text(&rest), rest.length);
}

static void move_right(struct screen *s, size_t count)
{
    s->cursor = skip_characters(s, s->cursor, &count);
    AUTO_FREE char *padding = xasprintf("%*s", (int)count, "");
    splice(s, s->cursor, s->cursor, padding, count);
}

static void move_left(struct screen *s, size_t count)
{
    for (; count && s->cursor && s->text.data[s->cursor - 1] != '\n'; count--)
        s->cursor = utf8_head(s->text.data, s->text.length, s->cursor - 1);
}

static void move_up(struct screen *s, size_t count)
{
    for (s->cursor = line_start(s); count && s->cursor; count--) {
        s->cursor--;
        s->cursor = line_start(s);
    }
}

static void move_down(struct screen *s, size_t count)
{
    for (; count; count--) {
        s->cursor = line_end(s);
        if (s->cursor++ == s->text.length)
            buf_putc(&s->text, '\n');
    }
}

static void run_control_sequence(struct screen *s, char final)
{
    size_t count = s->number ? s->number : 1;
    if (final == 'A' || final == 'F') {
        move_up(s, count);
    } else if (final == 'B' || final == 'E') {
        move_down(s, count);
    } else if (final == 'C') {
        move_right(s, count);
    } else if (final == 'D') {
        move_left(s, count);
    } else if (final == 'G') {
        s->cursor = line_start(s);
        move_right(s, count - 1);
    } else if (final == 'K') {
        splice(s, s->number ? line_start(s) : s->cursor, s->number == 1 ? s->cursor : line_end(s), "", 0);
    } else if (final == 'J' && !s->number) { /* clearing the whole screen would only lose output */
        buf_truncate(&s->text, s->cursor);
    }
}

static void take_escaped(struct screen *s, char byte)
{
    if (byte == '\n') { /* so that a stray ESC costs one line at most */
        s->state = SCREEN_TEXT;
        move_down(s, 1);
    } else if (byte == ESCAPE) {
        s->state = SCREEN_ESCAPE;
    } else if (s->state == SCREEN_ESCAPE && (byte < ' ' || byte > '/')) {
        s->state = byte == '[' ? SCREEN_CONTROL_SEQUENCE : byte == ']' ? SCREEN_CONTROL_STRING : SCREEN_TEXT;
        s->number = 0;
    } else if (s->state == SCREEN_CONTROL_STRING && byte == '\a') {
        s->state = SCREEN_TEXT;
    } else if (s->state == SCREEN_CONTROL_SEQUENCE && byte >= '0' && byte <= '9') {
        s->number = s->number * 10 + (size_t)(byte - '0');
        s->number = s->number < LONGEST_MOVE ? s->number : LONGEST_MOVE;
    } else if (s->state == SCREEN_CONTROL_SEQUENCE && byte >= '@') {
        s->state = SCREEN_TEXT;
        run_control_sequence(s, byte);
    }
}

/* Returns how many bytes it took. */
static size_t take_text(struct screen *s, const char *at)
{
    bool is_at_end = s->cursor == s->text.length;
    size_t length = *at ? strcspn(at, is_at_end ? "\r\b\a\x1b" : "\r\b\a\x1b\n") : 1;
    if (length && is_at_end) {
        buf_add(&s->text, at, length);
        s->cursor = s->text.length;
    } else if (length) {
        size_t count = count_characters(at, length);
        splice(s, s->cursor, skip_characters(s, s->cursor, &count), at, length);
    } else if (*at == '\r') {
        s->cursor = line_start(s);
    } else if (*at == '\n') {
        move_down(s, 1);
    } else if (*at == '\b') {
        move_left(s, 1);
    } else if (*at == ESCAPE) {
        s->state = SCREEN_ESCAPE;
    }
    return length ? length : 1;
}

static void settle(struct screen *s, size_t length, struct buf *settled)
{
    buf_add(settled, buf_text(&s->text), length);
    buf_drop_front(&s->text, length);
    s->cursor -= length < s->cursor ? length : s->cursor;
}

void screen_write(struct screen *s, const struct buf *input, struct buf *settled)
{
    for (const char *at = buf_text(input), *end = at + input->length; at < end;) {
        if (*at & 0x80 && s->state != SCREEN_CONTROL_STRING)
            s->state = SCREEN_TEXT; /* no part of a sequence, and a character must stay whole */
        if (s->state == SCREEN_TEXT)
            at += take_text(s, at);
        else
            take_escaped(s, *at++);
        if (s->text.length > 2 * REACH)
            settle(s, utf8_tail(s->text.data, s->text.length, REACH), settled);
    }
}

void screen_flush(struct screen *s, struct buf *settled)
{
    settle(s, s->text.length, settled);
}

void screen_free(struct screen *s)
{
    buf_free(&s->text);
}
