/* The one way in which a tool changes a file: load it, compute the new text, ask, check that it has not
 * changed meanwhile, keep the old state for undo, then write. */
#pragma once
#include "tool/file/source.h"

/* Computes the whole new file, and a sentence for the model that names no path. */
typedef bool change_fn(const json_t *arguments, const struct file_source *source, struct buf *after,
                       struct buf *summary, struct error *err);

/* The state of a tool that calls change_start. Private. */
struct file_change {
    change_fn *compute;
    struct file_source source, recheck, saved;
    struct buf after, summary;
    json_t *display;
    struct error failure; /* its kind is 0 while all is well */
};

void change_start(struct tool_run *run, change_fn *compute);
void change_stop(struct tool_run *run);
