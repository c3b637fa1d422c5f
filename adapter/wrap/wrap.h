/* The backend in which another ACP agent does the work, and stet records it. */
#pragma once
#include "acp/server.h"

/* Its `backend_state` is a struct wrap. */
extern const struct backend wrap_backend;

/* Borrows the agent's command, which is started when the editor initializes. */
struct wrap *wrap_new(struct ev_loop *loop, const char *const *argv);
/* Before server_close: saves what is open, and answers every request. */
void wrap_disconnect(struct wrap *wrap);
/* After it: ends the agent. */
void wrap_free(struct wrap *wrap);
