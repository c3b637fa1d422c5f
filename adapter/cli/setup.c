/* `stet setup`: asks for a provider, a key and a model, tries them, and only then saves them. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "base/secret.h"
#include "base/utf8.h"
#include "cli/cli.h"
#include "config/document.h"
#include "config/keys.h"
#include "provider/registry.h"

static const char HELP[] =
    "Usage: stet setup [--provider NAME] [--base-url URL] [--model MODEL]\n\n"
    "Asks for a provider, a key and a model, tries them, and saves them.\n"
    "A flag answers its question. Piped answers come one a line, in this order: provider,\n"
    "base URL (not for hosted providers), key, model. An empty answer takes the default.\n\n"
    "Examples:\n"
    "  stet setup\n"
    "  stet setup --provider ollama --model qwen3\n";

enum { MOST_SHOWN = 30 };

/* Each answer goes into `config` in memory, so `providers->chosen` is always the provider being set up. */
struct setup {
    struct config *config;
    struct providers *providers;
    char *usual_url; /* what it has when nothing overrides it */
    char *typed_key;
};

static void say(const char *format, ...) PRINTF_LIKE(1, 2);
static void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_BUF struct buf printable = {0}; /* a server chooses the names of its models */
    utf8_append_printable(&printable, text, strlen(text));
    fputs(buf_text(&printable), stdout);
    fflush(stdout);
}

/* `*answer` is NULL for an empty line. */
static bool read_answer(char **answer, struct error *err)
{
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    bool has_line = getline(&line, &size, stdin) >= 0;
    if (!has_line || !isatty(STDIN_FILENO))
        say("\n");
    if (!has_line)
        return fail(err, ERR_CANCELLED, "The input ended before the last question. Nothing was saved.");
    *answer = config_trim(line + (str_starts(line, UTF8_BOM) ? strlen(UTF8_BOM) : 0));
    return true;
}

/* The caller frees the result. NULL on failure. */
static char *ask(const char *question, const char *flag, const char *otherwise, struct error *err)
{
    char *answer = config_trim(flag);
    while (!answer) {
        say("%s%s%s%s: ", question, otherwise ? " [" : "", otherwise ? otherwise : "", otherwise ? "]" : "");
        if (!read_answer(&answer, err))
            return NULL;
        if (!answer)
            answer = xstrdup(otherwise);
    }
    return answer;
}

static struct termios echoing;

static void restore_echo_and_end(int signal_number)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &echoing);
    raise(signal_number);
}

