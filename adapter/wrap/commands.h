/* stet's history commands beside the agent's own. Where both have a name, the agent keeps it. */
#pragma once
#include "acp/encoder.h"
#include "turn/command.h"

struct wrap_commands *wrap_commands_new(void);
void wrap_commands_free(struct wrap_commands *commands);
/* Keeps the agent's list from an update, and adds stet's to it. */
void wrap_commands_merge(struct wrap_commands *commands, const struct encoder *e, json_t *update);
json_t *wrap_commands_all(const struct wrap_commands *commands, const struct encoder *e);
/* The command of stet's that `name` means here, or NULL. */
const struct command *wrap_commands_find(const struct wrap_commands *commands, const char *name);
bool wrap_commands_is_agents(const struct wrap_commands *commands, const char *name);
