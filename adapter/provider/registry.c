/* Which providers there are, which one is the default, and what a model's name means. */
#include "provider/registry.h"

#include <string.h>
#include <strings.h>

#include "config/keys.h"

/* Whether `text` is `name`, or a full name that starts with it, in any case. */
static bool names(const char *text, const char *name)
{
    size_t length = strlen(name);
    return text && strncasecmp(text, name, length) == 0 && (!text[length] || text[length] == '/');
}

const struct endpoint *providers_find(const struct providers *providers, const char *name, const char **model)
{
    const char *slash = name ? strchr(name, '/') : NULL;
    for (size_t i = 0; slash && slash[1] && i < providers->count; i++) {
        if (names(name, providers->endpoints[i].name)) {
            *model = slash + 1;
            return &providers->endpoints[i];
        }
    }
    return NULL;
}

static bool is_usable(const struct providers *providers, const struct endpoint *endpoint)
{
    struct error ignored;
    return endpoint_is_usable(endpoint, providers->config, &ignored);
}

/* Usable, and not merely a local server that may or may not be there. */
static bool is_on_offer(const struct providers *providers, const struct endpoint *endpoint)
{
    return (endpoint->is_named || endpoint->key) && is_usable(providers, endpoint);
}

static bool is_chosen(const struct config *config, const char *name)
{
    if (config->provider)
        return strcasecmp(config->provider, name) == 0;
    if (config->base_url)
        return str_equal(name, "openai-compatible");
    return names(config->model, name) && strchr(config->model, '/');
}

static void add_endpoint(struct providers *providers, const char *name, const json_t *settings,
                         const json_t *stored)
{
    for (size_t i = 0; i < providers->count; i++)
        if (names(name, providers->endpoints[i].name))
            return;
    bool chosen = is_chosen(providers->config, name);
    const char *command = json_get_string(settings, "apiKeyCommand");
    const struct endpoint_keys keys = {
        .chosen = chosen ? json_get_string(providers->inherited_keys, "STET_API_KEY") : NULL,
        .command =
            command ? key_commands_find(&providers->key_commands, command, providers->config->dir) : NULL,
        .environment = providers->inherited_keys,
        .stored = stored};
    struct endpoint *endpoint = &providers->endpoints[providers->count++];
    *endpoint = endpoint_new(name, settings, chosen ? providers->config->base_url : NULL, &keys);
    endpoint->is_named |= chosen;
    if (chosen)
        providers->chosen = endpoint;
}

/* With no provider named, the one whose family the model belongs to, or else the first that is set up. */
static struct endpoint *infer_default(const struct providers *providers)
{
    struct endpoint *first = NULL;
    for (struct endpoint *endpoint = providers->endpoints; endpoint < providers->endpoints + providers->count;
         endpoint++) {
        const char *usual = endpoint->kind->default_model, *model = providers->configured_model;
        if (!is_on_offer(providers, endpoint))
            continue;
        if (model && usual && strncmp(model, usual, strcspn(usual, "-")) == 0)
            return endpoint;
        first = first ? first : endpoint;
    }
    return first;
}

static bool lists(const struct providers *providers, const struct endpoint *endpoint, const char *model)
{
    return json_get(json_get(endpoint->settings, "models"), model) ||
           json_get(discovery_models(providers->discovery, endpoint), model);
}

/* The other provider that the chosen model names, as in "local/small", or NULL. Resellers such as OpenRouter
 * and gateways such as LiteLLM put a vendor before their models' names, and there it keeps that meaning. */
static struct endpoint *provider_named_by_model(const struct providers *providers)
{
    const char *model = providers->configured_model, *rest;
    const struct endpoint *usual = providers->chosen, *named = providers_find(providers, model, &rest);
    if (!providers->config->model_outranks_provider || !usual || !named || named == usual ||
        lists(providers, usual, model))
        return NULL;
    const struct preset *namesake = preset_find(named->name);
    bool is_at_home = str_equal(usual->base_url, usual->kind->base_url);
    bool is_provider = !namesake || (namesake->is_local && (named->settings || is_at_home)) ||
                       (is_at_home && usual->kind->has_plain_names);
    return is_provider ? providers->endpoints + (named - providers->endpoints) : NULL;
}

static void choose(struct providers *providers)
{
    const struct config *config = providers->config;
    str_assign(&providers->configured_model, config->model);
    struct endpoint *inferred =
        providers->chosen || config->provider ? provider_named_by_model(providers) : infer_default(providers);
    providers->ignores_window = inferred && providers->chosen && config->window_is_from_file;
    if (inferred) {
        inferred->is_named = true;
        providers->chosen = inferred;
    }
    const char *model = providers->configured_model, *rest = NULL;
    bool is_prefixed = providers->chosen && providers_find(providers, model, &rest) == providers->chosen;
    /* OpenRouter has models of its own, such as "openrouter/auto". */
    if (is_prefixed && (providers->chosen->dialect != DIALECT_OPENROUTER || strchr(rest, '/')))
        model = rest;
    providers->chosen_model = model;
}

