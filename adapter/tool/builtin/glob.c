#include "tool/file/search.h"

static void list(struct tool_run *run)
{
    search_start(run, NULL, json_get_string(run->arguments, "pattern"));
}

static void start(struct tool_run *run)
{
    run_authorize(run, NULL, list);
}

const struct tool builtin_glob = {
    .name = "glob",
    .description = "List the files whose paths match a pattern. It skips ignored files.",
    .parameters = {{"pattern", PARAMETER_STRING, true,
                    .description = "Such as src/**/*.{c,h}. One without a slash matches names at any depth"},
                   {"path", PARAMETER_STRING, false,
                    .description = "The folder to look in; by default the working folder"}},
    .kind = "search",
    .verb = "Find",
    .subject = "pattern",
    .effect = EFFECT_READ,
    .read_only = true,
    .state_size = sizeof(struct file_search),
    .start = start,
    .stop = search_stop,
};
