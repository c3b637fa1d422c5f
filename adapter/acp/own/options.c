/* The editor's pickers: mode, model and reasoning effort. They are flat selects, which every editor can show.
 */
#include <ctype.h>

#include "acp/own/methods.h"
#include "acp/params.h"

static json_t *choice(const char *key, const char *value, const char *description)
{
    AUTO_FREE char *name = xstrdup(value);
    *name = (char)toupper((unsigned char)*name);
    return json_pack("{s:s,s:s,s:s*}", key, value, "name", name, "description", description);
}

static json_t *mode_choices(const char *key)
{
    json_t *choices = json_array();
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        json_array_append_new(choices, choice(key, mode_name(mode), choices_describe_mode(mode)));
    return choices;
}

static json_t *model_choices(const struct agent *agent, const char *current)
{
    json_auto_t *models = providers_models(agent->providers);
    json_t *choices = json_array();
    if (!json_array_find(models, "id", current))
        json_array_append_new(
            choices, json_pack("{s:o,s:o}", "value", json_text(current), "name", json_text(current)));
    json_each(models, i, model)
        json_array_append_new(
            choices, json_pack("{s:O,s:O}", "value", json_get(model, "id"), "name", json_get(model, "name")));
    return choices;
}

static json_t *effort_choices(const struct agent *agent, const char *model)
{
    json_t *choices = json_array();
    for (const char *const *effort = providers_model_info(agent->providers, model).efforts; *effort; effort++)
        json_array_append_new(choices, choice("value", *effort, NULL));
    return choices;
}

static json_t *picker(const struct view *view, const char *id, const char *name, const char *category,
                      const char *current, json_t *choices)
{
    return json_pack("{s:s,s:s,s:s,s:s,s:o,s:o}", view->encoder.dialect->option_id_key, id, "name", name,
                     "category", category, "type", "select", "currentValue", json_text(current), "options",
                     choices);
}

static const char *current_mode(const struct view *view)
{
    return mode_name(choices_mode(conversation_choices(view->engine)));
}

static json_t *options_of(const struct view *view)
{
    const struct agent *agent = own_agent_of(view->server);
    json_t *options =
        json_pack("[o]", picker(view, "mode", "Mode", "mode", current_mode(view), mode_choices("value")));
    const struct choices *choices = conversation_choices(view->engine);
    AUTO_FREE char *model = choices_model_name(choices);
    if (model) {
        json_array_append_new(options,
                              picker(view, "model", "Model", "model", model, model_choices(agent, model)));
        json_array_append_new(options, picker(view, "effort", "Reasoning effort", "thought_level",
                                              choices_effort(choices, model), effort_choices(agent, model)));
    }
    return options;
}

json_t *options_describe_session(const struct view *view)
{

    json_t *result = json_pack("{s:o}", "configOptions", options_of(view));
    if (view->server->client.version == 1)
        json_put(result, "modes",
                 json_pack("{s:s,s:o}", "currentModeId", current_mode(view), "availableModes",
                           mode_choices("id")));
    return result;
}

void options_show(struct view *view, bool with_mode)
{
    encoder_send_update(&view->encoder, "config_option_update",
                        json_pack("{s:o}", "configOptions", options_of(view)));
    if (with_mode && view->server->client.version == 1)
        encoder_send_update(&view->encoder, "current_mode_update",
                            json_pack("{s:s}", "currentModeId", current_mode(view)));
}

static bool set_option(struct view *view, const char *id, const char *value, struct error *err)
{
    struct choices *choices = conversation_choices(view->engine);
    bool ok = str_equal(id, "mode")    ? choices_pick_mode(choices, value, err)
              : str_equal(id, "model") ? choices_pick_model(choices, value, err)
              : str_equal(id, "effort")
                  ? choices_pick_effort(choices, value, err)
                  : fail(err, ERR_INVALID,
                         "There is no option \"%.60s\"; the options are mode, model and effort.", id);
    if (ok)
        options_show(view, str_equal(id, "mode"));
    return ok;
}

/* A picker's value is one of its choices, or a full name. Any other word would pass for the name of a model.
 */
static bool check_model_choice(const struct view *view, const char *value, struct error *err)
{
    const struct agent *agent = own_agent_of(view->server);
    AUTO_FREE char *model = providers_resolve(agent->providers, value, err);
    json_auto_t *known = providers_models(agent->providers);
    return model && (str_equal(model, value) || json_array_find(known, "id", model) ||
                     fail(err, ERR_INVALID,
                          "\"%.100s\" is not one of the models; name it in full, as provider/model.", value));
}

bool options_set(const struct call *call, struct error *err)
{
    const char *id, *value;
    struct view *view = view_of_call(call, err);
    return view && param_string(call->params, "configId", REQUIRED, &id, err) &&
           param_string(call->params, "value", REQUIRED, &value, err) &&
           (!str_equal(id, "model") || check_model_choice(view, value, err)) &&
           set_option(view, id, value, err) &&
           call_reply(call, json_pack("{s:o}", "configOptions", options_of(view)));
}

static bool set_from(const struct call *call, const char *key, const char *id, struct error *err)
{
    const char *value;
    struct view *view = view_of_call(call, err);
    return view && param_string(call->params, key, REQUIRED, &value, err) &&
           set_option(view, id, value, err) && call_reply(call, json_object());
}

bool options_set_mode(const struct call *call, struct error *err)
{
    return set_from(call, "modeId", "mode", err);
}

bool options_set_model(const struct call *call, struct error *err)
{
    return set_from(call, "modelId", "model", err);
}
