/* The backend in which stet's own agent does the work. */
#pragma once
#include "acp/server.h"
#include "agent/agent.h"

/* The `backend_state` of own_backend. The caller fills the first two members and zeroes the rest. */
struct own_agent {
    struct agent *agent;
    const char *program; /* how stet was started, for editors that run `stet setup` themselves */
    struct delay discovery;
};

extern const struct backend own_backend;
