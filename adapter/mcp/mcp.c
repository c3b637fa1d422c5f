#include "mcp/mcp.h"

#include <math.h>

#include "base/delay.h"
#include "base/log.h"
#include "mcp/call.h"
#include "mcp/names.h"
#include "mcp/spec.h"

static const double FIRST_PROMPT_SECONDS = 4, START_SECONDS = 15, SILENCE_SECONDS = 300;

struct mcp {
    struct ev_loop *loop;
    const struct mcp_events *events;
    void *ctx;
    char *cwd;
    json_t *specs, *prefixes; /* by the server's name */
    struct server **servers;
    size_t count;
    json_t *problems; /* sentences that wait to be reported */
    struct delay patience, report;
    bool is_ready, is_out_of_patience;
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
        if (server_state(mcp->servers[i]) == SERVER_CONNECTING)
            return true;
    return false;
}

/* One event in a turn of the loop, and as its last act, since any event may free `mcp`. */
static void report(void *ctx)
{
    struct mcp *mcp = ctx;
    json_auto_t *problem = json_ref(json_array_get(mcp->problems, 0));
    if (problem) {
        json_array_remove(mcp->problems, 0);
        delay_soon(&mcp->report, mcp->loop, report, mcp);
        mcp->events->problem(mcp->ctx, json_string_value(problem));
    } else if (!mcp->is_ready && (mcp->is_out_of_patience || !is_any_connecting(mcp))) {
        mcp->is_ready = true;
        delay_stop(&mcp->patience);
        mcp->events->ready(mcp->ctx);
    }
}

static void on_server_changed(void *ctx, const struct server *server)
{
    struct mcp *mcp = ctx;
    if (server_state(server) == SERVER_DOWN)
        json_array_append_new(mcp->problems, json_text(server_problem(server)));
    delay_soon(&mcp->report, mcp->loop, report, mcp);
}

static void on_out_of_patience(void *ctx)
{
    struct mcp *mcp = ctx;
    mcp->is_out_of_patience = true;
    for (size_t i = 0; i < mcp->count; i++) {
        const struct server_options *options = server_options(mcp->servers[i]);
        if (server_state(mcp->servers[i]) == SERVER_CONNECTING)
            json_array_append_new(
                mcp->problems, json_textf("The MCP server \"%s\" has not answered yet. stet goes on without "
                                          "it, and stops it if it needs more than %g s to start.",
                                          options->name, options->start_seconds));
    }
    report(mcp);
}

struct mcp *mcp_new(struct ev_loop *loop, struct http *http, const json_t *servers, const json_t *configured,
                    const char *cwd, const struct mcp_events *events, void *ctx)
{
    struct mcp *mcp = xmalloc(sizeof *mcp);
    *mcp =
        (struct mcp){.loop = loop, .events = events, .ctx = ctx, .specs = specs_merge(servers, configured)};
    mcp->is_ready = json_object_size(mcp->specs) == 0;
    if (mcp->is_ready)
        return mcp;

    mcp->cwd = xstrdup(cwd);
    mcp->prefixes = names_for_servers(mcp->specs);
    mcp->problems = json_array();
    mcp->servers = xzalloc(json_object_size(mcp->specs) * sizeof *mcp->servers);
    struct server_options options = {.loop = loop,
                                     .http = http,
                                     .cwd = mcp->cwd,
                                     .start_seconds = seconds_from("STET_MCP_START_TIMEOUT", START_SECONDS),
                                     .changed = on_server_changed,
                                     .ctx = mcp};
    json_object_foreach(mcp->specs, options.name, options.spec) {
        options.prefix = json_get_string(mcp->prefixes, options.name);
        mcp->servers[mcp->count++] = server_new(&options);
    }
    delay_start(&mcp->patience, loop, FIRST_PROMPT_SECONDS, on_out_of_patience, mcp);
    return mcp;
}

void mcp_free(struct mcp *mcp)
{
    if (!mcp)
        return;
    for (size_t i = 0; i < mcp->count; i++)
        server_free(mcp->servers[i]);
    delay_stop(&mcp->patience);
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
    for (size_t i = 0; i < mcp->count; i++)
        json_object_update_new(all, json_ref(server_catalog(mcp->servers[i])));
    json_t *tools = json_array();
    AUTO_FREE const char **names = sorted_keys(all);
    for (const char **name = names; *name; name++)
        json_array_append(tools, json_get(json_get(all, *name), "definition"));
    return tools;
}

static struct server *owner_of(const struct mcp *mcp, const char *name)
{
    for (size_t i = 0; i < mcp->count; i++)
        if (str_starts(name, server_options(mcp->servers[i])->prefix))
            return mcp->servers[i];
    return NULL;
}

bool mcp_is_unavailable(const struct mcp *mcp, const char *name)
{
    const struct server *server = owner_of(mcp, name);
    return server && server_state(server) != SERVER_SERVING;
}

struct mcp_call *mcp_call_start(struct mcp *mcp, const char *name, const json_t *arguments,
                                const struct mcp_call_events *events, void *ctx)
{
    return call_start(&(struct call_options){
        .loop = mcp->loop,
        .server = owner_of(mcp, name),
        .name = name,
        .arguments = arguments,
        .silence_seconds = seconds_from("STET_MCP_CALL_TIMEOUT", SILENCE_SECONDS),
        .events = events,
        .ctx = ctx,
    });
}
