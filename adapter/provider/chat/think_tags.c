#include "provider/chat/think_tags.h"

#include <string.h>

static const char OPEN[] = "<think>", CLOSE[] = "</think>";
enum { LONGEST_LEAD = 16 };

struct buf *think_tags_inbox(struct reply *reply)
{
    return reply->tags == TAGS_PAST ? &reply->text : &reply->held;
}

static void move(struct buf *held, size_t length, struct buf *to)
{
    buf_add(to, held->data, length);
    buf_drop_front(held, length);
}

static void look_for_opening(struct reply *reply, bool at_end)
{
    size_t lead = strspn(reply->held.data, " \n"), rest = reply->held.length - lead;
    if (str_starts(reply->held.data + lead, OPEN)) {
        buf_drop_front(&reply->held, lead + strlen(OPEN));
        reply->tags = TAGS_OPEN;
    } else if (at_end || lead > LONGEST_LEAD || rest >= strlen(OPEN) ||
               memcmp(reply->held.data + lead, OPEN, rest) != 0) {
        reply->tags = TAGS_PAST;
    }
}

static void look_for_closing(struct reply *reply, bool at_end)
{
    struct buf *held = &reply->held;
    const char *close = memmem(held->data, held->length, CLOSE, strlen(CLOSE));
    if (close) {
        move(held, (size_t)(close - held->data), &reply->reasoning);
        buf_drop_front(held, strlen(CLOSE));
        reply->tags = TAGS_CLOSED;
        return;
    }
    size_t kept = at_end ? 0 : strlen(CLOSE) - 1;
    while (kept && (kept > held->length || memcmp(held->data + held->length - kept, CLOSE, kept) != 0))
        kept--;
    move(held, held->length - kept, &reply->reasoning);
}

void think_tags_sort(struct reply *reply, bool at_end)
{
    struct buf *held = &reply->held;
    if (held->length && reply->tags == TAGS_POSSIBLE)
        look_for_opening(reply, at_end);
    if (held->length && reply->tags == TAGS_OPEN)
        look_for_closing(reply, at_end);
    if (held->length && reply->tags == TAGS_CLOSED) {
        buf_drop_front(held, strspn(held->data, "\n"));
        if (held->length)
            reply->tags = TAGS_PAST;
    }
    if (held->length && reply->tags == TAGS_PAST)
        move(held, held->length, &reply->text);
}
