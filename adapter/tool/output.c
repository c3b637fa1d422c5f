#include "tool/output.h"

#include <inttypes.h>

#include "base/secret.h"
#include "base/utf8.h"

enum { HALF = OUTPUT_LIMIT / 2 };

static void release(struct tool_output *output, size_t length)
{
    const char *text = buf_text(&output->held);
    buf_truncate(&output->fresh, 0);
    buf_add(&output->fresh, text, length);
    output->total += length;

    size_t to_head = output->tail.length ? 0 : utf8_head(text, length, HALF - output->head.length);
    buf_add(&output->head, text, to_head);
    buf_add(&output->tail, text + to_head, length - to_head);
    size_t room = OUTPUT_LIMIT - output->head.length;
    buf_drop_front(&output->tail, utf8_tail(buf_text(&output->tail), output->tail.length, room));
    buf_drop_front(&output->held, length);
}

void output_add(struct tool_output *output, const char *bytes, size_t length)
{
    struct buf *held = &output->held;
    buf_add(held, bytes, length);
    secret_redact(held);
    size_t certain = held->length - secret_partial_tail(buf_text(held), held->length);
    release(output, utf8_complete(buf_text(held), certain));
}

void output_finish(struct tool_output *output, const char *advice, struct buf *out)
{
    release(output, output->held.length);
    uint64_t missing = output->total - output->head.length - output->tail.length;
    buf_add(out, buf_text(&output->head), output->head.length);
    if (missing)
        buf_printf(out, "\n[%" PRIu64 " bytes left out here. %s]\n", missing, advice);
    buf_add(out, buf_text(&output->tail), output->tail.length);
}

void output_free(struct tool_output *output)
{
    buf_free(&output->fresh);
    buf_free(&output->held);
    buf_free(&output->head);
    buf_free(&output->tail);
}

void output_clip(const char *text, size_t length, const char *advice, struct buf *out)
{
    CLEANUP(output_free) struct tool_output output = {0};
    for (size_t at = 0; at < length; at += OUTPUT_LIMIT)
        output_add(&output, text + at, length - at < OUTPUT_LIMIT ? length - at : OUTPUT_LIMIT);
    output_finish(&output, advice, out);
}
