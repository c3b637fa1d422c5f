#include "agent/pin.h"

#include <ctype.h>
#include <string.h>

#include "agent/situation.h"
#include "agent/system_prompt.h"
#include "message/message.h"
#include "message/repair.h"
#include "provider/failure.h"

enum { SAFE_TOOL_COUNT = 128, NAMED_TOOLS = 20 }; /* OpenAI's Chat Completions and Groq take no more */
enum { LOWEST_TOOL_LIMIT = 16 }; /* a lower number is about something else, and would cost built-in tools */

struct pin {
    const struct conversation *c;
    json_t *value;                /* NULL until it has been read */
    int64_t revision, redactions; /* the session's, when `value` was last known to be the stored one */
    enum { TRIAL_NONE, TRIAL_RUNNING, TRIAL_FAILED } trial; /* of fewer tools */
    size_t tried_limit;
};

struct pin *pin_new(const struct conversation *c)
{
    struct pin *pin = xmalloc(sizeof *pin);
    *pin = (struct pin){.c = c};
    return pin;
}

void pin_free(struct pin *pin)
{
    json_decref(pin->value);
    free(pin);
}

bool pin_read(struct pin *pin, struct error *err)
{
    if (!pin->value)
        pin->value = store_read_pin(session_store(pin->c->session), session_id(pin->c->session), err);
    return pin->value != NULL;
}

const json_t *pin_value(const struct pin *pin)
{
    return pin->value;
}

void pin_note_current(struct pin *pin)
{
    pin->revision = session_info(pin->c->session)->revision;
    pin->redactions = session_info(pin->c->session)->redactions;
}

void pin_check(struct pin *pin)
{
    const struct session_info *info = session_info(pin->c->session);
    if (info->revision == pin->revision && info->redactions == pin->redactions)
        return;
    json_decref(pin->value);
    pin->value = NULL;
}

/* The tools of a server that is down stay on offer: an outage is no reason to lose the cache. */
static json_t *tools_to_offer(const struct conversation *c)
{
    json_auto_t *defined = toolbox_definitions(c->toolbox, c->parent != NULL);
    json_t *tools = json_shallow_copy(defined);
    json_each(json_get(pin_value(c->pin), "tools"), i, tool) {
        const char *name = json_get_string(tool, "name");
        if (name && !json_array_find(tools, "name", name) && mcp_is_unavailable(c->mcp, name) &&
            !toolbox_denies(c->toolbox, name))
            json_array_append(tools, tool);
    }
    return tools;
}

/* Of "mcp__SERVER__", or 0 for a built-in tool. */
static size_t server_prefix_length(const char *name)
{
    const char *end = str_starts(name, "mcp__") ? strstr(name + strlen("mcp__"), "__") : NULL;
    return end ? (size_t)(end - name) + strlen("__") : 0;
}

/* Each server gets an equal share of the room, so that a large one does not push out a small one. */
static json_t *within_limit(const json_t *tools, size_t limit)
{
    json_auto_t *seen = json_object(); /* {prefix: count} */
    AUTO_FREE int64_t *places = xzalloc((json_array_size(tools) + 1) * sizeof *places);
    json_each(tools, i, tool) {
        const char *name = json_get_string(tool, "name");
        AUTO_FREE char *prefix = xmemdup(name, server_prefix_length(name));
        places[i] = *prefix ? json_get_int(seen, prefix, 0) + 1 : 0;
        json_put(seen, prefix, json_integer(places[i]));
    }
    json_t *kept = json_shallow_copy(tools);
    while (json_array_size(kept) > limit) {
        size_t last = 0;
        for (size_t i = 0; i < json_array_size(kept); i++)
            last = places[i] >= places[last] ? i : last;
        json_array_remove(kept, last);
        memmove(&places[last], &places[last + 1], (json_array_size(kept) - last) * sizeof *places);
    }
    return kept;
}

/* As in "got 141 tools, but the maximum is 64": of the numbers that stand alone, the greatest that would
 * help. */
static size_t limit_named_in(const char *refusal, size_t offered)
{
    const bool speaks_of_limit = failure_mentions(refusal, "max|most|limit|exceed|too many|more than|up to");
    size_t limit = 0;
    for (const char *at = refusal; speaks_of_limit && (at = strpbrk(at, " (="));) {
        char *end = NULL;
        const size_t number = isdigit((unsigned char)*++at) ? strtoul(at, &end, 10) : 0;
        if (number > limit && number < offered && number >= LOWEST_TOOL_LIMIT && number <= SAFE_TOOL_COUNT &&
            strchr(" .,;)\"", *end) && !str_starts(end, " char"))
            limit = number;
    }
    return limit ? limit : SAFE_TOOL_COUNT;
}

bool pin_try_fewer_tools(struct pin *pin, const char *refusal)
{
    const size_t offered = json_array_size(json_get(pin->value, "tools")),
                 limit = limit_named_in(refusal, offered);
    if (offered <= limit || (pin->trial == TRIAL_RUNNING && pin->tried_limit <= limit))
        return false;
    pin->trial = TRIAL_RUNNING;
    pin->tried_limit = limit;
    return true;
}

static void report_left_out(const struct pin *pin)
{
    json_auto_t *all = tools_to_offer(pin->c);
    AUTO_BUF struct buf names = {0};
    size_t count = 0;
    json_each(all, i, tool) {
        const char *name = json_get_string(tool, "name");
        if (!json_array_find(json_get(pin->value, "tools"), "name", name) && count++ < NAMED_TOOLS)
            buf_printf(&names, "%s%s", names.length ? ", " : "", name);
    }
    runner_notify(
        pin->c->runner,
        "The provider refused %zu tools, so this model gets %zu. Left out: %s%s. To choose, deny the "
        "tools that you do not need under `permissions` in the configuration.",
        json_array_size(all), pin->tried_limit, buf_text(&names), count > NAMED_TOOLS ? " and more" : "");
}

