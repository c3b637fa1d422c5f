/* The one way in which a tool changes a file: load it, compute the new text, ask, check that it has not
 * changed meanwhile, keep the old state for undo, then write. */
#pragma once
#include "tool/file/source.h"

/* Computes the whole new file, and a sentence for the model that names no path. On failure `summary`
 * may quote the file, which the model hears only if it may read it. */
typedef bool change_fn(const json_t *arguments, const struct file_source *source, struct buf *after,
                       struct buf *summary, struct error *err);

/* The state of a tool that calls change_start. Private. */
struct file_change {
    change_fn *compute;
    bool replaces_all, was_all_seen;
    struct file_source source, recheck, saved;
    struct buf after, summary;
    json_t *display;
    struct error failure; /* its kind is 0 while all is well */
};

/* `replaces_all`: the new text does not come from the old, so what the model has not seen would be lost. */
void change_start(struct tool_run *run, change_fn *compute, bool replaces_all);
void change_stop(struct tool_run *run);
