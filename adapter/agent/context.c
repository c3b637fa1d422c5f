#include "agent/context.h"

#include "agent/choices.h"
#include "agent/memo.h"
#include "agent/pin.h"
#include "message/message.h"
#include "store/turn_reads.h"

enum { LONGEST_TAIL = 20000, RECENT_MESSAGES = 4 };

int64_t context_overhead(const json_t *pin)
{
    AUTO_BUF struct buf tools = {0};
    json_append(&tools, json_get(pin, "tools"));
    return (int64_t)(tools.length + json_string_length(json_get(pin, "system"))) / 4;
}

const json_t *context_summary(const json_t *context)
{
    for (size_t i = json_array_size(context); i--;)
        if (message_role(json_array_get(context, i)) == ROLE_SUMMARY)
            return json_array_get(context, i);
    return NULL;
}

int64_t context_estimate(const json_t *context, size_t first, size_t end)
{
    int64_t tokens = 0;
    for (size_t i = first; i < end; i++)
        if (message_role(json_array_get(context, i)) != ROLE_SUMMARY)
            tokens += message_estimate_tokens(json_array_get(context, i));
    return tokens;
}

/* What the provider counted for the latest reply, plus an estimate for what followed. -1 if none tells. */
static int64_t context_reported(const json_t *context)
{
    size_t count = json_array_size(context);
    for (size_t i = count; i-- && message_role(json_array_get(context, i)) != ROLE_SUMMARY;) {
        const json_t *usage = json_get(json_array_get(context, i), "usage");
        if (json_get_int(usage, "inputTokens", 0))
            return json_get_int(usage, "inputTokens", 0) + json_get_int(usage, "outputTokens", 0) +
                   context_estimate(context, i + 1, count);
    }
    return -1;
}

static bool is_news(const json_t *message)
{
    return message_role(message) == ROLE_USER && !message_is_prompt(message);
}

static bool has_history_before(const json_t *context, size_t cut)
{
    return context_estimate(context, 0, cut) > 0;
}

size_t context_choose_cut(const json_t *context, int64_t limit, bool spare_prompt)
{
    const size_t count = json_array_size(context);
    const int64_t share = context_estimate(context, 0, count) / 4;
    const int64_t room = limit / 4 < LONGEST_TAIL ? limit / 4 : LONGEST_TAIL;

    /* The tail grows backwards a step at a time. It takes the last step if that fits at all, the last turn if
     * there is room, and earlier whole turns only while it stays a small share of the context. */
    size_t cut = count;
    bool has_prompt = false;
    int64_t tokens = 0;
    for (size_t i = count; i--;) {
        const json_t *message = json_array_get(context, i);
        enum role role = message_role(message);
        tokens += context_estimate(context, i, i + 1);
        if (role == ROLE_TOOL || role == ROLE_SUMMARY || is_news(message))
            continue;
        bool is_prompt = role == ROLE_USER;
        bool fits = cut == count ? tokens <= limit / 2 || (spare_prompt && is_prompt)
                                 : tokens <= room && (!has_prompt || tokens <= share);
        if (!fits || (cut < count && i == 0))
            break;
        if (is_prompt || !has_prompt)
            cut = i;
        has_prompt |= is_prompt;
    }
    for (tokens = context_estimate(context, cut, count); cut && is_news(json_array_get(context, cut - 1));
         cut--) {
        tokens += context_estimate(context, cut - 1, cut);
        if (tokens > limit / 2)
            break;
    }
    return has_history_before(context, cut) ? cut : 0;
}

/* context_reported and the estimate of context_tokens, a message at a time. */
struct token_tally {
    int64_t reported, estimate, summary;
};

