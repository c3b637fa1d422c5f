/* One call of a tool, from waiting for its server to its result. */
#pragma once
#include "mcp/mcp.h"
#include "mcp/server.h"

struct call_options {
    struct ev_loop *loop;
    struct server *server; /* NULL when no server has such a name */
    const char *name;
    const json_t *arguments;
    double silence_seconds; /* the longest wait for a result or for progress */
    const struct mcp_call_events *events;
    void *ctx;
};

/* Copies the name and the arguments. mcp_call_abort ends it early. */
struct mcp_call *call_start(const struct call_options *options);
