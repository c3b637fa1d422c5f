/* The mode, the model and the options. A hand-over opens a new session in the agent, which must not quietly
 * fall back to its defaults, so each pick is kept as the request that made it. */
#include "base/log.h"
#include "wrap/link.h"

static const struct picker {
    const char *method, *value_key;
    const char *state_key, *current_key; /* where a session's description has the value */
} pickers[] = {
    {"session/set_mode", "modeId", "modes", "currentModeId"},
    {"session/set_model", "modelId", "models", "currentModelId"},
    {"session/set_config_option", "value", NULL, NULL},
};

static const struct picker *const mode_picker = &pickers[0];

static const struct picker *picker_of(const char *method)
{
    for (size_t i = 0; i < COUNT_OF(pickers); i++)
        if (str_equal(pickers[i].method, method))
            return &pickers[i];
    return NULL;
}

bool choice_is_sound(const json_t *choice)
{
    return picker_of(json_get_string(choice, "method")) && json_is_object(json_get(choice, "params"));
}

static char *option_key(const char *id)
{
    return xasprintf("option:%s", id ? id : "");
}

/* The agent changes values too, as when it leaves its planning mode. */
static void follow(struct link *link, const struct picker *picker, const json_t *value)
{
    json_put(json_get(json_get(link->choices, picker->state_key), "params"), picker->value_key,
             json_ref(value));
    json_put(json_get(link->described, picker->state_key), picker->current_key, json_ref(value));
}

static void follow_options(struct link *link, const json_t *options)
{
    if (json_is_array(options))
        json_put(link->described, "configOptions", json_ref(options));
    json_each(options, i, option) {
        AUTO_FREE char *key = option_key(json_get_string(option, "id"));
        const json_t *value = json_get(option, "currentValue");
        json_put(json_get(json_get(link->choices, key), "params"), "value", json_ref(value));
        const json_t *modes = json_get(json_get(link->described, "modes"), "availableModes");
        if (json_member_is(option, "category", "mode") && json_array_find(modes, "id", json_c_string(value)))
            follow(link, mode_picker, value);
    }
}

bool choices_note_request(struct link *link, const char *method, const json_t *params, const json_t *result)
{
    const struct picker *picker = picker_of(method);
    if (!picker)
        return false;
    AUTO_FREE char *key =
        picker->state_key ? xstrdup(picker->state_key) : option_key(json_get_string(params, "configId"));
    json_t *kept = json_shallow_copy(params);
    json_object_del(kept, "sessionId");
    json_object_del(kept, "_meta");
    json_t *choice = json_pack("{s:s,s:o}", "method", method, "params", kept);
    json_object_del(link->choices, key); /* they are repeated in the order in which they were last made */
    json_put(link->choices, key, choice);
    if (picker->state_key)
        follow(link, picker, json_get(kept, picker->value_key));
    follow_options(link, json_get(result, "configOptions"));
    return true;
}

void choices_note_update(struct link *link, const json_t *update)
{
    if (json_member_is(update, "sessionUpdate", "current_mode_update"))
        follow(link, mode_picker, json_get(update, "currentModeId"));
    else if (json_member_is(update, "sessionUpdate", "config_option_update"))
        follow_options(link, json_get(update, "configOptions"));
}

void choices_show(struct link *link)
{
    const json_t *mode = json_get(json_get(link->described, "modes"), "currentModeId");
    const json_t *options = json_get(link->described, "configOptions");
    if (mode)
        encode_update(&link->view->live, "current_mode_update", json_pack("{s:O}", "currentModeId", mode));
    if (options)
        encode_update(&link->view->live, "config_option_update",
                      json_pack("{s:O}", "configOptions", options));
}

void choices_store(struct link *link)
{
    struct session *session = link->view->session;
    struct error err;
    bool stored = store_begin(session_store(session), STORE_WRITE, &err);
    if (stored) {
        stored = session_refresh(session, &err);
        json_t *memory = link_memory(link) ? json_shallow_copy(link_memory(link)) : json_object();
        json_put(memory, "agent", json_text(inner_name(link->wrap->inner)));
        json_put(memory, "choices", json_ref(link->choices));
        json_auto_t *changes = json_pack("{s:o}", "inner", memory);
        stored = store_end(session_store(session), stored && session_change_settings(session, changes, &err),
                           &err);
    }
    if (!stored)
        log_warn("The choice is stored with the next turn. %s", err.text);
}