static bool tally_message(void *ctx, int64_t position, struct span text)
{
    (void)position;
    struct token_tally *tally = ctx;
    json_auto_t *message = json_parse(text.start, text.length, NULL);
    const json_t *usage = json_get(message, "usage");
    const int64_t tokens = message_estimate_tokens(message);
    if (message_role(message) == ROLE_SUMMARY) {
        *tally = (struct token_tally){-1, tally->estimate, tokens};
        return true;
    }
    tally->estimate += tokens;
    if (json_get_int(usage, "inputTokens", 0))
        tally->reported = json_get_int(usage, "inputTokens", 0) + json_get_int(usage, "outputTokens", 0);
    else if (tally->reported >= 0)
        tally->reported += tokens;
    return true;
}

/* Outside a turn the context is not worth its memory: a session that was never compacted may be of any size.
 */
static bool read_use_from_store(const struct conversation *c, int64_t *used, struct error *err)
{
    struct store *store = session_store(c->session);
    struct page_query latest = {.revision = CURRENT_REVISION, .limit = RECENT_MESSAGES, .from = PAGE_LATEST};
    json_auto_t *page = store_read_page(store, session_id(c->session), &latest, err);
    *used = context_reported(json_get(page, "messages"));
    if (*used >= 0)
        return true;
    struct token_tally tally = {.reported = -1};
    if (!store_scan_context(store, session_id(c->session), tally_message, &tally, err) ||
        !pin_read(c->pin, err))
        return false;
    *used = tally.reported >= 0 ? tally.reported
                                : context_overhead(pin_value(c->pin)) + tally.estimate + tally.summary;
    return true;
}

bool context_read_use(const struct conversation *c, int64_t *used, int64_t *size, struct error *err)
{
    AUTO_FREE char *model = choices_model(c->choices, err);
    if (!model)
        return false;
    *size = providers_model_info(c->agent->providers, model).context_window;
    if (runner_state(c->runner) == TURN_QUEUED)
        return read_use_from_store(c, used, err);
    const json_t *context = session_context(c->session, err);
    if (!context || !pin_read(c->pin, err))
        return false;
    *used = context_reported(context);
    if (*used < 0)
        *used = context_tokens(c);
    return true;
}

int64_t context_tokens(const struct conversation *c)
{
    struct error ignored;
    const struct memo_facts *facts = memo_read(c->memo, &ignored);
    int64_t estimate = context_overhead(pin_value(c->pin)) + (facts ? facts->tokens : 0);
    int64_t reported = context_reported(session_context(c->session, &ignored));
    return reported > estimate ? reported : estimate;
}

/* One reply and its results. */
struct context_step {
    size_t at; /* the reply's index */
    const json_t *calls;
    size_t results, failures;
};

/* The step before index `end`. Its `calls` are NULL if the turn has none. */
static struct context_step step_before(const json_t *context, size_t end)
{
    struct context_step step = {0};
    for (step.at = end; step.at-- && !message_is_prompt(json_array_get(context, step.at));) {
        const json_t *message = json_array_get(context, step.at);
        step.calls = json_get(message, "toolCalls");
        if (step.calls)
            break;
        step.results += message_role(message) == ROLE_TOOL;
        step.failures += json_get_bool(message, "isError");
    }
    return step;
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_get(a, key), json_get(b, key));
}

static bool repeats(const json_t *context, struct context_step step, struct context_step last)
{
    bool is_same =
        json_array_size(step.calls) == json_array_size(last.calls) && step.failures == last.failures;
    json_each(step.calls, i, call) {
        const json_t *other = json_array_get(last.calls, i);
        is_same = is_same && agree(call, other, "name") && agree(call, other, "arguments") &&
                  (last.failures || agree(json_array_get(context, step.at + 1 + i),
                                          json_array_get(context, last.at + 1 + i), "content"));
    }
    return is_same;
}

size_t context_count_repeats(const json_t *context, bool *has_failed)
{
    const struct context_step last = step_before(context, json_array_size(context));
    size_t count = 0;
    for (struct context_step step = last; step.calls; step = step_before(context, step.at)) {
        if (repeats(context, step, last))
            count++;
        else if (!last.failures || step.failures < step.results)
            break;
    }
    *has_failed = last.failures;
    return count;
}
