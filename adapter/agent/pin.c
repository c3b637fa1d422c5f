#include "agent/pin.h"

#include "agent/situation.h"
#include "agent/system_prompt.h"
#include "message/message.h"
#include "message/repair.h"

struct pin {
    const struct conversation *c;
    json_t *value;    /* NULL until it has been read */
    int64_t revision; /* the last at which `value` was known to be the stored one */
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
}

void pin_check(struct pin *pin)
{
    if (session_info(pin->c->session)->revision == pin->revision)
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

bool pin_prepare(struct pin *pin, struct error *err)
{
    const struct conversation *c = pin->c;
    if (!pin_read(pin, err))
        return false;
    const json_t *custom = json_get(session_info(c->session)->settings, "systemPrompt");
    const json_t *pinned_custom = json_get(pin->value, "systemPrompt");
    bool keeps_system = json_get_string(pin->value, "system") &&
                        (custom == pinned_custom || json_equal(custom, pinned_custom));
    json_auto_t *tools = tools_to_offer(c);
    if (keeps_system && same_tools(tools, json_get(pin->value, "tools")))
        return true;

    json_auto_t *value = keeps_system
                             ? json_shallow_copy(pin->value)
                             : json_pack("{s:o,s:O*}", "situation", situation_now(c), "systemPrompt", custom);
    if (!keeps_system)
        json_put(value, "system", system_prompt_make(c, custom, json_get(value, "situation")));
    json_object_set(value, "tools", tools);

    json_auto_t *refusals = json_is_null(pin->value) ? json_object() : refuse_old_reasoning(c, err);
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
