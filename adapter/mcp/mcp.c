#include "mcp/mcp.h"

#include <math.h>

#include "base/delay.h"
#include "base/log.h"
#include "mcp/call.h"
#include "mcp/names.h"

static const double FIRST_PROMPT_SECONDS = 4, START_SECONDS = 15, SILENCE_SECONDS = 300;

struct mcp {
    struct mcp_context context;
    const struct mcp_events *events;
    void *ctx;
    char *cwd;
    json_t *specs, *prefixes; /* by the server's name */
    struct mcp_server **servers;
    size_t count;
    json_t *problems; /* sentences that wait to be reported */
    struct delay start_wait, report;
    bool is_ready, has_waited_enough;
};

static double seconds_from(const char *variable, double fallback)
{
    const char *text = getenv(variable);
    if (!text || !*text)
        return fallback;
    char *end;
    double seconds = strtod(text, &end);
    if (!*end && seconds > 0 && isfinite(seconds))
        return seconds;
    log_error("%s must be a number of seconds above 0; using %g.", variable, fallback);
    return fallback;
}

static bool is_any_connecting(const struct mcp *mcp)
{
    for (size_t i = 0; i < mcp->count; i++)
        if (mcp_server_info(mcp->servers[i])->state == MCP_SERVER_CONNECTING)
            return true;
    return false;
}

/* Sends one event in each pass of the loop, and does nothing after it, since any event may free `mcp`. */
static void report(void *ctx)
{
    struct mcp *mcp = ctx;
    json_auto_t *problem = json_ref(json_array_get(mcp->problems, 0));
    if (problem) {
        json_array_remove(mcp->problems, 0);
        delay_soon(&mcp->report, mcp->context.loop, report, mcp);
        mcp->events->problem(mcp->ctx, json_string_value(problem));
    } else if (!mcp->is_ready && (mcp->has_waited_enough || !is_any_connecting(mcp))) {
        mcp->is_ready = true;
        delay_stop(&mcp->start_wait);
        mcp->events->ready(mcp->ctx);
    }
}

static void on_server_changed(void *ctx, const struct mcp_server_info *server)
{
    struct mcp *mcp = ctx;
    if (server->state == MCP_SERVER_DOWN)
        json_array_append_new(mcp->problems, json_text_of(&server->problem));
    delay_soon(&mcp->report, mcp->context.loop, report, mcp);
}

static void on_start_wait_over(void *ctx)
{
    struct mcp *mcp = ctx;
    mcp->has_waited_enough = true;
    for (size_t i = 0; i < mcp->count; i++) {
        if (mcp_server_info(mcp->servers[i])->state == MCP_SERVER_CONNECTING)
            json_array_append_new(
                mcp->problems,
                json_textf("The MCP server \"%s\" has not answered yet. stet goes on without "
                           "it, and stops it if it needs more than %g s to start.",
                           mcp_server_info(mcp->servers[i])->spec.name, mcp->context.start_seconds));
    }
    report(mcp);
}

struct mcp *mcp_new(struct ev_loop *loop, struct http *http, const json_t *servers, const json_t *configured,
                    const char *cwd, const struct mcp_events *events, void *ctx)
{
    struct mcp *mcp = xmalloc(sizeof *mcp);
    *mcp = (struct mcp){.context = {.loop = loop, .http = http},
                        .events = events,
                        .ctx = ctx,
                        .specs = mcp_spec_merge(servers, configured)};
    mcp->is_ready = json_object_size(mcp->specs) == 0;
    if (mcp->is_ready)
        return mcp;

    mcp->cwd = xstrdup(cwd);
    mcp->prefixes = mcp_names_for_servers(mcp->specs);
    mcp->problems = json_array();
    mcp->servers = xzalloc(json_object_size(mcp->specs) * sizeof *mcp->servers);
    mcp->context.start_seconds = seconds_from("STET_MCP_START_TIMEOUT", START_SECONDS);
    mcp->context.silence_seconds = seconds_from("STET_MCP_CALL_TIMEOUT", SILENCE_SECONDS);
    const char *name;
    json_t *entry;
    json_object_foreach(mcp->specs, name, entry) {
        struct mcp_spec spec = mcp_spec_decode(name, entry, json_get_string(mcp->prefixes, name), mcp->cwd);
        mcp->servers[mcp->count++] = mcp_server_new(&mcp->context, &spec, on_server_changed, mcp);
    }
    delay_start(&mcp->start_wait, loop, FIRST_PROMPT_SECONDS, on_start_wait_over, mcp);
    return mcp;
}

void mcp_free(struct mcp *mcp)
{
    if (!mcp)
        return;
    for (size_t i = 0; i < mcp->count; i++)
        mcp_server_free(mcp->servers[i]);
    delay_stop(&mcp->start_wait);
    delay_stop(&mcp->report);
    json_decref(mcp->specs);
    json_decref(mcp->prefixes);
    json_decref(mcp->problems);
    free(mcp->servers);
    free(mcp->cwd);
    free(mcp);
}

bool mcp_is_ready(const struct mcp *mcp)
{
    return mcp->is_ready;
}

json_t *mcp_tools(const struct mcp *mcp)
{
    json_auto_t *all = json_object();
    for (size_t i = 0; i < mcp->count; i++) {
        const struct mcp_catalog *catalog = &mcp_server_info(mcp->servers[i])->catalog;
        for (size_t j = 0; j < catalog->count; j++)
            json_object_set(all, json_get_string(catalog->routes[j].definition, "name"),
                            catalog->routes[j].definition);
    }
    json_t *tools = json_array();
    AUTO_FREE const char **names = mcp_names_sorted(all);
    for (const char **name = names; *name; name++)
        json_array_append(tools, json_get(all, *name));
    return tools;
}

static struct mcp_server *owner_of(const struct mcp *mcp, const char *name)
{
    for (size_t i = 0; i < mcp->count; i++)
        if (str_starts(name, mcp_server_info(mcp->servers[i])->spec.prefix))
            return mcp->servers[i];
    return NULL;
}

bool mcp_is_unavailable(const struct mcp *mcp, const char *name)
{
    const struct mcp_server *server = owner_of(mcp, name);
    return server && mcp_server_info(server)->state != MCP_SERVER_SERVING;
}

struct mcp_call *mcp_call_start(struct mcp *mcp, const char *name, const json_t *arguments,
                                const struct mcp_call_events *events, void *ctx)
{
    return mcp_call_new(&mcp->context, owner_of(mcp, name), name, arguments, events, ctx);
}
