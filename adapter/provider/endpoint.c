#include "provider/endpoint.h"

#include <string.h>

/* Forgives a final slash, and the path of the API itself. NULL for NULL. */
static char *tidy_url(const char *url, const struct api *api)
{
    char *tidy = config_trim(url);
    size_t length = tidy ? strlen(tidy) : 0, path_length = api ? strlen(api->path) : 0;
    while (length && tidy[length - 1] == '/')
        tidy[--length] = '\0';
    if (api && length > path_length && str_equal(tidy + length - path_length, api->path))
        tidy[length - path_length] = '\0';
    return tidy;
}

/* A hosted service is known by its address, whatever name the user gave it. */
static enum api_dialect dialect_of(const struct preset *kind, const char *base_url)
{
    for (const struct preset *preset = preset_table; kind->dialect == DIALECT_PLAIN && preset->name; preset++)
        if (!preset->is_local && str_equal(base_url, preset->base_url))
            return preset->dialect;
    return kind->dialect;
}

static const char *first_of(const char *preferred, const char *otherwise)
{
    return preferred ? preferred : otherwise;
}

/* The key and headers beside a base URL are for that URL, so another one must not get them. */
static void drop_credentials_for_another_url(struct endpoint *endpoint)
{
    AUTO_FREE char *own = tidy_url(json_get_string(endpoint->settings, "baseUrl"), endpoint->kind->api);
    if (!own || str_equal(own, endpoint->base_url))
        return;
    json_object_del(endpoint->settings, "apiKey");
    json_object_del(endpoint->settings, "apiKeyEnv");
    json_object_del(endpoint->settings, "headers");
}

static char *find_key(const struct endpoint *endpoint, const struct endpoint_keys *keys)
{
    const char *key = keys->chosen;
    const json_t *stored = json_get(keys->stored, endpoint->name);
    if (!key && endpoint->key_variable)
        key = json_get_string(keys->environment, endpoint->key_variable);
    if (!key && json_member_is(stored, "baseUrl", endpoint->base_url))
        key = json_get_string(stored, "key");
    return config_trim(first_of(key, json_get_string(endpoint->settings, "apiKey")));
}

struct endpoint endpoint_new(const char *name, const json_t *settings, const char *base_url,
                             const struct endpoint_keys *keys)
{
    const struct preset *namesake = preset_find(name), *kind = preset_find(json_get_string(settings, "type"));
    if (!kind)
        kind = namesake ? namesake : preset_find("openai-compatible");
    const char *usual_url = first_of(namesake ? namesake->base_url : NULL, kind->base_url);

    struct endpoint endpoint = {
        .name = xstrdup(name),
        .kind = kind,
        .base_url = tidy_url(first_of(base_url, first_of(json_get_string(settings, "baseUrl"), usual_url)),
                             kind->api),
        .settings = json_shallow_copy(settings),
        .is_named = settings || json_get(keys->stored, name),
    };
    drop_credentials_for_another_url(&endpoint);
    endpoint.dialect = dialect_of(kind, endpoint.base_url);
    endpoint.key_variable =
        first_of(json_get_string(endpoint.settings, "apiKeyEnv"), namesake ? namesake->key_variable : NULL);
    endpoint.key = find_key(&endpoint, keys);
    return endpoint;
}

void endpoint_free(struct endpoint *endpoint)
{
    free(endpoint->name);
    free(endpoint->base_url);
    free(endpoint->key);
    json_decref(endpoint->settings);
}

bool endpoint_is_usable(const struct endpoint *endpoint, const struct config *config, struct error *err)
{
    const struct preset *kind = endpoint->kind;
    if (!kind->api)
        return config->script ||
               fail(err, ERR_AUTH_REQUIRED, "The script provider needs a file of replies: set STET_SCRIPT.");
    if (!endpoint->base_url)
        return fail(err, ERR_AUTH_REQUIRED,
                    "The provider %s needs a base URL: run `stet setup` or set STET_BASE_URL.",
                    endpoint->name);
    bool is_hosted = kind->key_variable && str_equal(endpoint->base_url, kind->base_url);
    if (!endpoint->key && (is_hosted || json_get(endpoint->settings, "apiKeyEnv")))
        return fail(err, ERR_AUTH_REQUIRED, "The provider %s needs a key: run `stet setup` or set %s.",
                    endpoint->name, first_of(endpoint->key_variable, "STET_API_KEY"));
    return true;
}

char **endpoint_headers(const struct endpoint *endpoint)
{
    const struct api *api = endpoint->kind->api;
    json_t *extra = json_get(endpoint->settings, "headers"), *value;
    char **headers = xzalloc((json_object_size(extra) + 4) * sizeof *headers), **next = headers;
    *next++ = xstrdup("Content-Type: application/json");
    if (api->header)
        *next++ = xstrdup(api->header);
    if (endpoint->key)
        *next++ = xasprintf("%s%s", api->key_prefix, endpoint->key);
    const char *name;
    json_object_foreach(extra, name, value)
        *next++ = xasprintf("%s: %s", name, json_string_value(value));
    return headers;
}

void endpoint_free_headers(char ***headers)
{
    for (char **header = *headers; header && *header; header++)
        free(*header);
    free(*headers);
}
