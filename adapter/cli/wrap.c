/* `stet wrap`: serves ACP on stdio, with another agent doing the work. */
#include "wrap/wrap.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/serve.h"
#include "provider/provider.h"

static const char help[] =
    "Usage: stet wrap [OPTIONS] -- COMMAND...\n\n"
    "Stands between an editor and the ACP agent that COMMAND starts, and keeps their conversations in\n"
    "stet's store. It needs no model or key of its own. Give this line to the editor as its agent.\n"
    "On a terminal it only runs COMMAND, which is how editors sign in to some agents.\n\n"
    "Options:\n"
    "  --db FILE     the store\n"
    "  --log LEVEL   off, error (default), warn, info or debug, on stderr\n\n"
    "Example:\n"
    "  stet wrap -- gemini --acp\n";

/* An editor signs in by adding words to the agent's command line, and running that on a terminal. */
static enum exit_code run_unwrapped(char **argv)
{
    struct error err;
    fputs("stet: on a terminal, `stet wrap` only runs the command. Nothing is recorded.\n", stderr);
    execvp(argv[0], argv);
    error_set_errno(&err, "Cannot start %s", argv[0]);
    return cli_fail(&err);
}

enum exit_code cli_wrap(struct invocation *args)
{
    cli_parse(args, NULL, help);
    if (!args->argc)
        return cli_usage("Name the agent's command, as in `stet wrap -- gemini --acp`.");
    if (isatty(STDIN_FILENO))
        return run_unwrapped(args->argv);
    providers_register_keys(args->config);
    struct ev_loop *loop = ev_default_loop(0);
    struct wrap *wrap = wrap_new(loop, (const char *const *)args->argv);
    struct server *server = serve_on_stdio(loop, args, &wrap_backend, wrap);
    server_run(server);
    wrap_disconnect(wrap);
    server_close(server);
    wrap_free(wrap);
    return EXIT_OK;
}
