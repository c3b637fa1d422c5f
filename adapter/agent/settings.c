#include "agent/settings.h"

static const char *picked(const struct session *session, const char *key)
{
    return json_get_string(session_info(session)->settings, key);
}

static bool pick(struct session *session, const char *key, const char *value, struct error *err)
{
    json_auto_t *change = json_pack("{s:o}", key, json_text(value));
    return session_change_settings(session, change, err);
}

const char *mode_description(enum mode mode)
{
    static const char *const descriptions[] = {
        [MODE_ASK] = "Reads in the workspace are free; everything else asks first.",
        [MODE_EDIT] = "Reads and edits in the workspace are free; everything else asks first.",
        [MODE_PLAN] = "Read and plan only; nothing may be changed.",
        [MODE_AUTO] = "Everything runs without asking.",
    };
    return descriptions[mode];
}

enum mode settings_mode(const struct agent *agent, const struct session *session)
{
    enum mode mode;
    return mode_parse(picked(session, "mode"), &mode) ? mode : agent->config->mode;
}

bool settings_set_mode(struct session *session, const char *name, struct error *err)
{
    enum mode mode;
    if (!mode_parse(name, &mode))
        return fail(err, ERR_INVALID, "There is no mode \"%.60s\"; the modes are ask, edit, plan and auto.",
                    name);
    return pick(session, "mode", mode_name(mode), err);
}

char *settings_model(const struct agent *agent, const struct session *session, struct error *err)
{
    const char *name = picked(session, "model");
    char *model = name ? providers_resolve(agent->providers, name, err) : NULL;
    if (str_equal(model, name))
        return model;
    free(model);
    return providers_default_model(agent->providers, err);
}

bool settings_set_model(const struct agent *agent, struct session *session, const char *name,
                        struct error *err)
{
    AUTO_FREE char *model = providers_resolve(agent->providers, name, err);
    if (!model)
        return false;
    AUTO_FREE char *old = settings_model(agent, session, err);
    json_auto_t *change = json_pack("{s:o}", "model", json_text(model));
    /* Failed compactions count against a model only while it stays in use. */
    if (!str_equal(old, model))
        json_put(change, "compactionModel", json_null());
    return session_change_settings(session, change, err);
}

static const char *find_effort(const struct agent *agent, const char *model, const char *name)
{
    const char *const *effort = providers_model_info(agent->providers, model).efforts;
    while (*effort && !str_equal(*effort, name))
        effort++;
    return *effort;
}

const char *settings_effort(const struct agent *agent, const struct session *session, const char *model)
{
    const char *name = picked(session, "effort");
    const char *effort = find_effort(agent, model, name ? name : agent->config->effort);
    return effort ? effort : "default";
}

bool settings_set_effort(const struct agent *agent, struct session *session, const char *name,
                         struct error *err)
{
    AUTO_FREE char *model = settings_model(agent, session, err);
    if (model && !find_effort(agent, model, name))
        return fail(err, ERR_INVALID, "%s has no reasoning effort \"%.60s\".", model, name);
    return model && pick(session, "effort", name, err);
}
