#include "provider/endpoint.h"

#include <string.h>

/* The address */

static size_t length_before_query(const char *url)
{
    return strcspn(url, "?");
}

static bool path_ends_in(const char *url, const char *end)
{
    size_t length = length_before_query(url);
    return length > strlen(end) && strncmp(url + length - strlen(end), end, strlen(end)) == 0;
}

/* Replaces the last `cut` bytes of the path. */
static char *replace_path_end(const char *url, size_t cut, const char *added)
{
    size_t length = length_before_query(url);
    const char *query = url + length;
    bool has_both = *query && strchr(added, '?');
    return xasprintf("%.*s%s%s%s", (int)(length - cut), url, added, has_both ? "&" : "", query + has_both);
}

static bool cut_from_path(char *url, const char *end)
{
    if (!path_ends_in(url, end))
        return false;
    char *query = url + length_before_query(url);
    memmove(query - strlen(end), query, strlen(query) + 1);
    return true;
}

/* Forgives a final slash, the path of the API itself, and a bare host where the path is known. */
static char *tidy_url(const char *url, const struct preset *kind)
{
    char *tidy = str_trim(url);
    if (!tidy || !kind->api)
        return tidy;
    while (cut_from_path(tidy, "/"))
        continue;
    if (!cut_from_path(tidy, kind->api->path) && kind->root_path)
        cut_from_path(tidy, chat_api.path);
    const char *host = strstr(tidy, "://");
    if (!kind->root_path || !host || host[3 + strcspn(host + 3, "/?")] == '/')
        return tidy;
    AUTO_FREE char *bare = tidy;
    return replace_path_end(bare, 0, kind->root_path);
}

char *endpoint_url(const struct endpoint *endpoint, const char *path)
{
    return replace_path_end(endpoint->base_url, 0, path);
}

char *endpoint_root_url(const struct endpoint *endpoint, const char *path)
{
    return replace_path_end(endpoint->base_url, path_ends_in(endpoint->base_url, "/v1") ? strlen("/v1") : 0,
                            path);
}

static char *read_variable(const char *name)
{
    return name ? str_trim(getenv(name)) : NULL;
}

/* The address that the provider's own SDK would take from the environment, or NULL. */
static char *url_from_environment(const struct preset *preset)
{
    AUTO_FREE char *given = read_variable(preset->url_variable);
    AUTO_FREE char *url = tidy_url(given, preset);
    if (url) /* Anthropic's SDK adds the version itself */
        return replace_path_end(url, 0,
                                preset->api == &anthropic_api && !path_ends_in(url, "/v1") ? "/v1" : "");
    if (preset->dialect != DIALECT_BEDROCK)
        return NULL;
    AUTO_FREE char *region = read_variable("AWS_REGION");
    if (!region)
        region = read_variable("AWS_DEFAULT_REGION");
    bool is_name = region && !region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")];
    return is_name ? xasprintf("https://bedrock-mantle.%s.api.aws", region) : NULL;
}

/* Azure's deployment URLs and the gateways that people put before Bedrock speak only Chat Completions. */
static const struct api *api_of(const struct preset *kind, const char *base_url)
{
    bool is_elsewhere = kind->root_path && base_url && !path_ends_in(base_url, kind->root_path) &&
                        !path_ends_in(base_url, "/openai");
    return is_elsewhere ? &chat_api : kind->api;
}

/* A hosted service is known by its address, whatever name the user gave it. */
static enum api_dialect dialect_of(const struct preset *kind, const char *base_url)
{
    for (const struct preset *preset = preset_table; kind->dialect == DIALECT_PLAIN && preset->name; preset++)
        if (!preset->is_local && str_equal(base_url, preset->base_url))
            return preset->dialect;
    return kind->dialect;
}

/* The key */

static const char *first_of(const char *preferred, const char *otherwise)
{
    return preferred ? preferred : otherwise;
}

/* The key and headers beside a base URL are for that URL, so another one must not get them. */
static void drop_credentials_for_another_url(struct endpoint *endpoint)
{
    static const char *const credentials[] = {"apiKey", "apiKeyEnv", "apiKeyCommand", "headers"};
    AUTO_FREE char *own = tidy_url(json_get_string(endpoint->settings, "baseUrl"), endpoint->kind);
    for (size_t i = 0; own && !str_equal(own, endpoint->base_url) && i < COUNT_OF(credentials); i++)
        json_object_del(endpoint->settings, credentials[i]);
}

/* A key that stet has not used yet may still be in the environment. */
static char *variable_value(const struct endpoint_keys *keys, const char *variable)
{
    if (!variable || !keys->environment)
        return NULL;
    return str_trim(first_of(json_get_string(keys->environment, variable), getenv(variable)));
}

static char *find_key(const struct endpoint *endpoint, const struct endpoint_keys *keys)
{
    const json_t *stored = json_get(keys->stored, endpoint->name);
    AUTO_FREE char *inherited = variable_value(keys, endpoint->key_variable);
    const char *key = first_of(keys->chosen, inherited);
    if (!key && json_member_is(stored, "baseUrl", endpoint->base_url))
        key = json_get_string(stored, "key");
    return str_trim(first_of(key, json_get_string(endpoint->settings, "apiKey")));
}

