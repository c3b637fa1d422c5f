#include "tool/output.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "tool/spill.h"

enum { HALF = OUTPUT_LIMIT / 2 };

static void spill(struct tool_output *output, const char *text, size_t length)
{
    size_t fits = utf8_head(text, length, SPILL_LIMIT - output->spilled);
    bool is_written = output->spill_fd >= 0 && file_write_all(output->spill_fd, text, fits);
    output->spilled += is_written ? fits : 0;
    if (!is_written || fits < length)
        fd_close(&output->spill_fd);
}

static void keep(struct tool_output *output, const char *text, size_t length)
{
    output->total += length;
    if (output->total > OUTPUT_LIMIT && output->spill_folder && !output->spill_path) {
        output->spill_fd = spill_create(output->spill_folder, &output->spill_path);
        spill(output, buf_text(&output->head), output->head.length);
        spill(output, buf_text(&output->tail), output->tail.length);
    }
    if (output->spill_path)
        spill(output, text, length);

    size_t to_head = output->tail.length ? 0 : utf8_head(text, length, HALF - output->head.length);
    buf_add(&output->head, text, to_head);
    buf_add(&output->tail, text + to_head, length - to_head);
    size_t room = OUTPUT_LIMIT - output->head.length;
    buf_drop_front(&output->tail, utf8_tail(buf_text(&output->tail), output->tail.length, room));
}

/* Redacts `held`, and returns how much of it is sure to end in no part of a key or of a character. */
static size_t redact(struct buf *held, bool is_last)
{
    secret_redact(held);
    const char *text = buf_text(held);
    return is_last ? held->length
                   : utf8_complete(text, held->length - secret_partial_tail(text, held->length));
}

/* A key that colours had split is whole on the screen, so that is redacted too. */
static void keep_shown(struct tool_output *output, bool is_last)
{
    size_t length = redact(&output->held_shown, is_last);
    keep(output, buf_text(&output->held_shown), length);
    buf_drop_front(&output->held_shown, length);
}

static void release(struct tool_output *output, bool is_last)
{
    size_t length = redact(&output->held, is_last);
    buf_truncate(&output->fresh, 0);
    buf_add(&output->fresh, buf_text(&output->held), length);
    buf_drop_front(&output->held, length);
    if (output->is_terminal) {
        screen_write(&output->screen, &output->fresh, &output->held_shown);
        keep_shown(output, false);
    } else {
        keep(output, buf_text(&output->fresh), length);
    }
}

void output_add(struct tool_output *output, const char *bytes, size_t length)
{
    buf_add(&output->held, bytes, length);
    release(output, false);
}

static void append_gap(const struct tool_output *output, uint64_t missing, struct buf *out)
{
    buf_printf(out, "\n[%" PRIu64 " bytes left out here.", missing);
    if (!output->spilled) {
        buf_puts(out, "]\n");
        return;
    }
    const size_t line = 1 + str_count_newlines(output->head.data, output->head.length);
    if (output->spilled == output->total)
        buf_puts(out, " To see it all,");
    else
        buf_printf(out, " To see it all up to byte %" PRIu64 ",", output->spilled);
    buf_printf(out, " use grep, or read from line %zu, on %s ]\n", line, output->spill_path);
}

static void start_anew(struct tool_output *output)
{
    if (output->spill_path)
        fd_close(&output->spill_fd);
    str_assign(&output->spill_path, NULL);
    buf_clear(&output->head);
    buf_clear(&output->tail);
    output->total = output->spilled = 0;
}

static void take(struct tool_output *output, bool is_last, struct buf *out)
{
    screen_flush(&output->screen, &output->held_shown);
    keep_shown(output, is_last);
    uint64_t missing = output->total - output->head.length - output->tail.length;
    buf_add(out, buf_text(&output->head), output->head.length);
    if (missing)
        append_gap(output, missing, out);
    buf_add(out, buf_text(&output->tail), output->tail.length);
    start_anew(output);
}

void output_take(struct tool_output *output, struct buf *out)
{
    take(output, false, out);
}

void output_finish(struct tool_output *output, struct buf *out)
{
    release(output, true);
    take(output, true, out);
}

void output_free(struct tool_output *output)
{
    start_anew(output);
    screen_free(&output->screen);
    struct buf *buffers[] = {&output->fresh, &output->held, &output->held_shown, &output->head,
                             &output->tail};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buf_free(buffers[i]);
}

void output_clip(struct tool_output settings, const char *text, size_t length, struct buf *out)
{
    for (size_t at = 0; at < length; at += OUTPUT_LIMIT)
        output_add(&settings, text + at, length - at < OUTPUT_LIMIT ? length - at : OUTPUT_LIMIT);
    output_finish(&settings, out);
    output_free(&settings);
}
