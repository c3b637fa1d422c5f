/* A conversation's MCP servers as its user meets them: their notices and questions, /mcp, and their prompts
 * as commands. A delegate has none of its own, and calls its parent's tools. */
#pragma once
#include "agent/parts.h"

/* Completes `options` with the conversation's own. */
struct servers *servers_new(const struct conversation *c, struct mcp_options options);
void servers_free(struct servers *servers);
struct mcp *servers_mcp(const struct servers *servers);

/* These three accept NULL, for a delegate. */

/* Whether a request may go out. If not, the runner is woken when it may. */
bool servers_are_ready(struct servers *servers);
/* Adds the hidden message that a "/mcp:SERVER:PROMPT" stands for, and makes the turn wait until it is here.
 */
bool servers_expand_prompt(struct servers *servers, const struct slash_line *line, json_t *tail,
                           struct error *err);
void servers_end_turn(struct servers *servers);

bool servers_is_prompt(const char *command_name);
/* /mcp. It may make the turn wait, and is then run again. */
bool servers_command(struct command_args *args, struct error *err);
