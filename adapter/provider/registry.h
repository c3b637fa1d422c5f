/* The inside of `struct providers`, for this folder and for `stet setup`. */
#pragma once
#include "provider/discovery.h"

struct providers {
    struct ev_loop *loop;
    struct http *http;
    const struct config *config;
    json_t *inherited_keys; /* taken out of the environment */

    struct endpoint *endpoints; /* replaced by a reload, so nothing keeps a pointer into it */
    size_t count;
    const struct endpoint *chosen; /* the provider of new sessions, or NULL */
    const char *chosen_model;      /* the user's choice for it, borrowed from `configured_model`; or NULL */
    char *configured_model;
    bool ignores_window; /* the one in the file describes another provider than `chosen` */

    struct key_commands key_commands;
    struct discovery *discovery;
    bool is_discovering;   /* providers_discover has been called */
    json_t *script_places; /* the script provider's, by session */
};

/* The provider of a full name, with `*model` pointing to the rest. NULL if there is none. */
const struct endpoint *providers_find(const struct providers *providers, const char *name,
                                      const char **model);
/* Before a provider's key is used: makes it a secret, and takes its variable out of the environment. */
void providers_claim_key(struct providers *providers, const struct endpoint *endpoint);
struct facts providers_facts(const struct providers *providers, const struct endpoint *endpoint,
                             const char *model);
