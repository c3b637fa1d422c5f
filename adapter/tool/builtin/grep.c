#include "tool/file/search.h"

static void search(struct tool_run *run)
{
    search_start(run, json_get_string(run->arguments, "pattern"), json_get_string(run->arguments, "glob"));
}

static void start(struct tool_run *run)
{
    run_authorize(run, NULL, search);
}

const struct tool builtin_grep = {
    .name = "grep",
    .description = "Find the lines that match a regular expression, as path:line:text. It skips ignored and "
                   "binary files, and those that may hold secrets.",
    .parameters = {{"pattern", PARAMETER_STRING, true,
                    .description = "A regular expression; start with (?i) to ignore case"},
                   {"path", PARAMETER_STRING, false,
                    .description = "A file or a folder; by default the working folder"},
                   {"glob", PARAMETER_STRING, false,
                    .description = "Only files that match, such as *.{c,h}"}},
    .kind = "search",
    .verb = "Search for",
    .subject = "pattern",
    .effect = EFFECT_READ,
    .read_only = true,
    .state_size = sizeof(struct file_search),
    .start = start,
    .stop = search_stop,
};
