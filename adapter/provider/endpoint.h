/* One provider as the settings describe it: where it is, and with which key. */
#pragma once
#include "provider/key_command.h"
#include "provider/preset.h"

struct endpoint {
    char *name;
    const struct preset *kind; /* what it behaves like */
    const struct api *api;     /* NULL for `script` */
    enum api_dialect dialect;
    char *base_url; /* without a final slash, and perhaps with a query; NULL if there is none */
    char *key;
    bool key_is_token;               /* it goes in a Bearer header, whatever the API's own is */
    struct key_command *key_command; /* borrowed; gives the key in place of `key`, or is NULL */
    const char *key_variable;        /* borrowed from the preset or from `settings`; may be NULL */
    json_t *settings;                /* its entry in the configuration, or NULL */
    bool is_at_gateway; /* a variable such as OPENAI_BASE_URL took it away from its public address */
    bool is_named; /* the user chose it or set it up, and it does not merely have a key in the environment */
};

/* The places that a key can come from. Each may be NULL. */
struct endpoint_keys {
    const char *chosen;          /* STET_API_KEY, if it is meant for this provider */
    struct key_command *command; /* for the `apiKeyCommand` of its settings */
    const json_t *environment;   /* {variable: key} */
    const json_t *stored;        /* from keys_read */
};

/* `base_url` overrides its own, and may be NULL. */
struct endpoint endpoint_new(const char *name, const json_t *settings, const char *base_url,
                             const struct endpoint_keys *keys);
struct endpoint endpoint_copy(const struct endpoint *endpoint);
void endpoint_free(struct endpoint *endpoint);

/* Whether a request could succeed. Else ERR_AUTH_REQUIRED, which says what is missing. */
bool endpoint_is_usable(const struct endpoint *endpoint, const struct config *config, struct error *err);

/* The base URL with `path` before its query. `path` may bring a query too. The caller frees the result. */
char *endpoint_url(const struct endpoint *endpoint, const char *path);
/* The same for a path that starts at the server's root, not at /v1. */
char *endpoint_root_url(const struct endpoint *endpoint, const char *path);

/* The header lines of every request, ending in NULL. NULL if its key command has given no key. */
char **endpoint_headers(const struct endpoint *endpoint, struct error *err);
void endpoint_free_headers(char ***headers); /* for CLEANUP; accepts a NULL list */
