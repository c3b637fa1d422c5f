/* Finds what a sandboxed command must not read or change. It walks the workspace, so it runs in a child. */
#pragma once
#include "workspace/sandbox/mounts.h"
#include "workspace/sandbox/sandbox.h"

/* `repositories` are the roots of those whose tracked files count as no secret. */
void guarded_find(const struct sandbox_command *command, const struct workspace *workspace,
                  const struct config *config, const struct string_list *repositories, struct mounts *mounts);
