/* `stet setup`: asks for a provider, a key and a model, tries them, and only then saves them. */
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/secret.h"
#include "base/utf8.h"
#include "cli/console.h"
#include "cli/input.h"
#include "config/jsonc.h"
#include "config/keys.h"
#include "provider/registry.h"

static const char help[] =
    "Usage: stet setup [--provider NAME] [--base-url URL] [--model MODEL]\n\n"
    "Asks for a provider, a key and a model, tries them, and saves them.\n"
    "A flag answers its question. Piped answers come one a line, in this order: provider,\n"
    "base URL (not for hosted providers), key, model. An empty answer takes the default.\n\n"
    "Examples:\n"
    "  stet setup\n"
    "  stet setup --provider ollama --model qwen3\n";

enum { MOST_SHOWN = 30 };

/* Each answer goes into `config` in memory, so `providers->chosen` is always the provider being set up. */
struct wizard {
    struct config *config;
    struct providers *providers;
    char *usual_url; /* the provider's default base URL */
    char *typed_key;
};

/* `*answer` is NULL for an empty line. */
static bool read_answer(char **answer, struct error *err)
{
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    console_flush();
    bool has_line = getline(&line, &size, stdin) >= 0;
    if (!has_line || !isatty(STDIN_FILENO))
        console_printf("\n");
    if (!has_line)
        return fail(err, ERR_CANCELLED, "The input ended before the last question. Nothing was saved.");
    *answer = str_trim(line + (str_starts(line, UTF8_BOM) ? strlen(UTF8_BOM) : 0));
    return true;
}

/* The caller frees the result. NULL on failure. */
static char *ask(const char *question, const char *flag, const char *otherwise, struct error *err)
{
    char *answer = str_trim(flag);
    while (!answer) {
        console_printf("%s%s%s%s: ", question, otherwise ? " [" : "", otherwise ? otherwise : "",
                       otherwise ? "]" : "");
        if (!read_answer(&answer, err))
            return NULL;
        if (!answer)
            answer = xstrdup(otherwise);
    }
    return answer;
}

static bool ask_without_echo(const char *question, char **answer, struct error *err)
{
    input_hide(true);
    console_printf("%s: ", question);
    bool answered = read_answer(answer, err);
    input_hide(false);
    return answered;
}

/* The choice that `answer` names or numbers, or NULL. */
static const char *find_choice(const json_t *choices, const char *answer)
{
    char *rest;
    size_t number = strtoul(answer, &rest, 10);
    json_each(choices, i, choice)
        if (strcasecmp(json_string_value(choice), answer) == 0 || (!*rest && number == i + 1))
            return json_string_value(choice);
    return NULL;
}

static void show_choices(const json_t *choices)
{
    json_each(choices, i, choice)
        if (i < MOST_SHOWN)
            console_printf("%4zu  %s\n", i + 1, json_string_value(choice));
    if (json_array_size(choices) > MOST_SHOWN)
        console_printf("      and %zu more\n", json_array_size(choices) - MOST_SHOWN);
}

/* The former provider's URL, model and key must not be used with the new one. */
static void switch_provider(struct wizard *wizard, const char *name)
{
    struct config *config = wizard->config;
    const struct endpoint *before = wizard->providers->chosen;
    if (before && !str_equal(before->name, name)) {
        str_assign(&config->base_url, config->flags.base_url);
        str_assign(&config->model, config->flags.model);
        json_object_del(wizard->providers->inherited_keys, "STET_API_KEY");
    }
    str_assign(&config->provider, name);
    config->model_outranks_provider = false;
    struct endpoint usual =
        endpoint_new(name, json_get(config->providers, name), NULL, &(struct endpoint_keys){0});
    wizard->usual_url = xstrdup(usual.base_url);
    endpoint_free(&usual);
    providers_reload(wizard->providers);
}

static bool ask_provider(struct wizard *wizard, struct error *err)
{
    const struct providers *providers = wizard->providers;
    const char *flag = wizard->config->flags.provider;
    json_auto_t *names = json_array();
    for (size_t i = 0; i < providers->count; i++)
        if (providers->endpoints[i].kind->api)
            json_array_append_new(names, json_text(providers->endpoints[i].name));
    if (!flag)
        show_choices(names);
    const char *current = providers->chosen && providers->chosen->kind->api ? providers->chosen->name : NULL;
    AUTO_FREE char *answer = ask("Provider", flag, current, err);
    if (!answer)
        return false;
    const char *name = find_choice(names, answer);
    if (!name) /* not repeated, in case it is a key pasted too early */
        return fail(err, ERR_INVALID, "There is no such provider. Run `stet setup` to see the list.");
    switch_provider(wizard, name);
    return true;
}

static bool ask_base_url(struct wizard *wizard, struct error *err)
{
    const struct endpoint *endpoint = wizard->providers->chosen;
    if (endpoint->kind->key_variable && endpoint->kind->base_url)
        return true;
    AUTO_FREE char *url =
        ask("Base URL, up to and including /v1", wizard->config->flags.base_url, endpoint->base_url, err);
    if (!url)
        return false;
    if (!config_is_url(url))
        return fail(err, ERR_INVALID, "The base URL must start with http:// or https://.");
    str_assign(&wizard->config->base_url, url);
    providers_reload(wizard->providers);
    return true;
}

