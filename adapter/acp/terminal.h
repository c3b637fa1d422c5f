/* One command in the editor's own terminal (ACP v1). */
#pragma once
#include "acp/view.h"

struct editor_terminal;

/* `details` is {argv, cwd, timeout}. `done` gets {output, truncated, timedOut, exitCode?, signal?} or else a
 * JSON-RPC error, after which the terminal is gone. */
struct editor_terminal *terminal_start(struct view *view, struct call_ref call, const json_t *details,
                                       rpc_answer_fn *done, void *ctx);
/* Ends the command, and `done` does not run. */
void terminal_abort(struct editor_terminal *terminal);
