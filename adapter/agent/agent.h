/* What the conversations of one process share. */
#pragma once
#include "provider/provider.h"

struct agent {
    struct ev_loop *loop;
    struct config *config;
    struct http *http;
    struct providers *providers;
};

/* Borrows its arguments, and contacts nothing. */
struct agent *agent_new(struct ev_loop *loop, struct config *config);
void agent_free(struct agent *agent); /* after its conversations; accepts NULL */

/* Reads the configuration and the keys again, as after `stet setup`. */
bool agent_reload(struct agent *agent, struct error *err);
/* ERR_AUTH_REQUIRED, with the way to set one, unless there is a model to talk to. */
bool agent_check_model(struct agent *agent, struct error *err);
