#include "tool/file/search.h"

static void list(struct tool_run *run)
{
    file_search_start(run, NULL,
                      (struct file_search_options){FILE_SEARCH_FILES,
                                                   json_get_string(run->arguments, "pattern"),
                                                   .limit = json_get_int(run->arguments, "limit", 0)});
}

static void start(struct tool_run *run)
{
    run_authorize(run, NULL, list);
}

const struct tool builtin_glob = {
    .name = "glob",
    .description = "List the files whose paths match a pattern. It skips ignored files.",
    .parameters = {{"pattern", PARAMETER_STRING, true,
                    .description = "Such as src/**/*.{c,h}. One without a slash matches names at any depth",
                    .aliases = "glob glob_pattern"},
                   {"path", PARAMETER_STRING, false,
                    .description = "The folder to look in; by default the working folder",
                    .aliases = FOLDER_ALIASES},
                   {"limit", PARAMETER_COUNT, .aliases = "head_limit max_results", .is_unlisted = true}},
    .ignored = "case_sensitive=true respect_git_ignore=true include_ignored=false",
    .kind = "search",
    .verb = "Find",
    .subject = "pattern",
    .effect = EFFECT_READ,
    .read_only = true,
    .state_size = sizeof(struct file_search),
    .start = start,
    .stop = file_search_stop,
};
