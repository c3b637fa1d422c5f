#include "provider/facts.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "provider/failure.h"
#include "provider/optional.h"

enum { HOSTED_WINDOW = 128000, LOCAL_WINDOW = 32768 };

static const char *const effort_names[] = {"none", "minimal", "low", "medium", "high", "xhigh", "max"};
enum { LOW = 1 << 2, MEDIUM = 1 << 3, HIGH = 1 << 4, XHIGH = 1 << 5, MAX_EFFORT = 1 << 6 };
enum { USUAL_EFFORTS = LOW | MEDIUM | HIGH };

/* The first match counts. A provider's own list of models corrects these. A "?" stands for a dash or a dot,
 * since resellers write Claude's versions in both ways. */
static const struct model_family {
    const char *pattern;
    int64_t context_window, output_limit;
    enum facts_reasoning reasoning;
    unsigned efforts;
} families[] = {
    {"claude-3?7-*", 200000, 0, REASONING_BUDGET, USUAL_EFFORTS},
    {"claude-3?5-*", 200000, 8192, REASONING_NONE, USUAL_EFFORTS},
    {"claude-3-*", 200000, 4096, REASONING_NONE, USUAL_EFFORTS},
    {"claude*-4[-.@][0125]*", 200000, 0, REASONING_BUDGET, USUAL_EFFORTS},
    {"claude-*-4", 200000, 0, REASONING_BUDGET, USUAL_EFFORTS},
    {"claude-4-[a-z]*", 200000, 0, REASONING_BUDGET, USUAL_EFFORTS},
    {"claude-*", 200000, 0, REASONING_ADAPTIVE, USUAL_EFFORTS | MAX_EFFORT},
    {"gpt-oss*", HOSTED_WINDOW, 0, REASONING_EFFORT, USUAL_EFFORTS},
    {"*chat*-latest", HOSTED_WINDOW, 0, REASONING_NONE, USUAL_EFFORTS},
    {"gpt-4.1*", 1000000, 0, REASONING_NONE, USUAL_EFFORTS},
    {"gpt-[34]*", HOSTED_WINDOW, 0, REASONING_NONE, USUAL_EFFORTS},
    {"gpt-5.[2-9]*", 272000, 0, REASONING_EFFORT, USUAL_EFFORTS | XHIGH},
    {"gpt-5*", 272000, 0, REASONING_EFFORT, USUAL_EFFORTS},
    {"gpt-[6-9]*", 272000, 0, REASONING_EFFORT, USUAL_EFFORTS | XHIGH},
    {"o[1-9]*", 200000, 0, REASONING_EFFORT, USUAL_EFFORTS},
    {"gemini-*", 1000000, 0, REASONING_EFFORT, USUAL_EFFORTS},
    {"grok-4*", 256000, 0, REASONING_UNKNOWN, USUAL_EFFORTS},
    {"kimi-k[3-9]*", 1000000, 0, REASONING_UNKNOWN, LOW | HIGH | MAX_EFFORT},
    {"glm-5.[2-9]*", 1000000, 0, REASONING_UNKNOWN, LOW | HIGH | MAX_EFFORT},
    {"*", HOSTED_WINDOW, 0, REASONING_UNKNOWN, USUAL_EFFORTS},
};

/* Without what OpenRouter ("anthropic/"), Bedrock ("us.anthropic.", "openai.") or a gateway puts first. */
static const char *bare_name(const char *name)
{
    const char *slash = strrchr(name, '/'), *claude = strstr(name, "claude-");
    if (claude)
        return claude;
    name = slash ? slash + 1 : name;
    for (size_t letters; name[letters = strspn(name, "abcdefghijklmnopqrstuvwxyz")] == '.';)
        name += letters + 1;
    return name;
}

