/* Releasing a terminal of the editor's, which also kills a command that still runs in it. */
#pragma once
#include "rpc/rpc.h"

/* For a request whose answer changes nothing. */
rpc_answer_fn release_ignore_answer;

/* Does nothing without a `terminal_id`. */
void release_terminal(struct rpc *editor, const char *session_id, const char *terminal_id);
/* Takes over the answer to `request`, a terminal/create, since only that will tell the terminal's id. */
void release_terminal_once_created(struct rpc *editor, int64_t request, const char *session_id);
