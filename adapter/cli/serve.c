/* `stet`: serves ACP on stdio. */
#include "cli/serve.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "acp/own/own.h"

struct server *serve_on_stdio(struct ev_loop *loop, const struct invocation *args,
                              const struct backend *backend, void *state)
{
    if (isatty(STDIN_FILENO))
        fputs("stet speaks the Agent Client Protocol on stdin and stdout, and is meant to be started by an "
              "editor.\n"
              "From a shell, try `stet run PROMPT` or `stet --help`. Ctrl-D ends this.\n",
              stderr);
    signal(SIGPIPE, SIG_IGN);
    int in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    close(nothing);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    struct server *server = server_open(loop, args->config, in, out, backend, state);
    server->program = args->program;
    return server;
}

enum exit_code cli_serve(struct invocation *args)
{
    cli_parse(args, NULL, "Usage: stet [OPTIONS] [COMMAND]. See `stet --help`.\n");
    if (args->argc)
        return cli_usage("Unexpected argument '%s'. See --help.", args->argv[0]);
    struct ev_loop *loop = ev_default_loop(0);
    struct own_agent own = {.agent = agent_new(loop, args->config), .program = args->program};
    struct server *server = serve_on_stdio(loop, args, &own_backend, &own);
    server_run(server);
    server_close(server);
    delay_stop(&own.discovery);
    agent_free(own.agent);
    return EXIT_OK;
}
