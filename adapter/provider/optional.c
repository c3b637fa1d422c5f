#include "provider/optional.h"

#include "provider/failure.h"

#define QUOTED(word) "'" word "'|\"" word "\"|`" word "`|: " word "|param=" word ";"

static const struct optional_entry {
    const char *name;
    const char *member, *inner; /* where it stands in a request; either may be NULL */
    const char *phrases;
} entries[OPTIONAL_COUNT] = {
    /* OpenAI refuses it to an organisation that is not verified. */
    [OPTIONAL_REASONING_SUMMARY] = {"reasoning.summary", "reasoning", "summary",
                                    "reasoning.summary|reasoning summar|" QUOTED("summary")},
    [OPTIONAL_THINKING_DISPLAY] = {"thinking.display", "thinking", "display", ".display|" QUOTED("display")},
    [OPTIONAL_STREAM_OPTIONS] = {"stream_options", "stream_options", NULL, "stream_options|include_usage"},
    [OPTIONAL_CACHE_KEY] = {"prompt_cache_key", "prompt_cache_key", NULL, "prompt_cache_key"},
    [OPTIONAL_INCLUDE] = {"include", "include", NULL, "reasoning.encrypted_content|" QUOTED("include")},
    [OPTIONAL_STORE] = {"store", "store", NULL, QUOTED("store")},
    [OPTIONAL_AUTOMATIC_CACHE] = {"cache_control", "cache_control", NULL, "cache_control"},
    [OPTIONAL_CACHE_MARK] = {"system.cache_control", NULL, NULL, "cache_control|prompt caching"},
    /* Ollama says that a model "does not support thinking". */
    [OPTIONAL_EFFORT] = {"effort", NULL, NULL, "effort|output_config|support thinking|type.disabled"},
    [OPTIONAL_THINKING] = {"thinking", "thinking", NULL, "adaptive|support thinking|thinking: Extra"},
    [OPTIONAL_REASONING] = {"reasoning", "reasoning", NULL, "parameter: 'reasoning'|param=reasoning;"},
    /* Gemma 2's template, o1-mini, and Gemma at Google. */
    [OPTIONAL_SYSTEM_ROLE] = {"role.system", NULL, NULL,
                              "system role|support 'system'|developer instruction"},
    /* Mistral's models, where the name does not give them away. */
    [OPTIONAL_LONG_CALL_IDS] = {"tool_call_id", NULL, NULL, "length of 9|with length 9"},
    /* stet's roles always alternate, so this is Gemma's template, which knows no results. */
    [OPTIONAL_TOOL_ROLE] = {"role.tool", NULL, NULL, "roles must alternate|only user and assistant roles"},
};

const char *optional_name(enum optional_field field)
{
    return entries[field].name;
}

unsigned optional_named_in(const char *error)
{
    unsigned fields = 0;
    for (size_t i = 0; i < OPTIONAL_COUNT; i++)
        if (failure_mentions(error, entries[i].phrases))
            fields |= 1U << i;
    return fields;
}

void optional_remove(json_t *settings, unsigned fields)
{
    for (size_t i = 0; i < OPTIONAL_COUNT; i++) {
        const struct optional_entry *entry = &entries[i];
        if (!(fields & 1U << i) || !entry->member)
            continue;
        json_t *outer = json_get(settings, entry->member);
        if (entry->inner)
            json_object_del(outer, entry->inner);
        if (!entry->inner || !json_object_size(outer))
            json_object_del(settings, entry->member);
    }
}
