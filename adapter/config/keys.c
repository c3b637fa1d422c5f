#include "config/keys.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/secret.h"
#include "config/jsonc.h"
#include "config/tokens.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): not every system declares it */

enum { SHORTEST_SOUGHT = 12 };

/* unsetenv only drops a pointer. The text stays where the kernel put it, and /proc/PID/environ shows that. */
static void erase(const char *name)
{
    char *value = getenv(name);
    if (value)
        memset(value, 0, strlen(value));
    unsetenv(name);
}

void keys_note_variable(json_t *found, const char *variable)
{
    AUTO_FREE char *key = variable ? str_trim(getenv(variable)) : NULL;
    secret_register(key);
    json_put(found, variable, json_text(key));
}

void keys_erase_from_environment(const json_t *found)
{
    const char *variable;
    json_t *key;
    json_object_foreach((json_t *)found, variable, key)
        erase(variable);

    json_auto_t *names = json_array();
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        /* A short stand-in such as "ollama" may be in any variable. */
        if (equals && strlen(equals) > SHORTEST_SOUGHT && secret_appears_in(equals + 1))
            json_array_append_new(names, json_textn(*entry, (size_t)(equals - *entry)));
    }
    json_each(names, i, name)
        erase(json_string_value(name));
}

static void register_configured(const json_t *provider)
{
    const char *name;
    json_t *value;
    AUTO_FREE char *key = str_trim(json_get_string(provider, "apiKey"));
    secret_register(key);
    json_object_foreach(json_get(provider, "headers"), name, value) {
        const char *text = json_string_value(value), *space = strrchr(text, ' '); /* as in "Bearer KEY" */
        if (strcasestr(name, "key") || strcasestr(name, "auth") || strcasestr(name, "token"))
            secret_register(space ? space + 1 : text);
    }
}

void keys_note_configured(json_t *found, const struct config *config)
{
    keys_note_variable(found, "STET_API_KEY");
    const char *name;
    json_t *provider;
    json_object_foreach(config->providers, name, provider) {
        keys_note_variable(found, json_get_string(provider, "apiKeyEnv"));
        register_configured(provider);
    }
    tokens_note_secrets(config);
}

static char *keys_path(const struct config *config)
{
    return xasprintf("%s/keys.json", config->dir);
}

json_t *keys_read(const struct config *config)
{
    AUTO_FREE char *path = keys_path(config);
    if (access(path, F_OK) != 0)
        return json_object();
    struct error err;
    json_t *keys = jsonc_read(path, "{\"type\":\"object\"}", &err), *entry;
    if (!keys) {
        log_error("Ignoring the stored keys. %s", err.text);
        return json_object();
    }
    const char *provider;
    json_object_foreach(keys, provider, entry)
        secret_register(json_get_string(entry, "key"));
    return keys;
}

bool keys_write_private(const char *path, const json_t *value, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    json_append(&text, value);
    buf_putc(&text, '\n');
    /* A file that exists would keep its mode. */
    if (chmod(path, 0600) != 0 && errno != ENOENT)
        return fail_errno(err, "Cannot make %s private", path);
    return file_make_parents(path, 0700, err) && file_replace(path, text.data, text.length, 0600, err);
}

bool keys_store(const struct config *config, const char *provider, const char *base_url, const char *key,
                struct error *err)
{
    AUTO_FREE char *path = keys_path(config);
    json_auto_t *keys = keys_read(config);
    json_put(keys, provider, json_pack("{s:o, s:o}", "key", json_text(key), "baseUrl", json_text(base_url)));
    return keys_write_private(path, keys, err);
}

bool keys_remove(const struct config *config, struct error *err)
{
    AUTO_FREE char *path = keys_path(config);
    return file_remove(path, err);
}
