/* One provider as the settings describe it: where it is, and with which key. */
#pragma once
#include "provider/preset.h"

struct endpoint {
    char *name;
    const struct preset *kind; /* what it behaves like */
    enum api_dialect dialect;
    char *base_url; /* without a final slash; NULL if there is none */
    char *key;
    const char *key_variable; /* borrowed from the preset or from `settings`; may be NULL */
    json_t *settings;         /* its entry in the configuration, or NULL */
    bool is_named; /* the user chose it or set it up, and it does not merely have a key in the environment */
};

/* The places that a key can come from, strongest first. Each may be NULL. */
struct endpoint_keys {
    const char *chosen;        /* STET_API_KEY, if it is meant for this provider */
    const json_t *environment; /* {variable: key} */
    const json_t *stored;      /* from keys_read */
};

/* `base_url` overrides its own, and may be NULL. */
struct endpoint endpoint_new(const char *name, const json_t *settings, const char *base_url,
                             const struct endpoint_keys *keys);
void endpoint_free(struct endpoint *endpoint);

/* Whether a request could succeed. Else ERR_AUTH_REQUIRED, which says what is missing. */
bool endpoint_is_usable(const struct endpoint *endpoint, const struct config *config, struct error *err);

/* The header lines of every request, ending in NULL. */
char **endpoint_headers(const struct endpoint *endpoint);
void endpoint_free_headers(char ***headers); /* for CLEANUP; accepts a NULL list */
