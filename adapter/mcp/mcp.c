#include "mcp/mcp.h"

#include <math.h>
#include <strings.h>

#include "base/delay.h"
#include "base/log.h"
#include "base/string_list.h"
#include "mcp/call.h"
#include "mcp/names.h"
#include "mcp/prompt.h"

static const double FIRST_PROMPT_SECONDS = 4, START_SECONDS = 15, SILENCE_SECONDS = 300, LOGIN_SECONDS = 600;

struct mcp {
    struct mcp_context context;
    char *cwd, *config_dir;
    json_t *specs, *configured, *prefixes; /* by the server's name */
    struct mcp_server **servers;
    size_t count;
    struct string_list notices; /* sentences that wait to be reported */
    struct delay start_wait, report;
    bool is_ready; /* never before its notices are out */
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

static void report(void *ctx)
{
    struct mcp *mcp = ctx;
    const struct mcp_options *host = &mcp->context.host;
    AUTO_STRING_LIST struct string_list notices = mcp->notices;
    mcp->notices = (struct string_list){0};
    for (size_t i = 0; i < notices.count; i++)
        host->events->notice(host->ctx, notices.items[i]);
    if (!is_any_connecting(mcp))
        delay_stop(&mcp->start_wait);
    mcp->is_ready = !delay_is_waiting(&mcp->start_wait);
    host->events->changed(host->ctx);
}

static void on_server_changed(void *ctx, const char *notice)
{
    struct mcp *mcp = ctx;
    if (notice)
        string_list_add(&mcp->notices, notice);
    delay_soon(&mcp->report, mcp->context.host.loop, report, mcp);
}

static void on_start_wait_over(void *ctx)
{
    struct mcp *mcp = ctx;
    for (size_t i = 0; i < mcp->count; i++) {
        const struct mcp_server_info *info = mcp_server_info(mcp->servers[i]);
        if (info->state == MCP_SERVER_CONNECTING)
            string_list_take(&mcp->notices,
                             xasprintf("The MCP server \"%s\" has not answered yet. stet goes on without it, "
                                       "and stops it if it needs more than %g s to start.",
                                       info->spec.name, mcp->context.start_seconds));
    }
    report(mcp);
}

static void wait_for_servers(void *ctx)
{
    struct mcp *mcp = ctx;
    mcp->is_ready = false;
    delay_start(&mcp->start_wait, mcp->context.host.loop, FIRST_PROMPT_SECONDS, on_start_wait_over, mcp);
}

struct mcp *mcp_new(const struct mcp_options *options)
{
    static const struct mcp_server_events events = {.changed = on_server_changed,
                                                    .signed_in = wait_for_servers};
    struct mcp *mcp = xmalloc(sizeof *mcp);
    *mcp = (struct mcp){.context.host = *options,
                        .specs = mcp_spec_merge(options->servers, options->configured),
                        .is_ready = true};
    if (!json_object_size(mcp->specs))
        return mcp;

