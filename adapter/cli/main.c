/* Picks the subcommand. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "cli/sessions/sessions.h"
#include "workspace/sandbox/kernel.h"

#define ROW(name, arguments, summary) {#name, arguments, summary, cli_##name},
static const struct subcommand subcommands[] = {CLI_SUBCOMMANDS(ROW){0}};

static void print_help(void)
{
    AUTO_BUF struct buf commands = {0};
    cli_list_subcommands(subcommands, &commands);
    puts("stet: an Agent Client Protocol (ACP) agent that never loses a conversation.\n\n"
         "Usage: stet [OPTIONS] [COMMAND]\n\n"
         "With no command, it serves ACP on stdin and stdout for an editor.\n\n"
         "Commands (each has its own --help):");
    puts(buf_text(&commands));
    puts("Options, which win over their variables and the configuration file:\n"
         "  --db FILE                   STET_DB: the store\n"
         "  --provider NAME             STET_PROVIDER: anthropic, openai, openai-compatible, ollama, "
         "script...\n"
         "  --base-url URL              STET_BASE_URL: the API root, up to and including /v1\n"
         "  --model NAME                STET_MODEL: the model; its key is in STET_API_KEY or the usual "
         "variable\n"
         "  --context-window TOKENS     STET_CONTEXT_WINDOW: wins over what the provider tells\n"
         "  --mode MODE                 STET_MODE: ask (default), edit, sandbox, plan or auto\n"
         "  --script FILE               STET_SCRIPT: the replies of the script provider\n"
         "  --log LEVEL                 STET_LOG: off, error (default), warn, info or debug, on stderr\n"
         "  --help, --version\n\n"
         "Examples:\n"
         "  stet setup\n"
         "  stet run 'Why does the build fail?'\n"
         "  stet sessions search retry timeout");
}

/* If stdout were closed, the store could be opened as descriptor 1, and output would be written into it. */
static void open_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            _exit(EXIT_FAILED);
}

static bool asks_for(const char *word, const char *name, const char *letter)
{
    return str_equal(word, name) || str_equal(word, letter);
}

static enum exit_code run_subcommand(struct invocation *args, int at)
{
    const char *name = args->argv[at];
    if (!cli_find_subcommand(subcommands, name) && cli_find_subcommand(sessions_subcommands, name))
        return cli_usage("Unknown command '%s'. Did you mean 'sessions %s'?", name, name);
    return cli_run_subcommand(subcommands, args, at);
}

static enum exit_code dispatch(struct invocation *args)
{
    /* Options may come first: an editor runs `stet setup` by adding a word to the command that it has. */
    for (int at = 0; at < args->argc; at++) {
        const char *word = args->argv[at];
        if (asks_for(word, "--version", "-V")) {
            puts("stet " STET_VERSION);
            return EXIT_OK;
        }
        if (str_equal(word, "help") && at + 1 < args->argc && args->argv[at + 1][0] != '-') {
            static char option[] = "--help";
            memmove(&args->argv[at], &args->argv[at + 1], (size_t)(args->argc - at - 1) * sizeof *args->argv);
            args->argv[args->argc - 1] = option;
            return run_subcommand(args, at);
        }
        if (asks_for(word, "--help", "-h") || str_equal(word, "help")) {
            print_help();
            return EXIT_OK;
        }
        if (word[0] != '-')
            return run_subcommand(args, at);
        at += !strchr(word, '=') && !str_equal(word, "--json"); /* every global option takes a value */
    }
    return cli_serve(args);
}

int main(int argc, char **argv)
{
    if (argc > 1 && str_equal(argv[1], KERNEL_CONFINE_WORD))
        return kernel_confine_main(argv + 2);
    open_standard_descriptors();
    child_raise_own_descriptor_limit();
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is a failed save, not a crash */
    json_set_alloc_funcs(xmalloc, free);
    store_configure_sqlite();
    struct invocation args = {.argc = argc - 1, .argv = argv + 1, .program = argv[0]};
    cli_enable_background_migration(argv[0]);
    enum exit_code code = dispatch(&args);
    config_free(args.config);
    string_list_free(&args.given);
    return (int)code;
}
