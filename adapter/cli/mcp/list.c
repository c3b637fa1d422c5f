/* stet mcp list */
#include "cli/mcp/subcommands.h"
#include "mcp/status.h"

static const char help[] =
    "Usage: stet mcp list [--json]\n"
    "\n"
    "Starts each server of the configuration in this folder, and shows its state, its\n"
    "tools and its prompts.\n"
    "\n"
    "  --json   one object for each server\n";

static bool print(void *ctx, struct mcp *mcp)
{
    const bool *as_json = ctx;
    for (size_t i = 0; *as_json && mcp_at(mcp, i); i++) {
        json_auto_t *status = mcp_status_of(mcp_at(mcp, i));
        console_json(status);
    }
    AUTO_BUF struct buf text = {0};
    if (!*as_json)
        mcp_status_append_all(&text, mcp);
    console_text(buf_text(&text), text.length);
    return true;
}

enum exit_code cli_mcp_list(struct invocation *args)
{
    bool as_json = false;
    cli_parse(args, (const struct option_spec[]){{"--json", NULL, &as_json}, {0}}, help);
    if (args->argc)
        return cli_usage("`stet mcp list` takes no arguments.");
    cli_mcp_run_servers(args, args->config->mcp_servers, print, &as_json);
    return console_finish(true, NULL);
}
