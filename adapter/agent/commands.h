/* The commands of stet's own agent, beside the history commands, and skills as commands. */
#pragma once
#include "agent/parts.h"

/* As in struct engine. */
const struct command *agent_commands_find(void *self, const struct slash_line *line);
/* [{name, description, hint?}] */
json_t *agent_commands_describe(const struct conversation *c);
/* If the prompt calls a skill, appends a hidden message with its text. So the prompt is stored as it was
 * typed, and beside it what the model was really sent. */
bool agent_commands_expand(const struct conversation *c, const struct prompt *prompt, json_t *tail,
                           struct error *err);
