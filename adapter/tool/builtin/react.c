#include "tool/run.h"

static void react(struct tool_run *run)
{
    run->host->react(run->ctx, json_get_string(run->arguments, "emoji"),
                     json_get_string(run->arguments, "message_id"), run_finish_with_answer);
}

static void start(struct tool_run *run)
{
    run_authorize(run, NULL, react);
}

const struct tool builtin_react = {
    .name = "react",
    .description = "React to a message with an emoji. The same emoji again removes it.",
    .parameters = {{"emoji", PARAMETER_STRING, true, .description = "One emoji"},
                   {"message_id", PARAMETER_STRING, false,
                    .description = "By default, the user's latest message"}},
    .kind = "other",
    .verb = "React",
    .subject = "emoji",
    .effect = EFFECT_NONE,
    .start = start,
};
