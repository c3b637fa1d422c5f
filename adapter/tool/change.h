/* The one way in which a tool changes a file: load it, work out the new text, ask, look again, keep the
 * old state for undo, then write. */
#pragma once
#include "tool/source.h"

/* Works out the whole new file, and a sentence for the model that names no path. */
typedef bool change_fn(const json_t *arguments, const struct source *source, struct buf *after,
                       struct buf *summary, struct error *err);

/* The state of a tool that calls change_start. Private. */
struct change {
    change_fn *work_out;
    struct source source, second_look, saved;
    struct buf after, summary;
    json_t *display;
    struct error failure; /* its kind is 0 while all is well */
};

void change_start(struct tool_run *run, change_fn *work_out);
void change_stop(struct tool_run *run);
