#include "agent/choices.h"

#include <string.h>

#include "base/digest.h"

enum { RECENT_MESSAGES = 20 };

struct choices {
    struct agent *agent;
    struct session *session;
    enum mode mode;
    char *model;        /* NULL: the default */
    bool needs_address; /* the model was reached through --base-url, STET_BASE_URL or a gateway's variable */
    char *effort;
    char *warned_model; /* the user knows that it lacks the effort */
};

static const struct {
    int freedom;
    const char *description;
} modes[] = {
    [MODE_PLAN] = {0,
                   "Read and plan only; nothing may be changed. Commands run only in a read-only sandbox."},
    [MODE_ASK] = {1, "Reads in the workspace are free; everything else asks first."},
    [MODE_EDIT] = {2, "Reads and edits in the workspace are free; everything else asks first."},
    [MODE_SANDBOX] =
        {3, "Edits in the workspace are free, and so are commands, in a sandbox: it has no network and "
            "a /tmp of its own, hides keys, and writes only in the workspace, but not in .git."},
    [MODE_AUTO] = {4, "Everything runs without asking."},
};

const char *choices_describe_mode(enum mode mode)
{
    return modes[mode].description;
}

static enum mode stricter(enum mode a, enum mode b)
{
    return modes[a].freedom < modes[b].freedom ? a : b;
}

/* What this process was told */

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool names_mode(const struct config *config)
{
    return config->flags.mode || variable("STET_MODE");
}

static bool flags_name_model(const struct config *config)
{
    return config->flags.model || config->flags.provider || config->flags.base_url || config->flags.script;
}

/* A digest of the variables that name a model, or NULL if none is set. People leave them in a shell's profile
 * as their default, so they name a model for a session only if they have changed since its last prompt. */
static json_t *environment_digest(void)
{
    static const char *const names[] = {"STET_PROVIDER", "STET_MODEL", "STET_BASE_URL", "STET_SCRIPT"};
    AUTO_BUF struct buf all = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (variable(names[i]))
            buf_printf(&all, "%s=%s\n", names[i], variable(names[i]));
    return all.length ? json_textf("%.16s", digest_of(all.data, all.length).hex) : NULL;
}

static bool names_model(const struct config *config, const json_t *used)
{
    json_auto_t *environment = environment_digest();
    return flags_name_model(config) ||
           (environment && !json_equal(environment, json_get(used, "environment")));
}

/* What the session remembers */

/* Release 1 noted no model for a session, but each reply names its own. The pin tells that stet made them. */
static char *model_of_last_reply(struct session *session)
{
    struct error ignored; /* the turn reads them too, and reports it */
    struct store *store = session_store(session);
    if (!session_info(session)->message_count || !str_equal(session_info(session)->agent, "stet"))
        return NULL;
    struct page_query latest = {.revision = CURRENT_REVISION, .limit = RECENT_MESSAGES, .from = PAGE_LATEST};
    json_auto_t *pin = store_read_pin(store, session_id(session), &ignored);
    json_auto_t *page =
        json_is_object(pin) ? store_read_page(store, session_id(session), &latest, &ignored) : NULL;
    const char *model = NULL;
    json_each(json_get(page, "messages"), i, message)
        if (json_get_string(message, "model") && strchr(json_get_string(message, "model"), '/'))
            model = json_get_string(message, "model");
    return xstrdup(model);
}

static void read_session(struct choices *choices)
{
    const struct config *config = choices->agent->config;
    const json_t *settings = session_info(choices->session)->settings, *used = json_get(settings, "used");
    if (!mode_parse(json_get_string(settings, "mode"), &choices->mode) &&
        (names_mode(config) || !mode_parse(json_get_string(used, "mode"), &choices->mode)))
        choices->mode = config->mode;
    str_assign(&choices->effort,
               choices->agent->config->flags.effort ? NULL : json_get_string(settings, "effort"));

    const char *picked = json_get_string(settings, "model");
    free(choices->model);
    choices->model = picked                      ? xstrdup(picked)
                     : names_model(config, used) ? NULL
                     : used                      ? xstrdup(json_get_string(used, "model"))
                                                 : model_of_last_reply(choices->session);
    choices->needs_address = json_member_is(used, "model", choices->model) && json_get_bool(used, "address");
}

struct choices *choices_new(struct agent *agent, struct session *session)
{
    struct choices *choices = xmalloc(sizeof *choices);
    *choices = (struct choices){.agent = agent, .session = session};
    read_session(choices);
    return choices;
}

void choices_free(struct choices *choices)
{
    free(choices->model);
    free(choices->effort);
    free(choices->warned_model);
    free(choices);
}

bool choices_follow(struct choices *choices, struct buf *changes)
{
    const enum mode shown_mode = choices->mode;
    AUTO_FREE char *shown_model = choices_model_name(choices);
    AUTO_FREE char *shown_effort = xstrdup(choices->effort);
    read_session(choices);
    choices->mode = stricter(choices->mode, shown_mode);
    AUTO_FREE char *model = choices_model_name(choices);
    if (choices->mode != shown_mode)
        buf_printf(changes, "The mode was changed to %s in another window.", mode_name(choices->mode));
    if (model && shown_model && !str_equal(model, shown_model))
        buf_printf(changes, "%sThe model was changed to %s in another window.", changes->length ? " " : "",
                   model);
    return changes->length ||
           ((shown_effort || choices->effort) && !str_equal(shown_effort, choices->effort));
}

