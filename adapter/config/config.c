#include "config/config.h"

#include <errno.h>
#include <math.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/log.h"
#include "config/jsonc.h"

extern const char config_schema_text[];

enum {
    DEFAULT_TURN_REQUESTS = 200,
    DEFAULT_RETRIES = 4,
    DEFAULT_STALL_SECONDS = 300,
    LARGEST_COUNT = 1000000000
};

static const char *const mode_names[MODE_COUNT] = {"ask", "edit", "plan", "auto", "sandbox"};

const char *mode_name(enum mode mode)
{
    return mode_names[mode];
}

bool mode_parse(const char *name, enum mode *mode)
{
    for (enum mode candidate = 0; name && candidate < MODE_COUNT; candidate++) {
        if (strcasecmp(name, mode_names[candidate]) == 0) {
            *mode = candidate;
            return true;
        }
    }
    return false;
}

/* One setting, from the strongest source that has it. */
struct setting {
    enum setting_source { UNSET, FROM_FILE, FROM_ENVIRONMENT, FROM_FLAG } source;
    const char *name; /* as that source spells it */
    const char *text; /* NULL when unset, or a number in the file */
};

static struct setting pick(const char *given, const char *flag, const char *variable, const json_t *file,
                           const char *key)
{
    const char *inherited = getenv(variable);
    if (given && *given)
        return (struct setting){FROM_FLAG, flag, given};
    if (inherited && *inherited)
        return (struct setting){FROM_ENVIRONMENT, variable, inherited};
    return (struct setting){json_get(file, key) ? FROM_FILE : UNSET, key, json_get_string(file, key)};
}

static const char *home_dir(void)
{
    const char *home = getenv("HOME");
    if (str_starts(home, "/"))
        return home;
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : "/";
}

/* A relative XDG path is ignored, as its specification asks: it would point into the workspace. */
static char *xdg_path(const char *variable, const char *in_home, const char *name)
{
    const char *base = getenv(variable);
    if (str_starts(base, "/"))
        return xasprintf("%s/%s", base, name);
    return xasprintf("%s/%s/%s", home_dir(), in_home, name);
}

/* Editors start stet with no shell to expand "~". A relative path in the file starts at the file's folder. */
static char *path_of(const struct config *config, struct setting path)
{
    if (str_starts(path.text, "~/"))
        return xasprintf("%s%s", home_dir(), path.text + 1);
    if (path.source == FROM_FILE && !str_starts(path.text, "/"))
        return xasprintf("%s/%s", config->dir, path.text);
    return xstrdup(path.text);
}

/* Leaves `*number` as it is when nothing sets it. */
static bool read_number(struct setting setting, const json_t *file, double least, double most, double *number,
                        struct error *err)
{
    if (setting.source == FROM_FILE)
        *number = json_number_value(json_get(file, setting.name));
    if (setting.source <= FROM_FILE)
        return true;
    char *rest;
    *number = strtod(setting.text, &rest);
    if (rest != setting.text && !rest[strspn(rest, " \t\r\n")] && *number >= least && *number <= most)
        return true;
    return fail(err, ERR_INVALID, "%s must be a number from %.0f to %.0f, not '%s'.", setting.name, least,
                most, setting.text);
}

static bool read_count(struct setting setting, const json_t *file, double least, double most, int64_t *count,
                       struct error *err)
{
    double number = (double)*count;
    if (!read_number(setting, file, least, most, &number, err))
        return false;
    *count = (int64_t)number;
    return number == floor(number) ||
           fail(err, ERR_INVALID, "%s must be a whole number, not '%s'.", setting.name, setting.text);
}

static bool read_limits(struct config *config, const json_t *file, struct error *err)
{
    struct setting window =
        pick(config->flags.context_window, "--context-window", "STET_CONTEXT_WINDOW", file, "contextWindow");
    struct setting requests = pick(NULL, NULL, "STET_MAX_TURN_REQUESTS", file, "maxTurnRequests");
    struct setting retries = pick(NULL, NULL, "STET_MAX_RETRIES", file, "maxRetries");
    struct setting stall = pick(NULL, NULL, "STET_STALL_SECONDS", file, "stallSeconds");
    config->window_is_from_file = window.source == FROM_FILE;
    config->max_turn_requests = DEFAULT_TURN_REQUESTS;
    config->max_retries = DEFAULT_RETRIES;
    config->stall_seconds = DEFAULT_STALL_SECONDS;
    return read_count(window, file, 1, LARGEST_COUNT, &config->context_window, err) &&
           read_count(requests, file, 1, LARGEST_COUNT, &config->max_turn_requests, err) &&
           read_count(retries, file, 0, 100, &config->max_retries, err) &&
           read_number(stall, file, 0, 86400, &config->stall_seconds, err);
}

/* The file's address and model describe the file's provider. They must not draw another one's key. */
static void drop_settings_of_another_provider(json_t *file, const char *chosen)
{
    AUTO_FREE char *own = str_trim(json_get_string(file, "provider"));
    if (!own && json_get(file, "baseUrl"))
        own = xstrdup("openai-compatible");
    if (!own || !chosen || strcasecmp(own, chosen) == 0)
        return;
    json_object_del(file, "baseUrl");
    json_object_del(file, "model");
    json_object_del(file, "contextWindow");
}

