/* The table of built-in tools, in the order in which the model is offered them. X(name) stands for
 * `const struct tool builtin_name`, which name.c in this folder defines. */
#pragma once

#define BUILTIN_TOOLS(X)                                                                                     \
    X(read)                                                                                                  \
    X(write)                                                                                                 \
    X(edit)                                                                                                  \
    X(grep)                                                                                                  \
    X(glob)                                                                                                  \
    X(shell)                                                                                                 \
    X(job)                                                                                                   \
    X(fetch)                                                                                                 \
    X(plan)                                                                                                  \
    X(propose_plan)                                                                                          \
    X(search_history)                                                                                        \
    X(read_history)                                                                                          \
    X(ask)                                                                                                   \
    X(react)                                                                                                 \
    X(delegate)

#define BUILTIN_DECLARE(name) extern const struct tool builtin_##name;
BUILTIN_TOOLS(BUILTIN_DECLARE)

/* Runs any tool of an MCP server. */
extern const struct tool builtin_mcp;
