/* The editor's pickers: mode, model and reasoning effort. They are flat selects, which every editor can show.
 */
#include <ctype.h>

#include "acp/own/worker.h"
#include "acp/params.h"
#include "agent/settings.h"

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
        json_array_append_new(choices, choice(key, mode_name(mode), mode_description(mode)));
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
    return json_pack("{s:s,s:s,s:s,s:s,s:o,s:o}", view->live.dialect->option_id_key, id, "name", name,
                     "category", category, "type", "select", "currentValue", json_text(current), "options",
                     choices);
}

static const char *current_mode(const struct view *view)
{
    return mode_name(settings_mode(agent_of(view->server), view->session));
}

json_t *options_of(const struct view *view)
{
    const struct agent *agent = agent_of(view->server);
    json_t *options =
        json_pack("[o]", picker(view, "mode", "Mode", "mode", current_mode(view), mode_choices("value")));
    struct error no_model;
    AUTO_FREE char *model = settings_model(agent, view->session, &no_model);
    if (model) {
        json_array_append_new(options,
                              picker(view, "model", "Model", "model", model, model_choices(agent, model)));
        json_array_append_new(options, picker(view, "effort", "Reasoning effort", "thought_level",
                                              settings_effort(agent, view->session, model),
                                              effort_choices(agent, model)));
    }
    return options;
}

json_t *options_describe_session(const struct view *view)
{
    const struct worker *worker = view->worker;
    json_t *result = json_pack("{s:o}", "configOptions", options_of(view));
    if (view->server->client.version == 1) {
        json_put(result, "modes",
                 json_pack("{s:s,s:o}", "currentModeId", current_mode(view), "availableModes",
                           mode_choices("id")));
    } else {
        json_auto_t *commands = conversation_commands(worker->conversation);
        json_put(result, "availableCommands", encoder_commands(&view->live, commands));
    }
    return result;
}

void options_show(struct view *view, bool with_mode)
{
    encode_update(&view->live, "config_option_update", json_pack("{s:o}", "configOptions", options_of(view)));
    if (with_mode && view->server->client.version == 1)
        encode_update(&view->live, "current_mode_update",
                      json_pack("{s:s}", "currentModeId", current_mode(view)));
}

static bool set_option(struct view *view, const char *id, const char *value, struct error *err)
{
    const struct agent *agent = agent_of(view->server);
    bool ok = str_equal(id, "mode")    ? settings_set_mode(view->session, value, err)
              : str_equal(id, "model") ? settings_set_model(agent, view->session, value, err)
              : str_equal(id, "effort")
                  ? settings_set_effort(agent, view->session, value, err)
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
    const struct agent *agent = agent_of(view->server);
    AUTO_FREE char *model = providers_resolve(agent->providers, value, err);
    json_auto_t *known = providers_models(agent->providers);
    return model && (str_equal(model, value) || json_array_find(known, "id", model) ||
                     fail(err, ERR_INVALID,
                          "\"%.100s\" is not one of the models; name it in full, as provider/model.", value));
}

bool on_set_config_option(const struct call *call, struct error *err)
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

bool on_set_mode(const struct call *call, struct error *err)
{
    return set_from(call, "modeId", "mode", err);
}

bool on_set_model(const struct call *call, struct error *err)
{
    return set_from(call, "modelId", "model", err);
}