struct facts facts_guess(const char *model, bool is_local)
{
    AUTO_FREE char *lower = xstrdup(model);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *name = bare_name(lower);
    const struct model_family *family = families;
    while (fnmatch(family->pattern, name, 0) != 0 && family < families + COUNT_OF(families) - 1)
        family++;
    /* A local model only borrows the name. */
    bool is_claude =
        !is_local && (str_starts(name, "claude-") || failure_mentions(lower, "anthropic/|anthropic."));
    return (struct facts){
        .maker = is_claude ? MAKER_ANTHROPIC
                 : failure_mentions(name, "mistral|ministral|magistral|devstral|codestral|ixtral")
                     ? MAKER_MISTRAL
                     : MAKER_OTHER,
        .context_window = is_local ? LOCAL_WINDOW : family->context_window, /* the server's settings decide */
        .output_limit = family->output_limit,
        .reasoning = family->reasoning,
        .efforts = family->efforts};
}

static double dollars(const json_t *price, const char *key)
{
    return json_number_value(json_get(price, json_get(price, key) ? key : "input"));
}

static bool update_count(int64_t *count, const json_t *stated, const char *key)
{
    int64_t value = json_get_int(stated, key, 0);
    bool is_sane = value > 0 && value <= INT32_MAX;
    if (is_sane)
        *count = value;
    return is_sane;
}

static void update_reasoning(struct facts *facts, const json_t *stated)
{
    const json_t *reasons = json_get(stated, "reasoning"), *efforts = json_get(stated, "efforts");
    if (json_is_array(efforts)) {
        facts->efforts = 0;
        json_each(efforts, i, effort)
            for (size_t bit = 0; bit < COUNT_OF(effort_names); bit++)
                if (json_is_string(effort) && strcasecmp(json_string_value(effort), effort_names[bit]) == 0)
                    facts->efforts |= 1U << bit;
    }
    if (json_is_false(reasons))
        facts->reasoning = REASONING_NONE;
    else if (json_get(stated, "thinking"))
        facts->reasoning =
            json_member_is(stated, "thinking", "adaptive") ? REASONING_ADAPTIVE : REASONING_BUDGET;
    else if ((reasons || efforts) && facts->reasoning == REASONING_NONE)
        facts->reasoning = REASONING_UNKNOWN;
}

void facts_update(struct facts *facts, const json_t *stated)
{
    facts->window_is_known |= update_count(&facts->context_window, stated, "contextWindow");
    update_count(&facts->output_limit, stated, "outputLimit");
    update_count(&facts->max_output, stated, "maxOutputTokens");
    update_reasoning(facts, stated);
    const json_t *price = json_get(stated, "price");
    if (json_is_object(price))
        facts->price = (struct facts_price){true, dollars(price, "input"), dollars(price, "output"),
                                            dollars(price, "cachedRead"), dollars(price, "cachedWrite")};
}

void facts_refuse(struct facts *facts, const char *name)
{
    for (size_t bit = 0; bit < COUNT_OF(effort_names); bit++)
        if (str_equal(name, effort_names[bit]))
            facts->efforts &= ~(1U << bit);
    for (enum optional_field field = 0; field < OPTIONAL_COUNT; field++)
        if (str_equal(name, optional_name(field)))
            facts->refused_fields |= 1U << field;
}

const char *const *facts_efforts(const struct facts *facts)
{
    /* One list for each set of efforts, so that a caller can keep its pointer. */
    static const char *lists[1U << COUNT_OF(effort_names)][COUNT_OF(effort_names) + 2];
    unsigned efforts = facts->reasoning == REASONING_NONE ? 0 : facts->efforts;
    const char **next = lists[efforts];
    *next++ = "default";
    for (size_t bit = 0; bit < COUNT_OF(effort_names); bit++)
        if (efforts & 1U << bit)
            *next++ = effort_names[bit];
    return lists[efforts];
}

const char *facts_accepted_effort(const struct facts *facts, const char *effort)
{
    for (const char *const *known = facts_efforts(facts) + 1; *known; known++)
        if (str_equal(*known, effort))
            return *known;
    return NULL;
}
