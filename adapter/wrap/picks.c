#include "wrap/picks.h"

#include "base/log.h"

struct picks {
    struct link *link;
    json_t *requests;  /* NULL until they are recalled */
    json_t *described; /* as in the agent's answer to session/new */

    json_t *unrepeated; /* the requests that a session has yet to get */
    picks_repeated_fn *on_repeated;
    void *ctx;
};

struct picks *picks_new(struct link *link, const struct picks *source)
{
    struct picks *picks = xmalloc(sizeof *picks);
    *picks = (struct picks){.link = link, .requests = source ? json_deep_copy(source->requests) : NULL};
    return picks;
}

void picks_free(struct picks *picks)
{
    json_decref(picks->requests);
    json_decref(picks->unrepeated);
    json_decref(picks->described);
    free(picks);
}

void picks_recall(struct picks *picks)
{
    const json_t *stored = json_get(link_memory(picks->link), "choices");
    if (!picks->requests)
        picks->requests = json_is_object(stored) ? json_deep_copy(stored) : json_object();
}

const json_t *picks_all(const struct picks *picks)
{
    return json_object_size(picks->requests) ? picks->requests : NULL;
}

void picks_note_description(struct picks *picks, const json_t *result)
{
    json_decref(picks->described);
    picks->described = json_is_object(result) ? json_deep_copy(result) : json_object();
    json_object_del(picks->described, "sessionId");
}

json_t *picks_describe(const struct picks *picks)
{
    return picks->described ? json_shallow_copy(picks->described) : json_object();
}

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

static void repeat_next(struct picks *picks);

static void on_answer(void *ctx, const json_t *result, const json_t *error)
{
    struct picks *picks = ctx;
    const json_t *pick = json_array_get(picks->unrepeated, 0);
    if (!inner_rpc(picks->link->wrap->inner)) {
        picks->on_repeated(picks->ctx, error);
        return;
    }
    if (result)
        picks_note_request(picks, json_get_string(pick, "method"), json_get(pick, "params"), result);
    json_array_remove(picks->unrepeated, 0);
    repeat_next(picks);
}

static void repeat_next(struct picks *picks)
{
    const json_t *pick = json_array_get(picks->unrepeated, 0);
    if (pick)
        inner_send(picks->link->wrap->inner,
                   (struct inner_request){json_get_string(pick, "method"), json_ref(json_get(pick, "params")),
                                          opening_request(picks->link->view), on_answer, picks});
    else
        picks->on_repeated(picks->ctx, NULL);
}

void picks_repeat(struct picks *picks, const char *agents_id, picks_repeated_fn *done, void *ctx)
{
    const char *key;
    json_t *pick;
    json_decref(picks->unrepeated);
    picks->unrepeated = json_array();
    picks->on_repeated = done;
    picks->ctx = ctx;
    json_object_foreach(picks->requests, key, pick) {
        /* An imported file might hold one that could not have been made here. */
        if (!picker_of(json_get_string(pick, "method")) || !json_is_object(json_get(pick, "params")))
            continue;
        json_array_append_new(picks->unrepeated, json_deep_copy(pick));
        json_put(json_get(json_array_last(picks->unrepeated), "params"), "sessionId", json_text(agents_id));
    }
    repeat_next(picks);
}

void picks_stop_repeating(struct picks *picks)
{
    inner_forget(picks->link->wrap->inner, picks);
}

static char *option_key(const char *id)
{
    return xasprintf("option:%s", id ? id : "");
}

/* The agent changes values too, as when it leaves its planning mode. */
static void follow(struct picks *picks, const struct picker *picker, const json_t *value)
{
    json_put(json_get(json_get(picks->requests, picker->state_key), "params"), picker->value_key,
             json_ref(value));
    json_put(json_get(picks->described, picker->state_key), picker->current_key, json_ref(value));
}

static void follow_options(struct picks *picks, const json_t *options)
{
    if (json_is_array(options))
        json_put(picks->described, "configOptions", json_ref(options));
    json_each(options, i, option) {
        AUTO_FREE char *key = option_key(json_get_string(option, "id"));
        const json_t *value = json_get(option, "currentValue");
        json_put(json_get(json_get(picks->requests, key), "params"), "value", json_ref(value));
        const json_t *modes = json_get(json_get(picks->described, "modes"), "availableModes");
        if (json_member_is(option, "category", "mode") && json_array_find(modes, "id", json_c_string(value)))
            follow(picks, mode_picker, value);
    }
}

bool picks_note_request(struct picks *picks, const char *method, const json_t *params, const json_t *result)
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
    json_object_del(picks->requests, key); /* they are repeated in the order in which they were last made */
    json_put(picks->requests, key, choice);
    if (picker->state_key)
        follow(picks, picker, json_get(kept, picker->value_key));
    follow_options(picks, json_get(result, "configOptions"));
    return true;
}

void picks_note_update(struct picks *picks, const json_t *update)
{
    if (json_member_is(update, "sessionUpdate", "current_mode_update"))
        follow(picks, mode_picker, json_get(update, "currentModeId"));
    else if (json_member_is(update, "sessionUpdate", "config_option_update"))
        follow_options(picks, json_get(update, "configOptions"));
}

void picks_show(const struct picks *picks)
{
    const json_t *mode = json_get(json_get(picks->described, "modes"), "currentModeId");
    const json_t *options = json_get(picks->described, "configOptions");
    if (mode)
        encoder_send_update(&picks->link->view->encoder, "current_mode_update",
                            json_pack("{s:O}", "currentModeId", mode));
    if (options)
        encoder_send_update(&picks->link->view->encoder, "config_option_update",
                            json_pack("{s:O}", "configOptions", options));
}

json_t *picks_settings(const struct picks *picks)
{
    return json_pack("{s:{s:o,s:O*}}", "inner", "agent", json_text(inner_name(picks->link->wrap->inner)),
                     "choices", picks_all(picks));
}

void picks_store(struct picks *picks)
{
    struct error err;
    json_auto_t *settings = picks_settings(picks);
    if (!session_change_settings(picks->link->view->session, settings, &err))
        log_warn("The choice is stored with the next turn. %s", err.text);
}
