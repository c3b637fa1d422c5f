/* The end of plan mode. The decision is an ordinary request for permission, so that every editor can show it.
 */
#include "message/message.h"
#include "tool/run.h"

struct proposal {
    enum mode mode;
};

static void on_mode_set(struct tool_run *run, const json_t *answer, const struct error *err)
{
    const struct proposal *proposal = run->state;
    if (answer)
        run_finish_text(run,
                        json_textf("The user approved the plan, and the mode is now \"%s\". Carry it out.",
                                   mode_name(proposal->mode)),
                        false, NULL);
    else
        run_fail(run, "The user approved the plan, but the mode could not be changed. %s", err->text);
}

static void set_mode(struct tool_run *run)
{
    const struct proposal *proposal = run->state;
    run->host->set_mode(run->ctx, proposal->mode, on_mode_set);
}

static void on_decision(struct tool_run *run, const json_t *answer, const struct error *err)
{
    struct proposal *proposal = run->state;
    const char *words = json_get_string(answer, "words");
    if (json_is_string(answer) && mode_parse(json_string_value(answer), &proposal->mode))
        run_authorize(run, NULL, set_mode);
    else if (!answer)
        run_fail(run, "Nobody decided, so plan mode goes on. %s End your turn with the plan as your answer.",
                 err->text);
    else if (words)
        run_fail(run, "The user did not approve the plan, so plan mode goes on. They said: %s", words);
    else
        run_fail(
            run,
            "The user did not approve the plan, so plan mode goes on. Ask what should change, and wait.");
}

static void start(struct tool_run *run)
{
    /* The mode's name is the option's id. The strictest comes first. */
    static const char *const choices[][3] = {
        {"ask", "allow_once", "Yes, and ask before each change"},
        {"edit", "allow_always", "Yes, and edit files without asking"},
        {"sandbox", "allow_always", "Yes, and also run commands in the sandbox"},
        {"auto", "allow_always", "Yes, and run anything without asking"},
        {"reject_once", "reject_once", "No, keep planning"},
    };
    struct tool_policy policy = run_policy(run);
    struct error why;
    if (policy.is_delegate || policy.mode != MODE_PLAN) {
        run_fail(run, policy.is_delegate ? "A delegate cannot ask for that. Put the plan in your report."
                                         : "This is not plan mode, so no approval is needed. Go on.");
        return;
    }
    if (run_judge(run, &run->action, &why) == VERDICT_DENY) {
        run_fail(run, "%s", why.text);
        return;
    }
    json_t *offered = json_array();
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        json_array_append_new(offered, json_pack("{s:s, s:s, s:s}", "id", choices[i][0], "kind",
                                                 choices[i][1], "name", choices[i][2]));
    json_t *display = json_pack("{s:[{s:s, s:o}]}", "content", "type", "content", "content",
                                content_text_block(json_ref(json_get(run->arguments, "plan"))));
    run_offer(run, display, offered, on_decision);
}

const struct tool builtin_propose_plan = {
    .name = "propose_plan",
    .description = "In plan mode only: ask the user to approve your plan and let you carry it out.",
    .parameters = {{"plan", PARAMETER_STRING, true, "In Markdown", .aliases = "text content"}},
    .ignored = "allowed_prompts=[]", /* Claude Code's */
    .kind = "switch_mode",
    .verb = "Carry out this plan?",
    .effect = EFFECT_NONE,
    .is_not_for_delegates = true,
    .state_size = sizeof(struct proposal),
    .start = start,
};
