#include "tool/run.h"

static void search(struct tool_run *run)
{
    run->host->search_history(run->ctx, json_get_string(run->arguments, "query"),
                              json_get_bool(run->arguments, "everywhere"), run_finish_with_answer);
}

static void start(struct tool_run *run)
{
    json_auto_t *display = NULL;
    if (json_get_bool(run->arguments, "everywhere")) {
        run->action.effect = EFFECT_LOOK;
        display = json_pack("{s:o}", "title",
                            json_textf("Search the history of every workspace for %s",
                                       json_get_string(run->arguments, "query")));
    }
    run_authorize(run, display, search);
}

const struct tool builtin_search_history = {
    .name = "search_history",
    .description =
        "Search the conversations of this workspace, including parts of this one that you no longer see.",
    .parameters = {{"query", PARAMETER_STRING, true, .description = "Likely words; quote a required phrase"},
                   {"everywhere", PARAMETER_FLAG, false, .description = "Search other workspaces too"}},
    .kind = "search",
    .verb = "Search the history for",
    .subject = "query",
    .effect = EFFECT_NONE,
    .read_only = true,
    .start = start,
};
