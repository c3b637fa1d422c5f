/* The tools of `stet mcp serve`. They only read. */
#pragma once
#include "cli/cli.h"

struct history_tools {
    const struct invocation *args;
    const char *cwd;     /* NULL: every folder */
    const char *session; /* only this one, by the start of its id, or NULL */
};

/* In the shape of MCP's `tools/list`. A new reference. */
json_t *history_tools_list(const struct history_tools *tools);
/* Appends the text of the result. ERR_NO_METHOD for a tool that there is not. */
bool history_tools_call(const struct history_tools *tools, const char *name, const json_t *arguments,
                        struct buf *out, struct error *err);
