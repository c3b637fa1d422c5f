/* Names of files for the model, less those that the rules deny it. */
#pragma once
#include "tool/run.h"

/* Appends a line for each entry of the folder `run->path`, in order. A folder's ends in a slash. */
bool names_append_entries(const struct tool_run *run, struct buf *out, struct error *err);
/* For a `run->path` that does not exist: appends a sentence on those that are like it, if there are any. */
void names_append_similar(const struct tool_run *run, struct buf *out);