static void free_endpoints(struct providers *providers)
{
    while (providers->count)
        endpoint_free(&providers->endpoints[--providers->count]);
    free(providers->endpoints);
    providers->chosen = NULL;
}

/* A key command may ask for a password, so it is not run for a provider that is merely configured. */
static void discover_named(struct providers *providers)
{
    for (size_t i = 0; providers->is_discovering && i < providers->count; i++) {
        const struct endpoint *endpoint = &providers->endpoints[i];
        if (endpoint->is_named && is_usable(providers, endpoint) &&
            (!endpoint->key_command || endpoint == providers->chosen))
            discovery_ask(providers->discovery, endpoint);
    }
}

static void note_keys(json_t *found, const struct config *config)
{
    keys_note_configured(found, config);
    for (const struct preset *preset = preset_table; preset->name; preset++)
        if (!preset->leaves_unused_key)
            keys_note_variable(found, preset->key_variable);
}

void providers_register_keys(const struct config *config)
{
    json_auto_t *found = json_object();
    note_keys(found, config);
    json_decref(keys_read(config));
    for (const struct preset *preset = preset_table; preset->name; preset++) {
        keys_note_variable(found, preset->key_variable);
        keys_note_variable(found, preset->token_variable);
    }
}

void providers_claim_key(struct providers *providers, const struct endpoint *endpoint)
{
    const struct preset *namesake = preset_find(endpoint->name);
    const size_t known = json_object_size(providers->inherited_keys);
    keys_note_variable(providers->inherited_keys, endpoint->key_variable);
    if (endpoint->key_is_token)
        keys_note_variable(providers->inherited_keys, namesake->token_variable);
    if (json_object_size(providers->inherited_keys) > known)
        keys_erase_from_environment(providers->inherited_keys);
}

void providers_reload(struct providers *providers)
{
    const struct config *config = providers->config;
    json_auto_t *stored = keys_read(config);
    note_keys(providers->inherited_keys, config);
    keys_erase_from_environment(providers->inherited_keys);

    size_t room = json_object_size(config->providers);
    for (const struct preset *preset = preset_table; preset->name; preset++)
        room++;
    free_endpoints(providers);
    providers->endpoints = xzalloc(room * sizeof *providers->endpoints);
    const char *name;
    json_t *settings;
    json_object_foreach(config->providers, name, settings)
        add_endpoint(providers, name, settings, stored);
    for (const struct preset *preset = preset_table; preset->name; preset++)
        add_endpoint(providers, preset->name, NULL, stored);
    choose(providers);
    for (size_t i = 0; i < providers->count; i++)
        if (providers->endpoints[i].is_named)
            providers_claim_key(providers, &providers->endpoints[i]);
    discover_named(providers);
}

struct providers *providers_new(struct ev_loop *loop, struct http *http, const struct config *config)
{
    struct providers *providers = xmalloc(sizeof *providers);
    *providers = (struct providers){.loop = loop,
                                    .http = http,
                                    .config = config,
                                    .inherited_keys = json_object(),
                                    .key_commands.loop = loop,
                                    .discovery = discovery_new(loop, http, config),
                                    .script_places = json_object()};
    providers_reload(providers);
    return providers;
}

void providers_free(struct providers *providers)
{
    if (!providers)
        return;
    discovery_free(providers->discovery);
    key_commands_free(&providers->key_commands);
    free_endpoints(providers);
    free(providers->configured_model);
    json_decref(providers->inherited_keys);
    json_decref(providers->script_places);
    free(providers);
}

bool providers_logout(struct providers *providers, struct error *err)
{
    if (!keys_remove(providers->config, err))
        return false;
    providers_reload(providers);
    return true;
}

void providers_discover(struct providers *providers, void (*changed)(void *ctx), void *ctx)
{
    providers->is_discovering = true;
    discovery_listen(providers->discovery, changed, ctx);
    discover_named(providers);
}

static const char *first_key(const json_t *object)
{
    return json_object_iter_key(json_object_iter((json_t *)object));
}

static const char *default_model_of(const struct providers *providers, const struct endpoint *endpoint)
{
    if (endpoint == providers->chosen && providers->chosen_model)
        return providers->chosen_model;
    const char *model = json_get_string(endpoint->settings, "model");
    if (!model)
        model = first_key(json_get(endpoint->settings, "models"));
    return model ? model : endpoint->kind->default_model;
}

static bool has_usable_default(const struct providers *providers, struct error *err)
{
    if (providers->chosen)
        return endpoint_is_usable(providers->chosen, providers->config, err);
    if (!providers->config->provider)
        return fail(err, ERR_AUTH_REQUIRED,
                    "No model is set up: run `stet setup`, or set a key such as ANTHROPIC_API_KEY or "
                    "OPENAI_API_KEY, or set STET_PROVIDER and STET_MODEL.");
    AUTO_BUF struct buf known = {0};
    for (size_t i = 0; i < providers->count; i++)
        buf_printf(&known, "%s%s", i ? ", " : "", providers->endpoints[i].name);
    return fail(err, ERR_AUTH_REQUIRED,
                "There is no provider '%s': run `stet setup`, or set STET_PROVIDER to one of %s.",
                providers->config->provider, buf_text(&known));
}

