/* Keys from the environment, and those that `stet setup` keeps in keys.json beside the configuration. */
#pragma once
#include "config/config.h"

/* If `variable` is set, registers its value as a secret and adds it to `found`, {variable: key}. */
void keys_note_variable(json_t *found, const char *variable); /* accepts NULL for `variable` */
/* The same for STET_API_KEY and each `apiKeyEnv`. Also registers the keys written in the configuration. */
void keys_note_configured(json_t *found, const struct config *config);
/* Removes the variables in `found`, and any other that holds a key, so that no command can read them. */
void keys_erase_from_environment(const json_t *found);

/* {provider: {key, baseUrl}}, each key registered as a secret. A key is good only for its own base URL.
 * A new reference, and empty if the file is missing or damaged. */
json_t *keys_read(const struct config *config);
bool keys_store(const struct config *config, const char *provider, const char *base_url, const char *key,
                struct error *err);
bool keys_remove(const struct config *config, struct error *err);

/* Replaces a file of keys or tokens, which only the user may read. */
bool keys_write_private(const char *path, const json_t *value, struct error *err);
