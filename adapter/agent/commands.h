/* Commands in a turn of stet's own agent. */
#pragma once
#include "agent/state.h"

/* A step: runs the turn's prompt if it is a command, and else goes on with it as a prompt. */
bool command_or_prompt(struct conversation *c, struct error *err);
/* For "/steer text", the content without the command. Else NULL. */
json_t *command_steering(const json_t *content);