static bool read_provider(struct config *config, json_t *file, struct error *err)
{
    const struct config_flags *flags = &config->flags;
    struct setting provider = pick(flags->provider, "--provider", "STET_PROVIDER", file, "provider");
    struct setting script = pick(flags->script, "--script", "STET_SCRIPT", file, "script");
    config->script = path_of(config, script);
    config->provider = str_trim(script.source > provider.source ? "script" : provider.text);

    drop_settings_of_another_provider(file, config->provider);

    struct setting url = pick(flags->base_url, "--base-url", "STET_BASE_URL", file, "baseUrl");
    config->base_url = str_trim(url.text);
    struct setting model = pick(flags->model, "--model", "STET_MODEL", file, "model");
    config->model = str_trim(model.text);
    config->model_outranks_provider =
        model.source > provider.source && model.source > url.source && model.source > script.source;
    if (config->base_url && !config_is_url(config->base_url))
        return fail(err, ERR_INVALID, "%s must start with http:// or https://.", url.name);
    return true;
}

static bool read_effort(struct config *config, const json_t *file, struct error *err)
{
    static const char *const efforts[] = {"default", "none", "minimal", "low",
                                          "medium",  "high", "xhigh",   "max"};
    struct setting effort = pick(config->flags.effort, "--effort", "STET_EFFORT", file, "effort");
    for (size_t i = 0; effort.text && i < COUNT_OF(efforts); i++)
        if (strcasecmp(effort.text, efforts[i]) == 0)
            config->effort = xstrdup(efforts[i]);
    return !effort.text || config->effort ||
           fail(err, ERR_INVALID,
                "%s must be default, none, minimal, low, medium, high, xhigh or max, not '%s'.", effort.name,
                effort.text);
}

static bool read_mode_and_log(struct config *config, const json_t *file, struct error *err)
{
    struct setting mode = pick(config->flags.mode, "--mode", "STET_MODE", file, "mode");
    if (mode.text && !mode_parse(mode.text, &config->mode))
        return fail(err, ERR_INVALID, "%s must be ask, edit, plan, auto or sandbox, not '%s'.", mode.name,
                    mode.text);
    struct setting log = pick(config->flags.log, "--log", "STET_LOG", file, "log");
    if (log.text && !log_set_level(log.text))
        return fail(err, ERR_INVALID, "%s must be off, error, warn, info or debug, not '%s'.", log.name,
                    log.text);
    return true;
}

static json_t *section(const json_t *file, const char *key)
{
    return json_get(file, key) ? json_ref(json_get(file, key)) : json_object();
}

static bool read_settings(struct config *config, struct error *err)
{
    bool absent = access(config->file, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
    json_auto_t *file = absent ? json_object() : jsonc_read(config->file, config_schema_text, err);
    if (!file)
        return false;
    config->auto_import = json_get_bool(file, "autoImport");
    config->snapshots = !json_is_false(json_get(file, "snapshots"));
    config->backup = !json_is_false(json_get(file, "backup"));
    config->providers = section(file, "providers");
    config->permissions = section(file, "permissions");
    const json_t *sandbox = json_get(file, "sandbox");
    config->sandbox = json_is_object(sandbox)  ? json_ref(sandbox)
                      : json_is_false(sandbox) ? NULL
                                               : json_object();
    config->mcp_servers = section(file, "mcpServers");
    config->db = path_of(config, pick(config->flags.db, "--db", "STET_DB", file, "db"));
    if (!config->db)
        config->db = xdg_path("XDG_DATA_HOME", ".local/share", "stet/stet.db");
    return read_provider(config, file, err) && read_limits(config, file, err) &&
           read_effort(config, file, err) && read_mode_and_log(config, file, err);
}

bool config_is_url(const char *text)
{
    return strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0;
}

struct config *config_load(const struct config_flags *flags, struct error *err)
{
    struct config *config = xzalloc(sizeof *config);
    config->flags = *flags;
    config->dir = xdg_path("XDG_CONFIG_HOME", ".config", "stet");
    config->cache_dir = xdg_path("XDG_CACHE_HOME", ".cache", "stet");
    config->file = xasprintf("%s/config.json", config->dir);
    if (read_settings(config, err))
        return config;
    config_free(config);
    return NULL;
}

static void append_rules(json_t *permissions, const json_t *more)
{
    const char *list;
    json_t *rules;
    json_object_foreach((json_t *)more, list, rules) {
        if (!json_get(permissions, list))
            json_put(permissions, list, json_array());
        json_array_extend(json_get(permissions, list), rules);
    }
}

bool config_add_rules(struct config *config, const char *list, const struct string_list *rules,
                      struct error *err)
{
    for (size_t i = 0; i < rules->count; i++) {
        json_auto_t *given = json_pack("{s:{s:[o]}}", "permissions", list, json_text(rules->items[i]));
        AUTO_FREE char *text = json_encode(given), *name = xasprintf("--%s '%s'", list, rules->items[i]);
        json_auto_t *checked = jsonc_parse(name, text, strlen(text), config_schema_text, err);
        if (!checked)
            return false;
        config->added_rules = config->added_rules ? config->added_rules : json_object();
        append_rules(config->added_rules, json_get(checked, "permissions"));
        append_rules(config->permissions, json_get(checked, "permissions"));
    }
    return true;
}

bool config_reload(struct config *config, struct error *err)
{
    struct config *fresh = config_load(&config->flags, err);
    if (!fresh)
        return false;
    fresh->added_rules = json_ref(config->added_rules);
    append_rules(fresh->permissions, fresh->added_rules);
    struct config old = *config;
    *config = *fresh;
    *fresh = old;
    config_free(fresh);
    return true;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    char *const texts[] = {config->dir,   config->file,   config->db,     config->provider, config->base_url,
                           config->model, config->effort, config->script, config->cache_dir};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    json_decref(config->providers);
    json_decref(config->permissions);
    json_decref(config->added_rules);
    json_decref(config->sandbox);
    json_decref(config->mcp_servers);
    free(config);
}
