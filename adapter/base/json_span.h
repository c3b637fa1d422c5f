/* Finding a value in JSON text without building it, for the paths that relay many small messages.
 * It stays inside its input whatever that is, but does not check that it is valid JSON. A span with no
 * `start` stands for no value, and every function accepts that. */
#pragma once
#include "base/span.h"

/* Walks the members of an object or the items of an array. */
struct span_cursor {
    const char *at, *end;
    bool in_object;
};

struct span_cursor span_enter(struct span container);
/* False at the end, or at a value that is cut short. `key` has no quotes, and may be NULL. */
bool span_next(struct span_cursor *cursor, struct span *key, struct span *value);

struct span span_member(struct span object, const char *key);
/* Compares the raw text: a string value includes its quotes. */
bool span_is(struct span span, const char *text);
/* Appends the decoded bytes of a string, as json_parse would give them. False for anything else. */
bool span_append_text(struct buf *out, struct span string);
