/* Choosing a provider, its key and its model; and the script provider. */
#include <criterion/criterion.h>
#include <string.h>
#include <sys/stat.h>

#include "base/curl_loader.h"
#include "base/secret.h"
#include "config/keys.h"
#include "provider/listing.h"
#include "provider/registry.h"
#include "provider_support.h"
#include "scratch.h"

static struct config *config;
static struct http *http;
static struct providers *providers;
static struct error err;

static void stop(void)
{
    providers_free(providers);
    http_free(http);
    config_free(config);
}

static void end_test(void)
{
    stop();
    pool_drain();
    scratch_remove();
}

TestSuite(providers, .init = use_bare_environment, .fini = end_test);

static void start(struct config_flags flags)
{
    stop();
    config = config_load(&flags, &err);
    cr_assert_not_null(config, "%s", err.text);
    http = http_new(EV_DEFAULT);
    providers = providers_new(EV_DEFAULT, http, config);
}

/* Takes `name`. With none, `expected` is looked for in the error. */
static void expect_name(char *name, const char *expected)
{
    if (name)
        cr_expect_str_eq(name, expected, "%s", name);
    else
        expect_to_hold(err.text, expected);
    free(name);
}

static const struct endpoint *endpoint_of(const char *model)
{
    const struct endpoint *endpoint = providers_find(providers, model, &model);
    cr_assert_not_null(endpoint);
    return endpoint;
}

