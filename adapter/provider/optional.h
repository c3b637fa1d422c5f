/* The fields and forms that a request can do without. Servers differ in which they take, so one that an error
 * names is left out and the request is sent again. */
#pragma once
#include "base/json.h"

/* In the order in which they are given up. A set of them has the bit 1 << field for each. */
enum optional_field {
    OPTIONAL_REASONING_SUMMARY,
    OPTIONAL_THINKING_DISPLAY,
    OPTIONAL_STREAM_OPTIONS,
    OPTIONAL_CACHE_KEY,
    OPTIONAL_INCLUDE,
    OPTIONAL_STORE,
    OPTIONAL_AUTOMATIC_CACHE,
    OPTIONAL_CACHE_MARK, /* on the system prompt, so the encoders leave it out themselves */
    OPTIONAL_EFFORT,     /* its value, which the user chose; others may still be taken */
    OPTIONAL_THINKING,
    OPTIONAL_REASONING,
    /* What some chat templates lack. chat/request.c has a plainer form of each. */
    OPTIONAL_SYSTEM_ROLE,
    OPTIONAL_LONG_CALL_IDS,
    OPTIONAL_TOOL_ROLE,
    OPTIONAL_COUNT
};

const char *optional_name(enum optional_field field);
/* The set that the text of an error speaks of. */
unsigned optional_named_in(const char *error);
/* Removes a set from the top-level members of a request. */
void optional_remove(json_t *settings, unsigned fields);
