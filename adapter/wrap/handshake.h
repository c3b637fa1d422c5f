/* `initialize`: the agent's own answer, with what stet adds. */
#pragma once
#include "acp/server.h"

method_fn wrap_handshake_initialize;
