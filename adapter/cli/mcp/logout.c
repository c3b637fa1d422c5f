/* stet mcp logout */
#include <unistd.h>

#include "cli/mcp/subcommands.h"
#include "config/tokens.h"

static const char help[] = "Usage: stet mcp logout NAME|URL\n"
                           "\n"
                           "Deletes the tokens of that server. Running sessions stop using them at once.\n";

enum exit_code cli_mcp_logout(struct invocation *args)
{
    cli_parse(args, NULL, help);
    json_auto_t *picked = cli_mcp_pick_server(args);
    const json_t *entry = json_object_iter_value(json_object_iter(picked));
    CLEANUP(tokens_free_paths)
    struct token_files files = tokens_locate(args->config->dir, json_get_string(entry, "url"));
    const bool was_signed_in = access(files.grant, F_OK) == 0;
    struct error err;
    if (!tokens_remove(&files, &err))
        return cli_fail(&err);
    console_printf(was_signed_in ? "Signed out of \"%s\".\n" : "stet was not signed in to \"%s\".\n",
                   args->argv[0]);
    return console_finish(true, NULL);
}
