#include "tool/run.h"

static void read_anywhere(struct tool_run *run)
{
    run->host->read_history(run->ctx, run->arguments, true, run_finish_with_answer);
}

/* The history is read on the terms on which it is searched, so a rule for either tool counts. */
static enum verdict judge_as_search(const struct tool_run *run, struct error *why)
{
    return run_judge(
        run, &(struct tool_action){.tool = builtin_search_history.name, .effect = run->action.effect}, why);
}

static void on_read_here(struct tool_run *run, const json_t *answer, const struct error *err)
{
    if (!json_is_false(answer)) {
        run_finish_with_answer(run, answer, err);
        return;
    }
    struct error ignored;
    run->action.effect = EFFECT_LOOK;
    if (judge_as_search(run, &ignored) == VERDICT_ALLOW)
        run->action.tool = builtin_search_history.name;
    json_auto_t *display = json_pack(
        "{s:o}", "title",
        json_textf("Read session %s, of another workspace", json_get_string(run->arguments, "session_id")));
    run_authorize(run, display, read_anywhere);
}

static void read_here(struct tool_run *run)
{
    run->host->read_history(run->ctx, run->arguments, false, on_read_here);
}

static void start(struct tool_run *run)
{
    struct error why;
    if (judge_as_search(run, &why) == VERDICT_DENY)
        run_fail(run, "%s", why.text);
    else
        run_authorize(run, NULL, read_here);
}

const struct tool builtin_read_history = {
    .name = "read_history",
    .description = "Read around a search_history hit, or without message_id a session's outline.",
    .parameters = {{"session_id", PARAMETER_STRING, true, .aliases = "session"},
                   {"message_id", PARAMETER_STRING, false, .aliases = "message"},
                   {"offset", PARAMETER_COUNT, false, .description = "Bytes into a long message"}},
    .kind = "read",
    .verb = "Read the history of session",
    .subject = "session_id",
    .effect = EFFECT_NONE,
    .needs = &builtin_search_history,
    .read_only = true,
    .start = start,
};
