/* What the subcommands of `stet mcp` share. */
#pragma once
#include "cli/console.h"
#include "mcp/mcp.h"

/* Each line names a function cli_mcp_NAME, in the file NAME.c. */
#define CLI_MCP_SUBCOMMANDS(X)                                                                               \
    X(serve, "", "let another agent search and read the history")                                            \
    X(list, "", "start each configured server, and show its state and tools")                                \
    X(login, "NAME", "sign in to a server")                                                                  \
    X(logout, "NAME", "delete a server's tokens")

#define CLI_MCP_DECLARE(name, arguments, summary) enum exit_code cli_mcp_##name(struct invocation *args);
CLI_MCP_SUBCOMMANDS(CLI_MCP_DECLARE)

/* {name: entry} for the one HTTP server that the only argument names, or gives the URL of. Exits with
 * EXIT_USAGE after naming a mistake. */
json_t *cli_mcp_pick_server(const struct invocation *args);
/* Runs `servers`, in the configuration's shape, until `changed` returns true. It is not called while one is
 * still starting. */
void cli_mcp_run_servers(const struct invocation *args, const json_t *servers,
                         bool (*changed)(void *ctx, struct mcp *mcp), void *ctx);
