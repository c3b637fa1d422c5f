/* A reader of server-sent events. Zeroed, it is ready. */
#pragma once
#include "base/buf.h"
#include "base/error.h"

/* Borrowed until the next sse_ call. */
struct sse_event {
    const char *name; /* "" when unnamed */
    const char *data; /* ends in NUL */
    size_t length;
};

struct sse {
    struct buf last_id; /* for Last-Event-ID */
    int64_t retry_ms;   /* 0 until the server names one */
    /* The rest is private. */
    struct buf input, name, data;
    size_t consumed, scanned; /* offsets in `input`: lines already read, and bytes with no line end */
    bool began, after_cr, given;
};

/* Fails with ERR_TOO_LARGE when one event passes 128 MiB. */
bool sse_feed(struct sse *sse, const char *bytes, size_t length, struct error *err);
/* Takes the next whole event that has data. */
bool sse_next(struct sse *sse, struct sse_event *event);
/* At the end of the stream, lets sse_next give a last event that lacks its blank line. */
void sse_finish(struct sse *sse);
void sse_free(struct sse *sse);