    mcp->context.host.config_dir = mcp->config_dir = xstrdup(options->config_dir);
    mcp->cwd = xstrdup(options->cwd);
    mcp->configured = json_ref(options->configured);
    mcp->prefixes = mcp_names_for_servers(mcp->specs);
    mcp->servers = xzalloc(json_object_size(mcp->specs) * sizeof *mcp->servers);
    mcp->context.start_seconds = seconds_from("STET_MCP_START_TIMEOUT", START_SECONDS);
    mcp->context.silence_seconds = seconds_from("STET_MCP_CALL_TIMEOUT", SILENCE_SECONDS);
    mcp->context.login_seconds = seconds_from("STET_MCP_LOGIN_TIMEOUT", LOGIN_SECONDS);
    AUTO_FREE const char **names = mcp_names_sorted(mcp->specs);
    for (const char **name = names; *name; name++) {
        struct mcp_spec spec = mcp_spec_decode(*name, json_get(mcp->specs, *name), mcp->configured);
        spec.cwd = mcp->cwd;
        spec.prefix = json_get_string(mcp->prefixes, *name);
        mcp->servers[mcp->count++] = mcp_server_new(&mcp->context, &spec, &events, mcp);
    }
    wait_for_servers(mcp);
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
    json_decref(mcp->configured);
    string_list_free(&mcp->notices);
    free(mcp->config_dir);
    free(mcp->servers);
    free(mcp->cwd);
    free(mcp);
}

bool mcp_is_ready(const struct mcp *mcp)
{
    return mcp->is_ready;
}

struct mcp_server *mcp_at(const struct mcp *mcp, size_t index)
{
    return index < mcp->count ? mcp->servers[index] : NULL;
}

struct mcp_server *mcp_named(const struct mcp *mcp, const char *name)
{
    for (size_t i = 0; i < mcp->count; i++)
        if (str_equal(mcp_server_info(mcp->servers[i])->spec.name, name))
            return mcp->servers[i];
    return NULL;
}

static json_t *definitions(const struct mcp *mcp, bool of_prompts)
{
    json_auto_t *all = json_object();
    for (size_t i = 0; i < mcp->count; i++) {
        const struct mcp_catalog *catalog = &mcp_server_info(mcp->servers[i])->catalog;
        for (size_t j = 0; j < catalog->count; j++)
            if ((catalog->routes[j].kind == MCP_ROUTE_PROMPT) == of_prompts)
                json_object_set(all, json_get_string(catalog->routes[j].definition, "name"),
                                catalog->routes[j].definition);
    }
    json_t *sorted = json_array();
    AUTO_FREE const char **names = mcp_names_sorted(all);
    for (const char **name = names; *name; name++)
        json_array_append(sorted, json_get(all, *name));
    return sorted;
}

json_t *mcp_tools(const struct mcp *mcp)
{
    return definitions(mcp, false);
}

json_t *mcp_prompts(const struct mcp *mcp)
{
    return definitions(mcp, true);
}

json_t *mcp_instructions(const struct mcp *mcp)
{
    json_t *instructions = json_object();
    for (size_t i = 0; i < mcp->count; i++) {
        const struct mcp_server_info *info = mcp_server_info(mcp->servers[i]);
        json_put(instructions, info->spec.prefix, json_ref(info->instructions));
    }
    return instructions;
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

static const struct mcp_route *find_prompt(const struct mcp *mcp, const char *name,
                                           struct mcp_server **server)
{
    for (size_t i = 0; (*server = mcp_at(mcp, i)); i++) {
        const struct mcp_catalog *catalog = &mcp_server_info(*server)->catalog;
        for (size_t j = 0; j < catalog->count; j++)
            if (catalog->routes[j].kind == MCP_ROUTE_PROMPT &&
                strcasecmp(json_get_string(catalog->routes[j].definition, "name"), name) == 0)
                return &catalog->routes[j];
    }
    return NULL;
}

struct mcp_call *mcp_call_prompt(struct mcp *mcp, const char *name, const char *words,
                                 const struct mcp_call_events *events, void *ctx, struct error *err)
{
    struct mcp_server *server;
    const struct mcp_route *route = find_prompt(mcp, name, &server);
    if (!route) {
        error_set(err, ERR_INVALID, "No MCP server has the prompt /%s. /mcp lists what each one has.", name);
        return NULL;
    }
    const char *offered = json_get_string(route->definition, "name"),
               *hint = json_get_string(route->definition, "hint");
    json_auto_t *arguments = mcp_prompt_arguments(route->listed, words, err);
    if (!arguments) {
        error_set(err, ERR_INVALID, "`/%s%s%s` %s.", offered, hint ? " " : "", hint ? hint : "", err->text);
        return NULL;
    }
    return mcp_call_new(&mcp->context, server, offered, arguments, events, ctx);
}
