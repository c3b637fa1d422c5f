#include "agent/pin.h"

#include "agent/news.h"
#include "agent/system_prompt.h"
#include "message/message.h"
#include "message/repair.h"

bool pin_read(struct conversation *c, struct error *err)
{
    if (!c->pin)
        c->pin = store_read_pin(session_store(c->session), session_id(c->session), err);
    return c->pin != NULL;
}

/* The tools of a server that is down stay on offer: an outage is no reason to lose the cache. */
static json_t *tools_to_offer(const struct conversation *c)
{
    json_auto_t *defined = toolbox_definitions(c->toolbox, c->parent != NULL);
    json_t *tools = json_shallow_copy(defined);
    json_each(json_get(c->pin, "tools"), i, tool) {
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
static bool mark_old_reasoning(struct conversation *c, struct error *err)
{
    const json_t *context = session_context(c->session, err);
    json_auto_t *refusals = json_object();
    json_each(context, i, message)
        if (json_get(message, "providerData"))
            json_put(refusals, message_id(message), json_integer(REFUSED_PREFIX));
    return context && store_add_refusals(session_store(c->session), session_id(c->session), refusals, err);
}

bool pin_prepare(struct conversation *c, struct error *err)
{
    if (!pin_read(c, err))
        return false;
    const json_t *custom = json_get(session_info(c->session)->settings, "systemPrompt");
    const json_t *pinned_custom = json_get(c->pin, "systemPrompt");
    bool keeps_system =
        json_get_string(c->pin, "system") && (custom == pinned_custom || json_equal(custom, pinned_custom));
    json_auto_t *tools = tools_to_offer(c);
    if (keeps_system && same_tools(tools, json_get(c->pin, "tools")))
        return true;

    json_auto_t *pin = keeps_system
                           ? json_shallow_copy(c->pin)
                           : json_pack("{s:o,s:O*}", "situation", situation_now(c), "systemPrompt", custom);
    if (!keeps_system)
        json_put(pin, "system", system_prompt_make(c, custom, json_get(pin, "situation")));
    json_object_set(pin, "tools", tools);

    struct store *store = session_store(c->session);
    if (!store_begin(store, STORE_WRITE, err) ||
        !store_end(store,
                   store_set_pin(store, session_id(c->session), pin, err) &&
                       (json_is_null(c->pin) || mark_old_reasoning(c, err)),
                   err))
        return false;
    json_decref(c->pin);
    c->pin = json_incref(pin);
    return true;
}
