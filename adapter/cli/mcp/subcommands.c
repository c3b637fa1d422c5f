#include "cli/mcp/subcommands.h"

#include <signal.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/string_list.h"
#include "mcp/server.h"

enum exit_code cli_mcp(struct invocation *args)
{
#define ROW(name, arguments, summary) {#name, arguments, summary, cli_mcp_##name},
    static const struct subcommand subcommands[] = {CLI_MCP_SUBCOMMANDS(ROW){0}};
    return cli_run_family("mcp", subcommands, args, "Model Context Protocol servers, from the shell.",
                          "Each takes --help.\n\n"
                          "Examples:\n"
                          "  stet mcp list\n"
                          "  stet mcp login tracker\n");
}

json_t *cli_mcp_pick_server(const struct invocation *args)
{
    if (args->argc != 1)
        exit((int)cli_usage("Name one server, or give its URL. `stet mcp list` shows the configured ones."));
    const char *word = args->argv[0], *name;
    json_t *entry;
    AUTO_STRING_LIST struct string_list known = {0};
    json_object_foreach(args->config->mcp_servers, name, entry) {
        if (str_equal(name, word) && !json_get(entry, "url"))
            exit((int)cli_usage("The MCP server \"%s\" has no sign-in, since it is a command.", name));
        if (str_equal(name, word) || json_member_is(entry, "url", word))
            return json_pack("{s:O}", name, entry);
        string_list_add(&known, name);
    }
    json_t *by_url = config_is_url(word) ? json_pack("{s:{s:s}}", word, "url", word) : NULL;
    if (!by_url)
        exit((int)cli_unknown("MCP server", word,
                              known.count ? (const char **)known.items : (const char *[]){NULL}));
    return by_url;
}

struct server_run {
    struct mcp *mcp;
    bool (*changed)(void *ctx, struct mcp *mcp);
    void *ctx;
    bool is_over;
};

static void on_changed(void *ctx)
{
    struct server_run *run = ctx;
    for (size_t i = 0; mcp_at(run->mcp, i); i++)
        if (mcp_server_info(mcp_at(run->mcp, i))->state == MCP_SERVER_CONNECTING)
            return;
    run->is_over = run->is_over || run->changed(run->ctx, run->mcp);
    if (run->is_over)
        ev_break(ev_default_loop(0), EVBREAK_ALL);
}

/* Each command reports the state that the servers end up in. */
static void ignore_notice(void *ctx, const char *text)
{
    (void)ctx, (void)text;
}

void cli_mcp_run_servers(const struct invocation *args, const json_t *servers,
                         bool (*changed)(void *ctx, struct mcp *mcp), void *ctx)
{
    static const struct mcp_events events = {.changed = on_changed, .notice = ignore_notice};
    signal(SIGPIPE, SIG_IGN);
    struct agent *agent = agent_new(ev_default_loop(0), args->config); /* it keeps the keys from commands */
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    struct server_run run = {.changed = changed, .ctx = ctx};
    run.mcp = mcp_new(&(struct mcp_options){.loop = agent->loop,
                                            .http = agent->http,
                                            .configured = servers,
                                            .cwd = cwd,
                                            .config_dir = args->config->dir,
                                            .is_sign_in_command = true,
                                            .events = &events,
                                            .ctx = &run});
    if (mcp_at(run.mcp, 0))
        ev_run(agent->loop, 0);
    else
        changed(ctx, run.mcp);
    mcp_free(run.mcp);
    agent_free(agent);
}
