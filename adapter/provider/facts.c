#include "provider/facts.h"

#include <fnmatch.h>

enum { HOSTED_WINDOW = 128000, LOCAL_WINDOW = 32768 };

/* The first match counts. A provider's own list of models corrects these. */
static const struct model_family {
    const char *pattern;
    int64_t context_window, output_limit;
    enum facts_reasoning reasoning;
} families[] = {
    {"claude-3-7-*", 200000, 0, REASONING_BUDGET},
    {"claude-3-5-*", 200000, 8192, REASONING_NONE},
    {"claude-3-*", 200000, 4096, REASONING_NONE},
    {"claude-*-4-[0125]*", 200000, 0, REASONING_BUDGET},
    {"claude-*", 200000, 0, REASONING_ADAPTIVE},
    {"gpt-oss*", HOSTED_WINDOW, 0, REASONING_EFFORT},
    {"*chat*-latest", HOSTED_WINDOW, 0, REASONING_NONE},
    {"gpt-4.1*", 1000000, 0, REASONING_NONE},
    {"gpt-[34]*", HOSTED_WINDOW, 0, REASONING_NONE},
    {"gpt-5.[2-9]*", 272000, 0, REASONING_WIDE_EFFORT},
    {"gpt-5*", 272000, 0, REASONING_EFFORT},
    {"gpt-[6-9]*", 272000, 0, REASONING_WIDE_EFFORT},
    {"o[1-9]*", 200000, 0, REASONING_EFFORT},
    {"gemini-*", 1000000, 0, REASONING_EFFORT},
};

struct facts facts_guess(const char *model, bool is_local)
{
    struct facts facts = {.context_window = HOSTED_WINDOW};
    for (const struct model_family *family = families; family < families + COUNT_OF(families); family++) {
        if (fnmatch(family->pattern, model, 0) == 0) {
            facts = (struct facts){.context_window = family->context_window,
                                   .output_limit = family->output_limit,
                                   .reasoning = family->reasoning};
            break;
        }
    }
    if (is_local) /* there the server's settings decide, not the model */
        facts.context_window = LOCAL_WINDOW;
    return facts;
}

static double dollars(const json_t *price, const char *key)
{
    return json_number_value(json_get(price, json_get(price, key) ? key : "input"));
}

void facts_update(struct facts *facts, const json_t *stated)
{
    facts->context_window = json_get_int(stated, "contextWindow", facts->context_window);
    facts->window_is_known |= json_get(stated, "contextWindow") != NULL;
    facts->output_limit = json_get_int(stated, "outputLimit", facts->output_limit);
    facts->max_output = json_get_int(stated, "maxOutputTokens", facts->max_output);

    const json_t *reasons = json_get(stated, "reasoning"), *price = json_get(stated, "price");
    if (json_is_false(reasons))
        facts->reasoning = REASONING_NONE;
    else if (reasons && facts->reasoning == REASONING_NONE)
        facts->reasoning = REASONING_UNKNOWN;
    if (price)
        facts->price = (struct facts_price){true, dollars(price, "input"), dollars(price, "output"),
                                            dollars(price, "cachedRead"), dollars(price, "cachedWrite")};
}

const char *const *facts_efforts(const struct facts *facts)
{
    static const char *const none[] = {"default", NULL};
    static const char *const usual[] = {"default", "low", "medium", "high", NULL};
    static const char *const adaptive[] = {"default", "low", "medium", "high", "max", NULL};
    static const char *const wide[] = {"default", "low", "medium", "high", "xhigh", NULL};
    switch (facts->reasoning) {
    case REASONING_NONE:
        return none;
    case REASONING_ADAPTIVE:
        return adaptive;
    case REASONING_WIDE_EFFORT:
        return wide;
    default:
        return usual;
    }
}

const char *facts_accepted_effort(const struct facts *facts, const char *effort)
{
    for (const char *const *known = facts_efforts(facts) + 1; *known; known++)
        if (str_equal(*known, effort))
            return *known;
    return NULL;
}
