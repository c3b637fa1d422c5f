/* What stet knows of an agent beyond what it says of itself over ACP. */
#pragma once
#include "base/mem.h"

struct vendor {
    const char *name_part;   /* in the name that the agent gives itself */
    const char *import_name; /* under which `stet import` files its sessions, or NULL */
    int64_t window;          /* in tokens, until the agent has told its own */
    bool forks_only_whole;   /* it offers session/fork, and ignores a fork point */
};

/* Never NULL: an unknown agent gets cautious values. */
const struct vendor *vendor_of(const char *agent_name);