void pin_end_trial(struct pin *pin, bool helped)
{
    if (pin->trial != TRIAL_RUNNING)
        return;
    pin->trial = helped ? TRIAL_NONE : TRIAL_FAILED;
    if (helped)
        report_left_out(pin);
}

/* {prefix: text} for the servers whose tools are offered. As with tools, one that is down keeps its own. */
static json_t *instructions_for(const struct pin *pin, const json_t *tools)
{
    json_auto_t *given = mcp_instructions(pin->c->mcp);
    const json_t *pinned = json_get(json_get(pin->value, "servers"), "instructions");
    json_t *instructions = json_object();
    json_each(tools, i, tool) {
        const char *name = json_get_string(tool, "name");
        AUTO_FREE char *prefix = xmemdup(name, server_prefix_length(name));
        const bool is_unknown = !json_get(given, prefix) && mcp_is_unavailable(pin->c->mcp, prefix);
        json_put(instructions, prefix, json_ref(json_get(is_unknown ? pinned : given, prefix)));
    }
    return instructions;
}

/* They end the system prompt, from the offset `servers.at` on, so that they can change by themselves. */
static void put_instructions(json_t *value, const json_t *instructions)
{
    AUTO_BUF struct buf system = {0};
    buf_add_json_text(&system, json_get(value, "system"));
    const size_t at = (size_t)json_get_int(json_get(value, "servers"), "at", (int64_t)system.length);
    buf_truncate(&system, at < system.length ? at : system.length);
    json_object_del(value, "servers");
    if (json_object_size(instructions))
        json_put(value, "servers",
                 json_pack("{s:I,s:O}", "at", (json_int_t)system.length, "instructions", instructions));
    const char *prefix;
    json_t *text;
    json_object_foreach((json_t *)instructions, prefix, text)
        buf_printf(&system, "\n# What the MCP server behind %s* says about its tools\n\n%s\n", prefix,
                   json_string_value(text));
    json_put(value, "system", json_text_of(&system));
}

static bool same_instructions(const json_t *value, const json_t *instructions)
{
    const json_t *pinned = json_get(json_get(value, "servers"), "instructions");
    return pinned ? json_equal(pinned, instructions) : !json_object_size(instructions);
}

static bool same_tools(const json_t *a, const json_t *b)
{
    json_each(a, i, tool)
        if (!json_equal(tool, json_array_find(b, "name", json_get_string(tool, "name"))))
            return false;
    return json_array_size(a) == json_array_size(b);
}

/* Some providers bind reasoning to the prefix that it was made under. */
static json_t *refuse_old_reasoning(const struct conversation *c, struct error *err)
{
    const json_t *context = session_context(c->session, err);
    json_t *refusals = context ? json_object() : NULL;
    json_each(context, i, message)
        if (json_get(message, "providerData"))
            json_put(refusals, message_id(message), json_integer(REFUSED_PREFIX));
    return refusals;
}

bool pin_prepare(struct pin *pin, const char *model, struct error *err)
{
    const struct conversation *c = pin->c;
    if (!pin_read(pin, err))
        return false;
    const json_t *custom = json_get(session_info(c->session)->settings, "systemPrompt");
    const json_t *pinned_custom = json_get(pin->value, "systemPrompt");
    bool keeps_system = json_get_string(pin->value, "system") &&
                        (custom == pinned_custom || json_equal(custom, pinned_custom));
    const bool is_limited = pin->trial == TRIAL_RUNNING ||
                            (pin->trial == TRIAL_NONE && json_member_is(pin->value, "toolLimitOf", model));
    const size_t limit = pin->trial == TRIAL_RUNNING
                             ? pin->tried_limit
                             : (size_t)json_get_int(pin->value, "toolLimit", SAFE_TOOL_COUNT);
    json_auto_t *all = tools_to_offer(c);
    json_auto_t *tools = is_limited ? within_limit(all, limit) : json_ref(all);
    json_auto_t *instructions =
        json_member_is(custom, "mode", "override") ? json_object() : instructions_for(pin, tools);
    if (keeps_system && same_tools(tools, json_get(pin->value, "tools")) &&
        same_instructions(pin->value, instructions))
        return true;

    json_auto_t *value = keeps_system
                             ? json_shallow_copy(pin->value)
                             : json_pack("{s:o,s:O*}", "situation", situation_now(c), "systemPrompt", custom);
    if (!keeps_system)
        json_put(value, "system", system_prompt_make(c, custom, json_get(value, "situation")));
    json_object_set(value, "tools", tools);
    put_instructions(value, instructions);
    json_object_del(value, "toolLimitOf");
    json_put(value, "toolLimitOf", is_limited ? json_text(model) : NULL);
    json_object_del(value, "toolLimit");
    json_put(value, "toolLimit", is_limited ? json_integer((json_int_t)limit) : NULL);

    /* A redaction drops a pin that held the text, so the next one may not be the first. */
    const bool is_first = json_is_null(pin->value) && !session_info(c->session)->redactions;
    json_auto_t *refusals = is_first ? json_object() : refuse_old_reasoning(c, err);
    json_auto_t *stored =
        refusals
            ? session_commit(c->session, &(struct session_change){.pin = value, .refusals = refusals}, err)
            : NULL;
    if (!stored)
        return false;
    json_decref(pin->value);
    pin->value = json_incref(value);
    return true;
}
