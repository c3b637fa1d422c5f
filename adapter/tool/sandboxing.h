/* Whether a command runs in the sandbox, and what the user and the model are told of it. */
#pragma once
#include "tool/run.h"

/* Sets `run->action.is_sandboxed`. False while the sandbox is being tried, and then it is to be called again.
 */
bool sandboxing_decide(struct tool_run *run);
/* Borrows its arguments. */
struct sandbox_command sandboxing_command(const struct tool_run *run, const char *shell, const char *workdir);
void sandboxing_release(struct sandbox_command *command);
/* Adds a note to the run's result if the sandbox may be the cause of what `output` says. It may be NULL. */
void sandboxing_explain_output(struct tool_run *run, const char *output, bool has_failed);
