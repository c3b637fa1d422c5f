/* Keeps the start and the end of any amount of output, with keys redacted. Zeroed, it is empty. */
#pragma once
#include "base/buf.h"

/* About the most text, in bytes, that one result gives the model. */
enum { OUTPUT_LIMIT = 32 * 1024 };

struct tool_output {
    struct buf fresh; /* what the last call let through: whole characters, and no part of a key */
    /* The rest is private. */
    struct buf held, head, tail;
    uint64_t total;
};

void output_add(struct tool_output *output, const char *bytes, size_t length);
/* Ends the input, and appends what was kept. A gap is marked with its size and `advice`. */
void output_finish(struct tool_output *output, const char *advice, struct buf *out);
void output_free(struct tool_output *output);
/* All of the above, for text that is already whole. */
void output_clip(const char *text, size_t length, const char *advice, struct buf *out);