static bool ask_unseen(const char *question, char **answer, struct error *err)
{
    bool on_terminal = tcgetattr(STDIN_FILENO, &echoing) == 0;
    if (on_terminal) {
        const struct sigaction once = {.sa_handler = restore_echo_and_end, .sa_flags = (int)SA_RESETHAND};
        sigaction(SIGINT, &once, NULL);
        sigaction(SIGTERM, &once, NULL);
        struct termios silent = echoing;
        silent.c_lflag = (silent.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
        tcsetattr(STDIN_FILENO, TCSANOW, &silent);
    }
    say("%s: ", question);
    bool answered = read_answer(answer, err);
    if (on_terminal)
        tcsetattr(STDIN_FILENO, TCSANOW, &echoing);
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
            say("%4zu  %s\n", i + 1, json_string_value(choice));
    if (json_array_size(choices) > MOST_SHOWN)
        say("      and %zu more\n", json_array_size(choices) - MOST_SHOWN);
}

/* What was set for the provider until now must not reach a different one. */
static void switch_provider(struct setup *setup, const char *name)
{
    struct config *config = setup->config;
    const struct endpoint *before = setup->providers->chosen;
    if (before && !str_equal(before->name, name)) {
        str_assign(&config->base_url, config->flags.base_url);
        str_assign(&config->model, config->flags.model);
        json_object_del(setup->providers->inherited_keys, "STET_API_KEY");
    }
    str_assign(&config->provider, name);
    struct endpoint usual =
        endpoint_new(name, json_get(config->providers, name), NULL, &(struct key_sources){0});
    setup->usual_url = xstrdup(usual.base_url);
    endpoint_free(&usual);
    providers_reload(setup->providers);
}

static bool ask_provider(struct setup *setup, struct error *err)
{
    const struct providers *providers = setup->providers;
    const char *flag = setup->config->flags.provider;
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
    switch_provider(setup, name);
    return true;
}

static bool ask_base_url(struct setup *setup, struct error *err)
{
    const struct endpoint *endpoint = setup->providers->chosen;
    if (endpoint->kind->key_variable)
        return true;
    AUTO_FREE char *url =
        ask("Base URL, up to and including /v1", setup->config->flags.base_url, endpoint->base_url, err);
    if (!url)
        return false;
    if (!config_is_url(url))
        return fail(err, ERR_INVALID, "The base URL must start with http:// or https://.");
    str_assign(&setup->config->base_url, url);
    providers_reload(setup->providers);
    return true;
}

static bool ask_key(struct setup *setup, struct error *err)
{
    struct providers *providers = setup->providers;
    const char *question = "API key (not shown)";
    if (providers->chosen->key)
        question = "API key (not shown; empty to keep the one that is set)";
    else if (!providers->chosen->kind->key_variable)
        question = "API key (not shown; empty for none)";
    if (!ask_unseen(question, &setup->typed_key, err))
        return false;
    const char *variable = providers->chosen->key_variable;
    if (!json_get(providers->inherited_keys, variable ? variable : ""))
        variable = json_get(providers->inherited_keys, "STET_API_KEY") ? "STET_API_KEY" : NULL;
    if (variable && setup->typed_key)
        say("%s is set, and wins over a saved key wherever it is.\n", variable);
    secret_register(setup->typed_key);
    json_put(providers->inherited_keys, "STET_API_KEY", json_text(setup->typed_key));
    providers_reload(providers);
    return endpoint_is_usable(providers->chosen, setup->config, err) ||
           fail(err, ERR_INVALID, "This provider needs a key. Nothing was saved.");
}

static json_t *fetch_model_names(const struct providers *providers)
{
    struct discovery *discovery = discovery_new(providers->loop, providers->http);
    discovery_begin(discovery, NULL, NULL);
    discovery_ask(discovery, providers->chosen);
    while (discovery_is_pending(discovery))
        ev_run(providers->loop, EVRUN_ONCE);
    json_t *names = json_array(), *facts;
    const char *name;
    json_object_foreach(discovery_models(discovery, providers->chosen), name, facts)
        json_array_append_new(names, json_text(name));
    discovery_free(discovery);
    return names;
}

static bool ask_model(struct setup *setup, struct error *err)
{
    const char *flag = setup->config->flags.model;
    json_auto_t *names = flag ? NULL : fetch_model_names(setup->providers);
    show_choices(names);
    AUTO_FREE char *current = providers_default_model(setup->providers, &(struct error){0});
    AUTO_FREE char *answer = ask(
        "Model", flag, current ? strchr(current, '/') + 1 : json_string_value(json_array_get(names, 0)), err);
    if (!answer)
        return false;
    const char *listed = find_choice(names, answer);
    str_assign(&setup->config->model, listed ? listed : answer);
    providers_reload(setup->providers);
    return true;
}

struct trial {
    bool is_over;
    struct error error;
};

static void on_trial_done(void *ctx, const json_t *reply, const struct model_failure *failure)
{
    (void)reply;
    *(struct trial *)ctx = (struct trial){true, failure ? failure->error : (struct error){0}};
}

static bool try_model(struct setup *setup, struct error *err)
{
    AUTO_FREE char *model = providers_default_model(setup->providers, err);
    if (!model)
        return false;
    say("Trying %s...\n", model);
    json_auto_t *messages = json_pack("[{s:s, s:[{s:s, s:s}]}]", "role", "user", "content", "type", "text",
                                      "text", "Reply with OK.");
    struct trial trial = {0};
    setup->config->max_retries = 0; /* someone is waiting */
    model_call_start(setup->providers, &(struct model_request){.model = model, .messages = messages},
                     &(struct model_events){.done = on_trial_done}, &trial);
    while (!trial.is_over)
        ev_run(setup->providers->loop, EVRUN_ONCE);
    return !trial.error.kind || fail(err, ERR_PROVIDER, "Nothing was saved. %s", trial.error.text);
}

static bool save(const struct setup *setup, struct error *err)
{
    const struct config *config = setup->config;
    const struct endpoint *endpoint = setup->providers->chosen;
    json_auto_t *changes = json_pack(
        "{s:o, s:o, s:o}", "baseUrl",
        str_equal(endpoint->base_url, setup->usual_url) ? json_null() : json_text(endpoint->base_url),
        "model", json_text(setup->providers->chosen_model), "provider", json_text(endpoint->name));
    if (setup->typed_key && !keys_store(config, endpoint->name, endpoint->base_url, setup->typed_key, err))
        return false;
    if (!document_update(config->file, changes, err))
        return false;
    say("It works. Saved in %s%s.\n", config->file,
        setup->typed_key ? ", and the key beside it in keys.json" : "");
    return true;
}

enum exit_code cli_setup(struct invocation *call)
{
    cli_parse(call, NULL, HELP);
    if (call->argc)
        return cli_usage("`stet setup` takes no arguments. See --help.");
    struct ev_loop *loop = EV_DEFAULT;
    struct http *http = http_new(loop);
    struct setup setup = {.config = call->config, .providers = providers_new(loop, http, call->config)};
    struct error err;
    bool saved = ask_provider(&setup, &err) && ask_base_url(&setup, &err) && ask_key(&setup, &err) &&
                 ask_model(&setup, &err) && try_model(&setup, &err) && save(&setup, &err);
    providers_free(setup.providers);
    http_free(http);
    free(setup.usual_url);
    free(setup.typed_key);
    return saved ? EXIT_OK : cli_fail(&err);
}
