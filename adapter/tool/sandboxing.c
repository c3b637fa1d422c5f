#include "tool/sandboxing.h"

static void explain_absence(struct tool_run *run, enum mode mode)
{
    struct toolbox *toolbox = run->toolbox;
    if (toolbox->has_explained_sandbox)
        return;
    toolbox->has_explained_sandbox = true;
    const char *outcome = mode == MODE_PLAN ? "plan mode runs no commands" : "commands need permission";
    AUTO_FREE char *notice =
        xasprintf("There is no sandbox, so %s. %s", outcome, sandbox_problem(toolbox->sandbox));
    buf_printf(&run->note, "[There is no sandbox on this system, so %s.]", outcome);
    run->host->notify(run->ctx, notice);
}

bool sandboxing_decide(struct tool_run *run)
{
    struct toolbox *toolbox = run->toolbox;
    const enum mode mode = run_policy(run).mode;
    if (mode != MODE_SANDBOX && mode != MODE_PLAN) {
        if (toolbox->config->sandbox && !toolbox->has_asked_about_command)
            buf_puts(&run->remark, "In `sandbox` mode, commands run without a question, kept to the "
                                   "workspace and off the network.");
        return true;
    }
    if (json_get_bool(run->arguments, "unsandboxed")) {
        buf_puts(&run->remark, "This would run outside the sandbox, with all your rights.");
        return true;
    }
    if (!sandbox_prepare(toolbox->sandbox))
        return false;
    run->action.is_sandboxed = !sandbox_problem(toolbox->sandbox);
    if (!run->action.is_sandboxed)
        explain_absence(run, mode);
    return true;
}

struct sandbox_command sandboxing_command(const struct tool_run *run, const char *shell, const char *workdir)
{
    const struct toolbox *toolbox = run->toolbox;
    const struct permission_context context = {&toolbox->workspace, toolbox->config->permissions,
                                               .policy = run_policy(run)};
    struct sandbox_command command = {toolbox->sandbox, shell, run->action.text, workdir,
                                      .freezes_workspace = context.policy.mode == MODE_PLAN};
    permission_guard(&context, &run->action, &command);
    return command;
}

void sandboxing_release(struct sandbox_command *command)
{
    string_list_free(&command->named_secrets);
    string_list_free(&command->hidden_patterns);
    string_list_free(&command->frozen_patterns);
}

void sandboxing_explain_output(struct tool_run *run, const char *output, bool has_failed)
{
    if (!output || !sandbox_may_have_refused(output, has_failed))
        return;
    buf_puts(&run->note, "[The sandbox may be the cause: it has no network, hides secrets, and ");
    buf_puts(&run->note,
             run_policy(run).mode == MODE_PLAN
                 ? "in plan mode writes only in /tmp.]"
                 : "writes only in /tmp and the workspace, but not in .git. If the command needs "
                   "more, check what it has already done, say why, and run it with `unsandboxed`.]");
}
