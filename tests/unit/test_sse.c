#include <criterion/criterion.h>
#include <string.h>

#include "base/sse.h"
#include "provider_support.h"

static void take_events(struct sse *sse, struct buf *seen)
{
    for (struct sse_event event; sse_next(sse, &event);)
        buf_printf(seen, "<%s|%s>", event.name, event.data);
}

/* Feeds `stream` in pieces of random size, for many seeds. */
static void expect_stream_to_give(const char *stream, const char *expected)
{
    for (uint64_t round = 0; round < 200; round++) {
        struct sse sse = {0};
        struct error err;
        AUTO_BUF struct buf seen = {0};
        seeded_start(round);
        for (size_t at = 0, size, length = strlen(stream); at < length; at += size) {
            size = 1 + seeded_below(round % 2 && length - at > 3 ? 3 : length - at);
            cr_assert(sse_feed(&sse, stream + at, size, &err));
            take_events(&sse, &seen);
        }
        sse_finish(&sse);
        take_events(&sse, &seen);
        sse_free(&sse);
        cr_assert_str_eq(buf_text(&seen), expected, "seed %d: %s", (int)round, buf_text(&seen));
    }
}

Test(sse, every_line_ending_reads_the_same_however_the_stream_is_split)
{
    expect_stream_to_give("event: a\ndata: 1\ndata: 2\n\ndata: é\n\n", "<a|1\n2><|é>");
    expect_stream_to_give("event: a\r\ndata: 1\r\ndata: 2\r\n\r\ndata: é\r\n\r\n", "<a|1\n2><|é>");
    expect_stream_to_give("event: a\rdata: 1\rdata: 2\r\rdata: é\r\r", "<a|1\n2><|é>");
}

Test(sse, a_bom_comments_unknown_fields_and_events_without_data_are_skipped)
{
    expect_stream_to_give("\xef\xbb\xbf"
                          "data:a\n\n: alive\n\nevent: lost\n\ndata:\n\nodd\nx: y\ndata:  b\n\n",
                          "<|a><| b>");
}

Test(sse, a_last_event_needs_no_blank_line)
{
    expect_stream_to_give("data: a\n\ndata: b", "<|a><|b>");
}

Test(sse, the_last_id_and_a_valid_retry_are_remembered)
{
    static const char stream[] = "id: 7\nretry: 250\n\nretry: soon\n\n";
    struct sse sse = {0};
    cr_assert(sse_feed(&sse, stream, strlen(stream), &(struct error){0}));
    cr_expect_not(sse_next(&sse, &(struct sse_event){0}));
    cr_expect_str_eq(buf_text(&sse.last_id), "7");
    cr_expect_eq(sse.retry_ms, 250);
    sse_free(&sse);
}

Test(sse, a_line_that_never_ends_is_refused_at_the_limit)
{
    enum { PIECE = 1 << 16 };
    AUTO_FREE char *piece = memset(xmalloc(PIECE), 'x', PIECE);
    struct sse sse = {0};
    struct error err;
    size_t fed = 0;
    for (; sse_feed(&sse, piece, PIECE, &err); fed += PIECE)
        cr_assert_not(sse_next(&sse, &(struct sse_event){0}));
    cr_expect_eq(err.kind, ERR_TOO_LARGE);
    cr_expect_eq(fed, 128 << 20);
    sse_free(&sse);
}
