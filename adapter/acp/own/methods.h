/* Inside the backend. A view's `engine` is its conversation. */
#pragma once
#include "acp/own/own.h"
#include "acp/view.h"
#include "agent/conversation.h"

static inline struct agent *own_agent_of(const struct server *server)
{
    const struct own_agent *own = server->backend_state;
    return own->agent;
}

/* options.c: the pickers. */
/* The part of an answer to new, load, resume and fork that describes the session. */
json_t *options_describe_session(const struct view *view);
void options_show(struct view *view, bool with_mode);
method_fn options_set, options_set_mode, options_set_model;

/* handshake.c */
method_fn handshake_initialize, handshake_authenticate, handshake_logout;