static bool ask_key(struct wizard *wizard, struct error *err)
{
    struct providers *providers = wizard->providers;
    const char *question = "API key (not shown)";
    if (providers->chosen->key || providers->chosen->key_command)
        question = "API key (not shown; empty to keep the one that is set)";
    else if (!providers->chosen->kind->key_variable)
        question = "API key (not shown; empty for none)";
    if (!ask_without_echo(question, &wizard->typed_key, err))
        return false;
    const char *variable = providers->chosen->key_variable;
    if (!json_get(providers->inherited_keys, variable ? variable : ""))
        variable = json_get(providers->inherited_keys, "STET_API_KEY") ? "STET_API_KEY" : NULL;
    if (variable && wizard->typed_key)
        console_printf("%s is set, and wins over a saved key wherever it is.\n", variable);
    secret_register(wizard->typed_key);
    json_put(providers->inherited_keys, "STET_API_KEY", json_text(wizard->typed_key));
    providers_reload(providers);
    return endpoint_is_usable(providers->chosen, wizard->config, err) ||
           fail(err, ERR_INVALID, "This provider needs a key. Nothing was saved.");
}

static json_t *fetch_model_names(const struct providers *providers)
{
    struct discovery *discovery = providers->discovery;
    discovery_ask(discovery, providers->chosen);
    while (discovery_is_pending(discovery))
        ev_run(providers->loop, EVRUN_ONCE);
    json_t *names = json_array(), *facts;
    const char *name;
    json_object_foreach(discovery_models(discovery, providers->chosen), name, facts)
        json_array_append_new(names, json_text(name));
    return names;
}

static bool ask_model(struct wizard *wizard, struct error *err)
{
    const char *flag = wizard->config->flags.model;
    json_auto_t *names = flag ? NULL : fetch_model_names(wizard->providers);
    show_choices(names);
    AUTO_FREE char *current = providers_default_model(wizard->providers, &(struct error){0});
    AUTO_FREE char *answer = ask(
        "Model", flag, current ? strchr(current, '/') + 1 : json_string_value(json_array_get(names, 0)), err);
    if (!answer)
        return false;
    const char *listed = find_choice(names, answer);
    str_assign(&wizard->config->model, listed ? listed : answer);
    providers_reload(wizard->providers);
    return true;
}

struct test_request {
    bool is_over;
    struct error error;
};

static void on_trial_done(void *ctx, const json_t *reply, const struct model_failure *failure)
{
    (void)reply;
    *(struct test_request *)ctx = (struct test_request){true, failure ? failure->error : (struct error){0}};
}

static bool try_model(struct wizard *wizard, struct error *err)
{
    AUTO_FREE char *model = providers_default_model(wizard->providers, err);
    if (!model)
        return false;
    console_printf("Trying %s...\n", model);
    console_flush();
    json_auto_t *messages = json_pack("[{s:s, s:[{s:s, s:s}]}]", "role", "user", "content", "type", "text",
                                      "text", "Reply with OK.");
    struct test_request trial = {0};
    wizard->config->max_retries = 0; /* someone is waiting */
    model_call_start(wizard->providers, &(struct model_request){.model = model, .messages = messages},
                     &(struct model_events){.done = on_trial_done}, &trial);
    while (!trial.is_over)
        ev_run(wizard->providers->loop, EVRUN_ONCE);
    return !trial.error.kind || fail(err, ERR_PROVIDER, "Nothing was saved. %s", trial.error.text);
}

static bool save(const struct wizard *wizard, struct error *err)
{
    const struct config *config = wizard->config;
    const struct endpoint *endpoint = wizard->providers->chosen;
    json_auto_t *changes = json_pack(
        "{s:o, s:o, s:o}", "baseUrl",
        str_equal(endpoint->base_url, wizard->usual_url) ? json_null() : json_text(endpoint->base_url),
        "model", json_text(wizard->providers->chosen_model), "provider", json_text(endpoint->name));
    if (wizard->typed_key && !keys_store(config, endpoint->name, endpoint->base_url, wizard->typed_key, err))
        return false;
    if (!jsonc_update(config->file, changes, err))
        return false;
    console_printf("It works. Saved in %s%s.\n", config->file,
                   wizard->typed_key ? ", and the key beside it in keys.json" : "");
    if (config->mode == MODE_ASK)
        console_printf(
            "stet asks before each edit and command. We recommend \"mode\": \"sandbox\" in that file: it "
            "then\n"
            "works without asking, kept to the workspace and off the network, and /undo takes it back.\n");
    return true;
}

enum exit_code cli_setup(struct invocation *args)
{
    cli_parse(args, NULL, help);
    if (args->argc)
        return cli_usage("`stet setup` takes no arguments. See --help.");
    struct ev_loop *loop = EV_DEFAULT;
    struct http *http = http_new(loop);
    struct wizard wizard = {.config = args->config, .providers = providers_new(loop, http, args->config)};
    struct error err;
    bool saved = ask_provider(&wizard, &err) && ask_base_url(&wizard, &err) && ask_key(&wizard, &err) &&
                 ask_model(&wizard, &err) && try_model(&wizard, &err) && save(&wizard, &err);
    providers_free(wizard.providers);
    http_free(http);
    free(wizard.usual_url);
    free(wizard.typed_key);
    return console_finish(saved, &err);
}