char *providers_default_model(const struct providers *providers, struct error *err)
{
    if (!has_usable_default(providers, err))
        return NULL;
    const char *model = default_model_of(providers, providers->chosen);
    if (model)
        return xasprintf("%s/%s", providers->chosen->name, model);
    error_set(err, ERR_AUTH_REQUIRED, "The provider %s needs a model: run `stet setup` or set STET_MODEL.",
              providers->chosen->name);
    return NULL;
}

static bool offers(const struct providers *providers, const struct endpoint *endpoint, const char *model)
{
    return endpoint &&
           (str_equal(default_model_of(providers, endpoint), model) || lists(providers, endpoint, model));
}

char *providers_resolve(const struct providers *providers, const char *name, struct error *err)
{
    AUTO_FREE char *typed = str_trim(name);
    if (!typed || typed[strlen(typed) - 1] == '/') {
        error_set(err, ERR_INVALID, "Name a model, as MODEL or PROVIDER/MODEL.");
        return NULL;
    }
    const char *model;
    const struct endpoint *endpoint = providers_find(providers, typed, &model);
    if (endpoint && endpoint_is_usable(endpoint, providers->config, err))
        return xasprintf("%s/%s", endpoint->name, model);
    /* A name such as "openai/gpt-oss-20b" is a model of the default provider only if that lists it. */
    if ((endpoint && !offers(providers, providers->chosen, typed)) || !has_usable_default(providers, err))
        return NULL;
    return xasprintf("%s/%s", providers->chosen->name, typed);
}

static void list_model(json_t *by_id, const struct endpoint *endpoint, const char *model,
                       const json_t *stated)
{
    AUTO_FREE char *id = xasprintf("%s/%s", endpoint->name, model);
    const char *name = json_get_string(stated, "name");
    if (!json_get(by_id, id))
        json_put(by_id, id, json_pack("{s:o, s:o}", "id", json_text(id), "name", json_text(id)));
    if (name)
        json_put(json_get(by_id, id), "name", json_textf("%s (%s)", name, endpoint->name));
}

static void list_models_of(json_t *by_id, const struct providers *providers, const struct endpoint *endpoint)
{
    if (!endpoint || !is_on_offer(providers, endpoint))
        return;
    const char *model = default_model_of(providers, endpoint);
    json_t *stated;
    if (model)
        list_model(by_id, endpoint, model, NULL);
    json_object_foreach(discovery_models(providers->discovery, endpoint), model, stated)
        list_model(by_id, endpoint, model, stated);
    json_object_foreach(json_get(endpoint->settings, "models"), model, stated)
        list_model(by_id, endpoint, model, stated);
}

json_t *providers_models(const struct providers *providers)
{
    json_auto_t *by_id = json_object();
    list_models_of(by_id, providers, providers->chosen);
    for (size_t i = 0; i < providers->count; i++)
        if (&providers->endpoints[i] != providers->chosen)
            list_models_of(by_id, providers, &providers->endpoints[i]);
    json_t *list = json_array(), *entry;
    const char *id;
    json_object_foreach(by_id, id, entry)
        json_array_append(list, entry);
    return list;
}

struct facts providers_facts(const struct providers *providers, const struct endpoint *endpoint,
                             const char *model)
{
    struct facts facts = facts_guess(model, endpoint && endpoint->kind->is_local);
    if (endpoint) {
        discovery_update_facts(providers->discovery, endpoint, model, &facts);
        facts_update(&facts, json_get(json_get(endpoint->settings, "models"), model));
        if (!endpoint->api)
            facts.reasoning = REASONING_NONE;
    }
    if (providers->config->context_window && !providers->ignores_window) {
        facts.context_window = providers->config->context_window;
        facts.window_is_known = true;
    }
    return facts;
}

bool providers_await_facts(struct providers *providers, const char *model, bool needs_window,
                           struct waitlist_entry *entry, delay_fn *ready, void *ctx)
{
    const struct endpoint *endpoint = providers_find(providers, model, &model);
    if (!endpoint || !is_usable(providers, endpoint))
        return false;
    bool lacks_window = needs_window && !providers_facts(providers, endpoint, model).window_is_known;
    return discovery_await(providers->discovery, endpoint, model, lacks_window, entry, ready, ctx);
}

struct model_info providers_model_info(const struct providers *providers, const char *model)
{
    const char *bare = "";
    const struct endpoint *endpoint = providers_find(providers, model, &bare);
    struct facts facts = providers_facts(providers, endpoint, bare);
    return (struct model_info){facts.context_window, facts_efforts(&facts),
                               endpoint && endpoint->is_at_gateway};
}
