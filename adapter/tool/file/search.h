/* What grep and glob share. A child walks the tree: ripgrep, or else workspace/walk.c. Its lines are filtered
 * here, so that both obey the same globs, rules and limits. */
#pragma once
#include "tool/run.h"

#define FOLDER_ALIASES "dir dir_path directory folder target_directory"

enum file_search_report { FILE_SEARCH_FILES, FILE_SEARCH_LINES, FILE_SEARCH_COUNTS };

struct file_search_options {
    enum file_search_report report;
    const char *glob;  /* borrowed; NULL takes every file */
    int before, after; /* lines of context */
    int64_t limit;     /* of matches, or of files where no lines are reported; 0 is none */
};

/* The state of a tool that calls file_search_start. Private. */
struct file_search {
    struct file_search_options options;
    bool reads_files, is_one_file;
    char *folder, *shown_folder; /* where the child runs */
    struct job *job;
    struct buf line, found, diagnostics;
    int64_t results, files_outside_glob;
    size_t results_length; /* of `found`, less context that belongs to a match still to come */
    /* The file of the latest line. Its lines come together. */
    struct {
        char *relative, *name; /* `name` is NULL if it is not wanted */
        int64_t matches, last_line, last_match;
    } file;
};

/* Searches `run->path`. Without `regex` it lists files. */
void file_search_start(struct tool_run *run, const char *regex, struct file_search_options options);
void file_search_stop(struct tool_run *run);
