#include "tool/run.h"

static void delegate(struct tool_run *run)
{
    run->host->delegate(run->ctx, json_get_string(run->arguments, "task"),
                        json_get_bool(run->arguments, "background"), run_finish_with_answer);
}

static void start(struct tool_run *run)
{
    if (run_policy(run).is_delegate)
        run_fail(run, "A delegate cannot delegate. Do the task yourself.");
    else
        run_authorize(run, NULL, delegate);
}

const struct tool builtin_delegate = {
    .name = "delegate",
    .description =
        "Hand a task to another agent with the same tools and permissions, and get its final answer. "
        "It sees nothing of this conversation. Good for a search whose details you do not need.",
    .parameters = {{"task", PARAMETER_STRING, true,
                    .description = "All that it must know, and what to report", .aliases = "prompt message"},
                   {"background", PARAMETER_FLAG, false,
                    .description = "Go on meanwhile; the answer comes as a later message",
                    .aliases = "run_in_background"}},
    .ignored = "subagent_type=general-purpose subagent_type=general agent_type=default fork_context=false",
    .kind = "think",
    .verb = "Delegate",
    .subject = "task",
    .effect = EFFECT_NONE, /* each call that the delegate makes is judged by itself */
    .is_not_for_delegates = true,
    .start = start,
};
