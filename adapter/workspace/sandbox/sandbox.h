/* Where one session's commands run without a question: bubblewrap, with Landlock and seccomp inside it. Its
 * commands share a /tmp and a network that has only loopback. */
#pragma once
#include <ev.h>

#include "base/string_list.h"
#include "config/config.h"
#include "workspace/workspace.h"

struct sandbox;

/* Borrows its arguments, and touches no file. */
struct sandbox *sandbox_new(struct ev_loop *loop, const struct workspace *workspace,
                            const struct config *config);
void sandbox_free(struct sandbox *sandbox); /* also removes its /tmp */

/* The first call starts a trial, since only that shows whether this system can make a sandbox. True once the
 * trial is over. The workspace must have been prepared. */
bool sandbox_prepare(struct sandbox *sandbox);
/* After the trial: why there is no sandbox and how to get one, or NULL if it works. */
const char *sandbox_problem(const struct sandbox *sandbox);

/* All is borrowed. The patterns are absolute globs, for glob_match_braces. */
struct sandbox_command {
    const struct sandbox *sandbox;
    const char *shell, *line, *workdir;
    bool freezes_workspace;
    struct string_list named_secrets, hidden_patterns, frozen_patterns;
};

/* A `function` for child_start, given a sandbox_command. It fails rather than run anything bare. */
int sandbox_main(const void *command);

/* Whether a command's output reads as if the sandbox had stood in its way. */
bool sandbox_may_have_refused(const char *output, bool has_failed);
