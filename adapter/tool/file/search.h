/* What grep and glob share. A child walks the tree: ripgrep, or else walk.c. Its lines are filtered here,
 * so that both obey the same globs, rules and limits. */
#pragma once
#include "tool/run.h"

/* The state of a tool that calls search_start. Private. */
struct file_search {
    const char *regex, *glob;
    char *folder, *shown_folder; /* where the child runs */
    bool is_one_file;
    struct job *job;
    struct buf line, found, diagnostics;
    char *last_file; /* and whether it is wanted, since its matches come together */
    bool last_is_wanted;
};

/* Searches `run->path`. Without `regex` it lists files; without `glob` it takes them all. */
void search_start(struct tool_run *run, const char *regex, const char *glob);
void search_stop(struct tool_run *run);
