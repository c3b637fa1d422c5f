/* Server-sent events are the same however the bytes are cut into reads. */
#include "base/sse.h"

#include <string.h>

#include "fuzz.h"

static void note_events(struct sse *sse, struct buf *seen)
{
    for (struct sse_event event; sse_next(sse, &event);) {
        require(event.length && !event.data[event.length] && !memchr(event.data, '\r', event.length));
        require(!strpbrk(event.name, "\r\n"));
        buf_printf(seen, "%s\n%zu\n", event.name, event.length);
        buf_add(seen, event.data, event.length);
    }
}

static struct buf read_stream(struct span input, bool in_pieces)
{
    struct buf seen = {0};
    struct error err;
    CLEANUP(sse_free) struct sse sse = {0};
    for (struct span piece; in_pieces && take_piece(&input, &piece); note_events(&sse, &seen))
        require(sse_feed(&sse, piece.start, piece.length, &err));
    require(sse_feed(&sse, input.start, input.length, &err));
    sse_finish(&sse);
    note_events(&sse, &seen);
    require(sse.retry_ms >= 0 && !strpbrk(buf_text(&sse.last_id), "\r\n"));
    buf_printf(&seen, "%s\n%lld", buf_text(&sse.last_id), (long long)sse.retry_ms);
    return seen;
}

static void run(struct span input)
{
    AUTO_BUF struct buf at_once = read_stream(input, false), in_pieces = read_stream(input, true);
    require(same_bytes(&at_once, &in_pieces));
}

FUZZ_TARGET(sse, .run = run, .quick_runs = 2000)
