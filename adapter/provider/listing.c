#include "provider/listing.h"

#include <math.h>
#include <string.h>

static json_t *count_in(const json_t *object, const char *key)
{
    int64_t count = reply_tokens(object, key, 0);
    return count ? json_integer(count) : NULL;
}

/* OpenRouter gives dollars for one token, in a string, and -1 where the price varies. */
static json_t *per_million(const json_t *pricing, const char *key)
{
    const char *text = json_get_string(pricing, key);
    double dollars = text ? strtod(text, NULL) * 1e6 : -1;
    return isfinite(dollars) && dollars >= 0 ? json_real(dollars) : NULL;
}

static json_t *price_of(const json_t *pricing)
{
    json_auto_t *price = json_object();
    json_put(price, "input", per_million(pricing, "prompt"));
    json_put(price, "output", per_million(pricing, "completion"));
    if (json_object_size(price) < 2)
        return NULL;
    json_put(price, "cachedRead", per_million(pricing, "input_cache_read"));
    json_put(price, "cachedWrite", per_million(pricing, "input_cache_write"));
    return json_incref(price);
}

static bool is_supported(const json_t *capabilities, const char *key)
{
    return json_get_bool(json_get(capabilities, key), "supported");
}

static void read_anthropic_thinking(json_t *facts, const json_t *capabilities)
{
    static const char *const levels[] = {"low", "medium", "high", "xhigh", "max"};
    const json_t *types = json_get(json_get(capabilities, "thinking"), "types");
    const json_t *effort = json_get(capabilities, "effort");
    bool is_adaptive = is_supported(types, "adaptive");
    if (!is_adaptive && !is_supported(types, "enabled")) {
        json_put(facts, "reasoning", json_false());
        return;
    }
    json_put(facts, "thinking", json_text(is_adaptive ? "adaptive" : "enabled"));
    /* Without adaptive thinking, stet turns the three usual efforts into budgets. */
    bool is_stated = is_adaptive && effort;
    json_t *efforts = is_supported(types, "disabled") ? json_pack("[s]", "none") : json_array();
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (is_stated ? is_supported(effort, levels[i]) : i < 3)
            json_array_append_new(efforts, json_text(levels[i]));
    json_put(facts, "efforts", efforts);
}

static void read_reasoning(json_t *facts, const json_t *model)
{
    const json_t *capabilities = json_get(model, "capabilities"), *reasoning = json_get(model, "reasoning");
    const json_t *parameters = json_get(model, "supported_parameters");
    if (json_is_array(parameters)) /* OpenRouter */
        json_put(facts, "reasoning", json_boolean(json_array_has(parameters, "reasoning")));
    if (json_is_boolean(json_get(capabilities, "reasoning"))) /* Mistral */
        json_put(facts, "reasoning", json_ref(json_get(capabilities, "reasoning")));
    if (json_is_object(json_get(capabilities, "thinking")))
        read_anthropic_thinking(facts, capabilities);
    if (json_is_array(json_get(reasoning, "supported_efforts"))) { /* OpenRouter */
        json_t *efforts = json_shallow_copy(json_get(reasoning, "supported_efforts"));
        if (json_is_false(json_get(reasoning, "mandatory")))
            json_array_append_new(efforts, json_text("none"));
        json_put(facts, "efforts", efforts);
    }
}

static json_t *facts_of(const json_t *model)
{
    /* Of Groq, OpenRouter, vLLM, Mistral and Anthropic. */
    static const char *const window_keys[] = {"context_window", "context_length", "max_model_len",
                                              "max_context_length", "max_input_tokens"};
    json_t *facts = json_object();
    json_put(facts, "name", json_text(json_get_string(model, "name")));
    json_put(facts, "name", json_text(json_get_string(model, "display_name")));
    for (size_t i = 0; i < COUNT_OF(window_keys); i++)
        json_put(facts, "contextWindow", count_in(model, window_keys[i]));
    json_put(facts, "outputLimit", count_in(model, "max_tokens"));
    json_put(facts, "outputLimit", count_in(model, "max_output_tokens")); /* LiteLLM */
    json_put(facts, "price", price_of(json_get(model, "pricing")));
    read_reasoning(facts, model);
    return facts;
}

/* OpenAI and Gemini list every model they have, and do not say what each is for. */
static bool can_converse(const char *id)
{
    static const char *const others[] = {"embed",      "whisper",    "-tts",     "tts-",      "dall-e",
                                         "moderation", "transcribe", "realtime", "gpt-image", "gpt-audio",
                                         "imagen-",    "sora-",      "veo-"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strstr(id, others[i]))
            return false;
    return *id;
}

void listing_read_models(json_t *known, const json_t *answer)
{
    const json_t *models = json_is_array(answer) ? answer : json_get(answer, "data");
    if (json_is_array(models))
        json_put(known, "models", json_object());
    json_each(models, i, model) {
        const char *id = json_get_string(model, "id");
        if (str_starts(id, "models/gem")) /* Gemini takes its names without this */
            id += strlen("models/");
        bool is_other =
            json_is_false(json_get(json_get(model, "capabilities"), "completion_chat")); /* Mistral */
        if (id && can_converse(id) && !is_other)
            json_put(json_get(known, "models"), id, facts_of(model));
    }
}

static void note_window(json_t *known, const char *model, const json_t *object, const char *key)
{
    if (model && reply_tokens(object, key, 0))
        json_put(json_get(known, "windows"), model,
                 json_pack("{s:o}", "contextWindow", count_in(object, key)));
}

static void read_ollama(json_t *known, const json_t *answer)
{
    json_each(json_get(answer, "models"), i, model) {
        const char *name = json_get_string(model, "name"), *tag = name ? strstr(name, ":latest") : NULL;
        AUTO_FREE char *untagged = tag ? xmemdup(name, (size_t)(tag - name)) : NULL;
        note_window(known, name, model, "context_length");
        note_window(known, untagged, model, "context_length");
    }
}

static void read_llama_cpp(json_t *known, const json_t *answer)
{
    note_window(known, "*", json_get(answer, "default_generation_settings"), "n_ctx");
}

static void read_lm_studio(json_t *known, const json_t *answer)
{
    json_each(json_get(answer, "models"), i, model) {
        json_each(json_get(model, "loaded_instances"), j, instance) {
            note_window(known, json_get_string(model, "key"), json_get(instance, "config"), "context_length");
            note_window(known, json_get_string(instance, "id"), json_get(instance, "config"),
                        "context_length");
        }
    }
}

const struct listing_source *listing_window_source(enum api_dialect dialect)
{
    static const struct listing_source sources[] = {
        [DIALECT_OLLAMA] = {"/api/ps", read_ollama},
        [DIALECT_LLAMA_CPP] = {"/props", read_llama_cpp},
        [DIALECT_LM_STUDIO] = {"/api/v1/models", read_lm_studio},
    };
    return dialect < COUNT_OF(sources) && sources[dialect].path ? &sources[dialect] : NULL;
}
