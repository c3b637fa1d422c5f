#include <inttypes.h>

#include "tool/background.h"

enum { MOST_SECONDS = 3600 };

static void report(struct tool_run *run)
{
    struct background_wait *wait = run->state;
    int64_t number = json_get_int(run->arguments, "id", 0),
            seconds = json_get_int(run->arguments, "wait_s", 0);
    wait->stops = json_get_bool(run->arguments, "stop");
    wait->background = background_find(run->toolbox, number);
    if (wait->background) {
        background_report(run, wait, (double)(seconds < MOST_SECONDS ? seconds : MOST_SECONDS));
        return;
    }
    AUTO_BUF struct buf text = {0};
    if (number)
        buf_printf(&text, "There is no job %" PRId64 ".\n", number);
    else if (wait->stops || seconds)
        buf_puts(&text, "Say which job, with `id`.\n");
    bool failed = text.length;
    background_append_list(run->toolbox, &text);
    run_finish_text(run, json_text_of(&text), failed, NULL);
}

static void start(struct tool_run *run)
{
    run_authorize(run, NULL, report);
}

static void stop(struct tool_run *run)
{
    struct background_wait *wait = run->state;
    delay_stop(&wait->poll);
}

static void append_title(struct buf *out, const json_t *arguments)
{
    int64_t number = json_get_int(arguments, "id", 0);
    if (number)
        buf_printf(out, "%s job %" PRId64, json_get_bool(arguments, "stop") ? "Stop" : "Read", number);
    else
        buf_puts(out, "List the background jobs");
}

const struct tool builtin_job = {
    .name = "job",
    .description =
        "Get the new output and the state of a background command, or stop it. Without `id`, list them.",
    .parameters = {{"id", PARAMETER_COUNT, .aliases = "job job_id task_id shell_id bash_id session_id"},
                   {"wait_s", PARAMETER_COUNT, false, "Seconds to wait for it to end",
                    .aliases = "wait timeout_s"},
                   {"stop", PARAMETER_FLAG, .aliases = "kill"}},
    .kind = "other",
    .append_title = append_title,
    .effect = EFFECT_NONE, /* it reaches only what was allowed to start */
    .needs = &builtin_shell,
    .state_size = sizeof(struct background_wait),
    .start = start,
    .stop = stop,
};
