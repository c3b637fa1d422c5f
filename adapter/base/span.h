/* Borrowed bytes, which may hold NUL and need not end in one. */
#pragma once
#include <jansson.h>
#include <string.h>

#include "base/buf.h"

struct span {
    const char *start; /* NULL for none, as against empty */
    size_t length;
};

static inline struct span span_of_text(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline struct span span_of_buf(const struct buf *bytes)
{
    return (struct span){buf_text(bytes), bytes->length};
}

/* Empty for anything but a string. */
static inline struct span span_of_json(const json_t *string)
{
    return (struct span){json_is_string(string) ? json_string_value(string) : "", json_string_length(string)};
}
