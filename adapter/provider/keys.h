/* Keys from the environment, and those that `stet setup` keeps in keys.json beside the configuration. */
#pragma once
#include "config/config.h"

/* Moves every variable that holds a key from the environment into `taken`, {name: value}, and registers those
 * keys and the configuration's as secrets. */
void keys_take_from_environment(json_t *taken, const struct config *config);

/* {provider: {key, baseUrl}}, each key registered as a secret. A key is good only for its own base URL.
 * A new reference, and empty if the file is missing or damaged. */
json_t *keys_read(const struct config *config);
bool keys_store(const struct config *config, const char *provider, const char *base_url, const char *key,
                struct error *err);
bool keys_remove(const struct config *config, struct error *err);