/* `token` is from a variable such as ANTHROPIC_AUTH_TOKEN. It belongs to the gateway that the environment
 * names, if any, so there it wins and elsewhere it is not sent. */
static void choose_key(struct endpoint *endpoint, const struct endpoint_keys *keys, const char *token,
                       const char *gateway)
{
    if (!keys->chosen && json_get(endpoint->settings, "apiKeyCommand")) {
        endpoint->key_command = keys->command;
        return;
    }
    endpoint->key = find_key(endpoint, keys);
    endpoint->key_is_token = token && !keys->chosen && !json_get(endpoint->settings, "apiKeyEnv") &&
                             (gateway ? str_equal(gateway, endpoint->base_url) : !endpoint->key);
    if (endpoint->key_is_token)
        str_assign(&endpoint->key, token);
}

struct endpoint endpoint_new(const char *name, const json_t *settings, const char *base_url,
                             const struct endpoint_keys *keys)
{
    const struct preset *namesake = preset_find(name), *kind = preset_find(json_get_string(settings, "type"));
    if (!kind)
        kind = namesake ? namesake : preset_find("openai-compatible");
    const struct preset *home = namesake ? namesake : &(struct preset){0};
    AUTO_FREE char *inherited = url_from_environment(home);
    AUTO_FREE char *gateway = tidy_url(inherited, kind);
    const char *usual_url = first_of(gateway, first_of(home->base_url, kind->base_url));

    struct endpoint endpoint = {
        .name = xstrdup(name),
        .kind = kind,
        .base_url =
            tidy_url(first_of(base_url, first_of(json_get_string(settings, "baseUrl"), usual_url)), kind),
        .settings = json_shallow_copy(settings),
        .is_named = settings || json_get(keys->stored, name),
    };
    drop_credentials_for_another_url(&endpoint);
    endpoint.is_at_gateway =
        home->base_url && str_equal(endpoint.base_url, gateway) && !str_equal(gateway, home->base_url);
    endpoint.api = api_of(kind, endpoint.base_url);
    endpoint.dialect = dialect_of(kind, endpoint.base_url);
    endpoint.key_variable = first_of(json_get_string(endpoint.settings, "apiKeyEnv"), home->key_variable);
    AUTO_FREE char *token = variable_value(keys, home->token_variable);
    choose_key(&endpoint, keys, token, gateway);
    return endpoint;
}

struct endpoint endpoint_copy(const struct endpoint *endpoint)
{
    struct endpoint copy = *endpoint;
    copy.name = xstrdup(endpoint->name);
    copy.base_url = xstrdup(endpoint->base_url);
    copy.key = xstrdup(endpoint->key);
    json_incref(copy.settings);
    return copy;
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
    if (!endpoint->api)
        return config->script ||
               fail(err, ERR_AUTH_REQUIRED, "The script provider needs a file of replies: set STET_SCRIPT.");
    if (!endpoint->base_url)
        return fail(err, ERR_AUTH_REQUIRED, "The provider %s needs a base URL: run `stet setup` or set %s.",
                    endpoint->name,
                    kind->dialect == DIALECT_BEDROCK ? "AWS_REGION"
                                                     : first_of(kind->url_variable, "STET_BASE_URL"));
    bool is_hosted = kind->key_variable && str_equal(endpoint->base_url, kind->base_url);
    if (!endpoint->key && !endpoint->key_command && (is_hosted || json_get(endpoint->settings, "apiKeyEnv")))
        return fail(err, ERR_AUTH_REQUIRED, "The provider %s needs a key: run `stet setup` or set %s.",
                    endpoint->name, first_of(endpoint->key_variable, "STET_API_KEY"));
    return true;
}

char **endpoint_headers(const struct endpoint *endpoint, struct error *err)
{
    const char *key = endpoint->key_command ? key_command_key(endpoint->key_command, err) : endpoint->key;
    if (endpoint->key_command && !key)
        return NULL;
    const char *key_header = endpoint->dialect == DIALECT_AZURE ? "api-key" : endpoint->api->key_header;
    json_t *extra = json_get(endpoint->settings, "headers"), *value;
    char **headers = xzalloc((json_object_size(extra) + 5) * sizeof *headers), **next = headers;
    *next++ = xstrdup("Content-Type: application/json");
    if (endpoint->api->header)
        *next++ = xstrdup(endpoint->api->header);
    /* A command may print a key or a token. Azure takes both as a Bearer, and would refuse a token as a key.
     * Gateways for Anthropic's API look in either header. */
    bool is_bearer = !key_header || endpoint->key_is_token || endpoint->key_command;
    if (key && is_bearer)
        *next++ = xasprintf("Authorization: Bearer %s", key);
    if (key && key_header && (!is_bearer || (endpoint->key_command && endpoint->api == &anthropic_api)))
        *next++ = xasprintf("%s: %s", key_header, key);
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
