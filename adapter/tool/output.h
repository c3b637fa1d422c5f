/* Keeps the start and the end of any amount of output, with keys redacted, and the whole of it in a file. */
#pragma once
#include "tool/screen.h"

/* About the most text, in bytes, that one result gives the model. */
enum { OUTPUT_LIMIT = 32 * 1024 };

/* Zeroed, it is empty. Set the first two before use. */
struct tool_output {
    const char *spill_folder; /* borrowed; NULL keeps no file */
    bool is_terminal;         /* keeps only what a terminal would show */
    struct buf fresh; /* what the last call let through, as it came: whole characters, and no part of a key */

    /* The rest is private. */
    struct screen screen;
    struct buf held, held_shown, head, tail;
    uint64_t total, spilled;
    char *spill_path;
    int spill_fd; /* valid with `spill_path`; -1 once it takes no more */
};

void output_add(struct tool_output *output, const char *bytes, size_t length);
/* Appends what was kept since the last take. A gap is marked with its size and where to find it. */
void output_take(struct tool_output *output, struct buf *out);
/* The same, at the end of the input. */
void output_finish(struct tool_output *output, struct buf *out);
void output_free(struct tool_output *output);
/* All of the above for text that is already whole. `settings` is a new output. */
void output_clip(struct tool_output settings, const char *text, size_t length, struct buf *out);
