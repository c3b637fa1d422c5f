#include "agent/agent.h"

#include "mcp/auth/refresh.h"

struct agent *agent_new(struct ev_loop *loop, struct config *config)
{
    struct agent *agent = xmalloc(sizeof *agent);
    *agent = (struct agent){.loop = loop, .config = config, .http = http_new(loop)};
    agent->providers = providers_new(loop, agent->http, config);
    return agent;
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    providers_free(agent->providers);
    mcp_refresh_await_abandoned();
    http_free(agent->http);
    free(agent);
}

bool agent_reload(struct agent *agent, struct error *err)
{
    if (!config_reload(agent->config, err))
        return false;
    providers_reload(agent->providers);
    return true;
}

static bool has_model(const struct agent *agent, struct error *err)
{
    AUTO_FREE char *model = providers_default_model(agent->providers, err);
    return model != NULL;
}

bool agent_check_model(struct agent *agent, struct error *err)
{
    /* The user may have run `stet setup` since this process began. */
    return has_model(agent, err) || (agent_reload(agent, err) && has_model(agent, err));
}
