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

static json_t *facts_of(const json_t *model)
{
    static const char *const window_keys[] = {"context_window", "context_length", "max_model_len",
                                              "max_input_tokens"};
    json_t *facts = json_object();
    json_put(facts, "name", json_text(json_get_string(model, "name")));
    json_put(facts, "name", json_text(json_get_string(model, "display_name")));
    for (size_t i = 0; i < COUNT_OF(window_keys); i++)
        json_put(facts, "contextWindow", count_in(model, window_keys[i]));
    json_put(facts, "outputLimit", count_in(model, "max_tokens"));
    json_put(facts, "price", price_of(json_get(model, "pricing")));
    const json_t *parameters = json_get(model, "supported_parameters");
    if (json_is_array(parameters))
        json_put(facts, "reasoning", json_boolean(json_array_has(parameters, "reasoning")));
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
    json_each(json_is_array(answer) ? answer : json_get(answer, "data"), i, model) {
        const char *id = json_get_string(model, "id");
        if (str_starts(id, "models/gem")) /* Gemini takes its names without this */
            id += strlen("models/");
        if (id && can_converse(id))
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