void choices_note_use(const struct choices *choices, json_t *settings)
{
    const struct config *config = choices->agent->config;
    AUTO_FREE char *model = choices_model_name(choices);
    bool has_address = choices->needs_address ||
                       (!choices->model && (config->flags.base_url || variable("STET_BASE_URL"))) ||
                       providers_model_info(choices->agent->providers, model).is_at_gateway;
    json_auto_t *used =
        json_pack("{s:s,s:o,s:o*,s:o*}", "mode", mode_name(choices->mode), "model", json_text(model),
                  "environment", environment_digest(), "address", has_address ? json_true() : NULL);
    if (!json_equal(used, json_get(session_info(choices->session)->settings, "used")))
        json_object_set(settings, "used", used);
}

/* Reading */

enum mode choices_mode(const struct choices *choices)
{
    return choices->mode;
}

char *choices_model(const struct choices *choices, struct error *err)
{
    const struct agent *agent = choices->agent;
    if (!choices->model)
        return providers_default_model(agent->providers, err);
    AUTO_FREE char *model = providers_resolve(agent->providers, choices->model, err);
    if (str_equal(model, choices->model) && (!choices->needs_address || agent->config->base_url ||
                                             providers_model_info(agent->providers, model).is_at_gateway))
        return xstrdup(model);
    AUTO_FREE char *other = providers_default_model(agent->providers, err);
    if (other)
        error_set(err, ERR_PROVIDER,
                  "This session uses %s, which is not set up here, so nothing was sent. Set it up again, or "
                  "name another model with /model or --model, such as %s.",
                  choices->model, other);
    return NULL;
}

bool choices_check_model(const struct choices *choices, struct error *err)
{
    /* The user may have run `stet setup` since this process began. */
    AUTO_FREE char *model = choices_model(choices, err);
    if (!model && agent_reload(choices->agent, err))
        model = choices_model(choices, err);
    return model != NULL;
}

char *choices_model_name(const struct choices *choices)
{
    struct error ignored;
    return choices->model ? xstrdup(choices->model)
                          : providers_default_model(choices->agent->providers, &ignored);
}

static const char *find_effort(const struct agent *agent, const char *model, const char *name)
{
    const char *const *effort = providers_model_info(agent->providers, model).efforts;
    while (*effort && !str_equal(*effort, name))
        effort++;
    return *effort;
}

const char *choices_effort(const struct choices *choices, const char *model)
{
    const struct agent *agent = choices->agent;
    const char *effort = find_effort(agent, model, choices->effort ? choices->effort : agent->config->effort);
    return effort ? effort : "default";
}

const char *choices_take_unmet_effort(struct choices *choices, const char *model)
{
    const char *wanted = choices->effort ? choices->effort : choices->agent->config->effort;
    if (!wanted || find_effort(choices->agent, model, wanted) || str_equal(choices->warned_model, model))
        return NULL;
    str_assign(&choices->warned_model, model);
    return wanted;
}

/* Picking */

static bool store_pick(struct choices *choices, const char *key, const char *value, struct error *err)
{
    json_auto_t *change = json_pack("{s:o}", key, json_text(value));
    return session_change_settings(choices->session, change, err);
}

bool choices_pick_mode(struct choices *choices, const char *name, struct error *err)
{
    enum mode mode;
    if (!mode_parse(name, &mode))
        return fail(err, ERR_INVALID,
                    "There is no mode \"%.60s\"; the modes are ask, edit, plan, auto and sandbox.", name);
    if (!store_pick(choices, "mode", mode_name(mode), err))
        return false;
    choices->mode = mode;
    return true;
}

bool choices_pick_model(struct choices *choices, const char *name, struct error *err)
{
    AUTO_FREE char *model = providers_resolve(choices->agent->providers, name, err);
    if (!model)
        return false;
    AUTO_FREE char *old = choices_model_name(choices);
    json_auto_t *change = json_pack("{s:o}", "model", json_text(model));
    /* Failed compactions count against a model only while it stays in use. */
    if (!str_equal(old, model))
        json_put(change, "compactionModel", json_null());
    /* The user means the provider as it is set up here. */
    if (choices->needs_address && !choices->agent->config->base_url)
        json_put(change, "used", json_pack("{s:s}", "mode", mode_name(choices->mode)));
    if (!session_change_settings(choices->session, change, err))
        return false;
    str_assign(&choices->model, model);
    choices->needs_address = false;
    return true;
}

bool choices_pick_effort(struct choices *choices, const char *name, struct error *err)
{
    AUTO_FREE char *model = choices_model(choices, err);
    if (model && !find_effort(choices->agent, model, name))
        return fail(err, ERR_INVALID, "%s has no reasoning effort \"%.60s\".", model, name);
    if (!model || !store_pick(choices, "effort", name, err))
        return false;
    str_assign(&choices->effort, name);
    return true;
}

bool choices_obey_flags(struct choices *choices, struct error *err)
{
    const struct config *config = choices->agent->config;
    const json_t *settings = session_info(choices->session)->settings;
    const bool repicks_mode = config->flags.mode && json_get(settings, "mode");
    const bool repicks_model = (config->flags.model || config->flags.provider) && json_get(settings, "model");
    AUTO_FREE char *model = repicks_model ? providers_default_model(choices->agent->providers, err) : NULL;
    if ((repicks_model && !(model && choices_pick_model(choices, model, err))) ||
        (repicks_mode && !choices_pick_mode(choices, config->flags.mode, err)))
        return false;
    if (names_mode(config))
        choices->mode = stricter(choices->mode, config->mode);
    return true;
}