Test(providers, what_is_missing_is_named)
{
    static const char *const cases[][2] = {{NULL, "run `stet setup`"},
                                           {"antropic", "one of anthropic, openai"},
                                           {"openai", "set OPENAI_API_KEY"},
                                           {"ollama", "set STET_MODEL"},
                                           {"openai-compatible", "set STET_BASE_URL"},
                                           {"script", "set STET_SCRIPT"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start((struct config_flags){.provider = cases[i][0]});
        expect_name(providers_default_model(providers, &err), cases[i][1]);
        cr_expect_eq(err.kind, ERR_AUTH_REQUIRED);
    }
}

Test(providers, a_usual_key_is_enough_and_leaves_the_environment_without_loading_libcurl)
{
    setenv("DEEPSEEK_API_KEY", " sk-0123456789abc\n", 1);
    setenv("MY_COPY", "sk-0123456789abc", 1);
    const char *original = getenv("DEEPSEEK_API_KEY");
    start((struct config_flags){0});
    providers_reload(providers);
    expect_name(providers_default_model(providers, &err), "deepseek/deepseek-flash");
    cr_expect_str_eq(providers->chosen->key, "sk-0123456789abc");
    cr_expect(!getenv("DEEPSEEK_API_KEY") && !getenv("MY_COPY") && original && !original[5]);
    cr_expect(secret_appears_in("sk-0123456789abc"));
    cr_expect_null(libcurl.easy_init);
}

Test(providers, a_model_picks_between_two_keys)
{
    setenv("ANTHROPIC_API_KEY", "a", 1);
    setenv("OPENAI_API_KEY", "o", 1);
    start((struct config_flags){.model = "gpt-5"});
    expect_name(providers_default_model(providers, &err), "openai/gpt-5");
}

Test(providers, a_key_goes_only_to_its_own_provider)
{
    write_config("{'providers': {'work': {'type': 'anthropic', 'baseUrl': 'http://localhost:2/v1'}}}");
    setenv("STET_API_KEY", "mine", 1);
    setenv("ANTHROPIC_API_KEY", "theirs", 1);
    start((struct config_flags){.base_url = "http://localhost:1/v1/chat/completions/", .model = "m"});
    cr_expect_str_eq(endpoint_of("openai-compatible/m")->key, "mine");
    cr_expect_str_eq(endpoint_of("openai-compatible/m")->base_url, "http://localhost:1/v1");
    cr_expect_str_eq(endpoint_of("anthropic/m")->key, "theirs");
    cr_expect_str_eq(endpoint_of("anthropic/m")->base_url, preset_find("anthropic")->base_url);
    cr_expect(!endpoint_of("work/m")->key && !endpoint_of("openai/m")->key);
}

Test(providers, a_stored_or_configured_key_does_not_follow_a_new_base_url)
{
    write_config("{'provider': 'work', 'providers': {'work': {'baseUrl': 'http://localhost:1', 'apiKey': "
                 "'file', 'headers': {'a': 'b'}}}}");
    start((struct config_flags){0});
    cr_assert(keys_store(config, "work", "http://localhost:1", "stored", &err));
    start((struct config_flags){.base_url = "http://localhost:2"});
    cr_expect(!providers->chosen->key && !json_get(providers->chosen->settings, "headers"));
    start((struct config_flags){0});
    cr_expect_str_eq(providers->chosen->key, "stored");
    cr_assert(providers_logout(providers, &err));
    cr_expect_str_eq(providers->chosen->key, "file");
}

Test(providers, the_file_of_keys_is_private_even_if_it_was_not)
{
    const char *path = scratch_write(".config/stet/keys.json", "{}");
    struct stat info;
    cr_assert_eq(chmod(path, 0644), 0);
    start((struct config_flags){0});
    cr_assert(keys_store(config, "openai", "http://localhost:1", "k", &err));
    cr_assert_eq(stat(path, &info), 0);
    cr_expect_eq(info.st_mode & 0777, 0600);
}

Test(providers, names_resolve_to_a_usable_provider_or_not_at_all)
{
    start((struct config_flags){.provider = "LMStudio", .model = "openai/gpt-oss-20b"});
    expect_name(providers_default_model(providers, &err), "lmstudio/openai/gpt-oss-20b");
    expect_name(providers_resolve(providers, "openai/gpt-oss-20b", &err), "lmstudio/openai/gpt-oss-20b");
    expect_name(providers_resolve(providers, " Qwen/Qwen3 ", &err), "lmstudio/Qwen/Qwen3");
    expect_name(providers_resolve(providers, "Ollama/x", &err), "ollama/x");
    expect_name(providers_resolve(providers, "anthropic/x", &err), "needs a key");
    expect_name(providers_resolve(providers, "ollama/", &err), "Name a model");
}

Test(providers, a_model_flag_that_names_a_provider_wins_over_the_file_unless_the_prefix_is_a_vendor)
{
    static const char *const cases[][3] = {{"anthropic", "local/small", "local/small"},
                                           {"openrouter", "local/small", "local/small"},
                                           {"openrouter", "ollama/qwen3", "ollama/qwen3"},
                                           {"anthropic", "openai/gpt-5", "openai/gpt-5"},
                                           {"openrouter", "openai/gpt-5", "openrouter/openai/gpt-5"},
                                           {"lmstudio", "openai/gpt-oss", "lmstudio/openai/gpt-oss"},
                                           {"local", "ollama/qwen3", "local/ollama/qwen3"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_config(
            pooled_text("{'provider': '%s', 'contextWindow': 777, 'providers': {'openai': {'apiKey': "
                        "'k'}, 'local': {'baseUrl': 'http://localhost:1'}}}",
                        cases[i][0]));
        setenv("STET_API_KEY", "for the file's provider", 1);
        start((struct config_flags){.model = cases[i][1]});
        expect_name(providers_default_model(providers, &err), cases[i][2]);
        bool stays = str_starts(cases[i][2], cases[i][0]);
        cr_expect_eq(str_equal(providers->chosen->key, "for the file's provider"), stays);
        cr_expect_eq(providers_model_info(providers, cases[i][2]).context_window == 777, stays);
    }
    start((struct config_flags){.provider = "ollama", .model = "local/small"});
    expect_name(providers_default_model(providers, &err), "ollama/local/small");
}

Test(providers, registering_keys_for_a_wrapped_agent_leaves_them_in_the_environment)
{
    write_config("{'providers': {'work': {'apiKey': 'in-the-configuration'}}}");
    scratch_write(".config/stet/keys.json", "{\"a\": {\"key\": \"stored-by-setup\"}}");
    setenv("OPENAI_API_KEY", "in-the-environment", 1);
    config = config_load(&(struct config_flags){0}, &err);
    providers_register_keys(config);
    cr_expect(secret_appears_in("in-the-configuration") && secret_appears_in("stored-by-setup") &&
              secret_appears_in("in-the-environment"));
    cr_expect(str_equal(getenv("OPENAI_API_KEY"), "in-the-environment"));
}

Test(providers, configured_models_are_listed_with_their_facts)
{
    write_config("{'providers': {'vllm': {'models': {'a': {'name': 'A', 'contextWindow': 5000, 'reasoning': "
                 "false}}}}}");
    start((struct config_flags){0});
    json_auto_t *models = providers_models(providers);
    expect_same_json(models, "[{'id': 'vllm/a', 'name': 'A (vllm)'}]");
    cr_expect_eq(providers_model_info(providers, "vllm/a").context_window, 5000);
    cr_expect_null(providers_model_info(providers, "vllm/a").efforts[1]);
    start((struct config_flags){.context_window = "7000"});
    cr_expect_eq(providers_model_info(providers, "vllm/a").context_window, 7000);
}

Test(providers, lists_of_models_give_windows_and_prices)
{
    json_t *known = pooled_json("%s", "{'models': {}, 'windows': {}}");
    json_t *answer = pooled_json("%s", "{'data': [{'id': 'a', 'context_length': 9, 'pricing': {'prompt': "
                                       "'0.5', 'completion': '1'}}, {'id': 'text-embedding'}, 7,"
                                       "{'id': 'b', 'max_model_len': -1, 'pricing': {'prompt': '-1', "
                                       "'completion': '-1'}}], 'default_generation_settings': {'n_ctx': 1},"
                                       "'models': [{'name': 'c:latest', 'context_length': 2}, {'key': 'd', "
                                       "'loaded_instances': [{'config': {'context_length': 3}}]}]}");
    listing_read_models(known, answer);
    for (enum api_dialect dialect = DIALECT_OLLAMA; dialect <= DIALECT_LM_STUDIO; dialect++)
        listing_window_source(dialect)->read(known, answer);
    expect_same_json(
        known, "{'models': {'a': {'contextWindow': 9, 'price': {'input': 5e5, 'output': 1e6}}, 'b': {}}, "
               "'windows': {'*': {'contextWindow': 1},"
               "'c': {'contextWindow': 2}, 'c:latest': {'contextWindow': 2}, 'd': {'contextWindow': 3}}}");
}

struct listener {
    struct model_call *call;
    json_t *history;
    struct buf heard;
};

static void on_text(void *ctx, const char *text, size_t length)
{
    struct listener *listener = ctx;
    buf_add(&listener->heard, text, length);
    if (strstr(listener->heard.data, "abort"))
        model_call_abort(listener->call);
}

static void on_done(void *ctx, const json_t *reply, const struct model_failure *failure)
{
    struct listener *listener = ctx;
    if (failure)
        buf_printf(&listener->heard, "!%s", failure->error.text);
    else
        json_array_append_new(listener->history, json_ref(reply));
}

/* Adds a prompt and its reply to `history`, and returns what was heard. A NULL prompt asks for a summary. */
static char *say(json_t *history, const char *session, const char *prompt)
{
    json_array_append_new(history, json_pack("{s:s, s:[{s:s, s:s}]}", "role", "user", "content", "type",
                                             "text", "text", prompt ? prompt : "Sum up."));
    struct listener listener = {.history = history};
    const struct model_request request = {
        .model = "script/script", .session_id = session, .messages = history, .is_summary = !prompt};
    listener.call =
        model_call_start(providers, &request, &(struct model_events){on_text, on_text, on_done}, &listener);
    ev_run(EV_DEFAULT, 0);
    return buf_take(&listener.heard);
}

static void start_script(const char *requoted)
{
    AUTO_FREE char *text = requote(requoted);
    start((struct config_flags){.script = scratch_write("script.json", text)});
}

Test(providers, a_script_keeps_its_place_by_session_across_errors_restarts_and_summaries)
{
    static const char script[] = "{'replies': [{'thought': 'hm ', 'text': ['o', 'ne']}, {'error': 'boom'}, "
                                 "{'text': 'three'}, {'text': 'four'}]}";
    json_auto_t *first = json_array(), *second = json_array();
    start_script(script);
    expect_name(say(first, "1", "a"), "hm one");
    expect_name(say(second, "2", "a"), "hm one");
    expect_name(say(first, "1", "b"), "!The provider failed: boom");
    expect_name(say(first, "1", "c"), "three");
    json_auto_t *flattened = json_array(), *compacted = json_array();
    AUTO_FREE char *summary = say(flattened, "1", NULL);
    start_script(script);
    expect_name(say(compacted, "1", summary), "four");
    expect_name(say(first, "1", "d"), "four");
    expect_name(say(first, "1", "e"), "hm one");
}

Test(providers, a_script_jumps_to_a_cue_and_makes_calls)
{
    json_auto_t *history = json_array();
    start_script("{'replies': [{'text': 'no'}, {'when': 'look', 'text': 'yes', 'toolCalls': [{'id': '1', "
                 "'name': 'read', 'arguments': {}}], 'usage': {'input': 3}}]}");
    expect_name(say(history, "1", "please look"), "yes");
    expect_same_json(json_get(json_array_last(history), "toolCalls"),
                     "[{'id': '1', 'name': 'read', 'arguments': '{}'}]");
    expect_same_json(json_get(json_array_last(history), "usage"), "{'inputTokens': 3, 'outputTokens': 0}");
}

Test(providers, nothing_follows_an_abort_from_inside_an_event)
{
    json_auto_t *history = json_array();
    start_script("{'replies': [{'text': ['abort', 'late']}]}");
    expect_name(say(history, "1", "a"), "abort");
    cr_expect_eq(json_array_size(history), 1);
}

Test(providers, a_mistake_in_a_script_is_named)
{
    json_auto_t *history = json_array();
    start_script("{'replies': [\n{'text': 5}]}");
    AUTO_FREE char *heard = say(history, "1", "a");
    expect_to_hold(heard, "line 2: 'replies[0].text' must be a string or a list of strings");
}
