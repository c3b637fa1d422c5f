/* The instructions that the user and the project keep for agents: AGENTS.md, or else Claude Code's CLAUDE.md
 * with the files that it imports. */
#pragma once
#include "agent/parts.h"

/* For the system prompt: the user's own, then the project's from its root down to the working folder. */
void instructions_append(struct buf *out, const struct conversation *c);
/* Appends a hidden message for each folder below the working one where the latest calls have worked, if it
 * has instructions that the model does not have. */
bool instructions_gather_nested(const struct conversation *c, json_t *tail, struct error *err);
