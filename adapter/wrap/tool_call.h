/* One tool call of a wrapped agent, as its updates add up. No I/O happens here. */
#pragma once
#include <sys/queue.h>

#include "base/json.h"
#include "base/json_span.h"

struct tool_call {
    LIST_ENTRY(tool_call) link;
    char *id;            /* stet's, in the store and in the editor */
    json_t *display;     /* what can be stored of it */
    struct buf output;   /* of its terminals, since the last save */
    bool shows_question; /* its content is that of a request for permission, and no output */
    enum { CALL_OPEN, CALL_COMPLETED, CALL_FAILED } status;
    struct recorder_entry *announcement,
        *result; /* the recorder's: NULL before it begins, and once it is saved */
};

struct tool_call *tool_call_new(char *id); /* takes `id` */
void tool_call_free(struct tool_call *call);

/* Takes up what can be stored of a ToolCallUpdate, and says whether that changed anything. */
bool tool_call_merge(struct tool_call *call, const json_t *update, bool is_question);
/* The item for a message's `toolCalls`. */
json_t *tool_call_stored(const struct tool_call *call);
/* The tool message that answers it, with or without the terminals' output. */
json_t *tool_call_result(const struct tool_call *call, bool with_output);

/* The items of a display's list, such as `entries`, that can be stored. NULL if `items` is no list. */
json_t *tool_call_storable_items(const char *key, const json_t *items);
/* False for a value that nests so deep that a message around it might not be read back. */
bool tool_call_is_shallow(const json_t *value);
