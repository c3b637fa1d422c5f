/* Picks the subcommand. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "cli/cli.h"

static const struct subcommand {
    const char *name, *usage, *summary;
    enum exit_code (*run)(struct invocation *call);
} subcommands[] = {
    {"run", "run [--session ID] PROMPT", "take one turn from the shell", cli_run},
    {"wrap", "wrap -- COMMAND...", "serve ACP with another agent doing the work, and record it", cli_wrap},
    {"setup", "setup", "choose a provider, a key and a model", cli_setup},
    {"sessions", "sessions COMMAND", "list, show, search, rename, delete, prune, stats", cli_sessions},
    {"export", "export ID", "write a session as JSONL, Markdown or HTML", cli_export},
    {"import", "import [PATH...]", "bring in sessions from stet or another agent", cli_import},
    {"backup", "backup FILE", "make a consistent copy of the store", cli_backup},
    {"check", "check", "test the store for damage", cli_check},
    {"recover", "recover FILE", "salvage a damaged store into a new file", cli_recover},
};

static void print_help(void)
{
    puts("stet: an Agent Client Protocol (ACP) agent that never loses a conversation.\n\n"
         "Usage: stet [OPTIONS] [COMMAND]\n\n"
         "With no command, it serves ACP on stdin and stdout for an editor.\n\n"
         "Commands (each has its own --help):");
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        printf("  %-28s%s\n", subcommands[i].usage, subcommands[i].summary);
    puts("\nOptions, which win over their variables and the configuration file:\n"
         "  --db FILE                   STET_DB: the store\n"
         "  --provider NAME             STET_PROVIDER: anthropic, openai, openai-compatible, ollama, "
         "script...\n"
         "  --base-url URL              STET_BASE_URL: the API root, up to and including /v1\n"
         "  --model NAME                STET_MODEL: the model; its key is in STET_API_KEY or the usual "
         "variable\n"
         "  --context-window TOKENS     STET_CONTEXT_WINDOW: wins over what the provider tells\n"
         "  --mode MODE                 STET_MODE: ask (default), edit, plan or auto\n"
         "  --script FILE               STET_SCRIPT: the replies of the script provider\n"
         "  --log LEVEL                 STET_LOG: off, error (default), warn, info or debug, on stderr\n"
         "  --help, --version\n\n"
         "Examples:\n"
         "  stet setup\n"
         "  stet run 'Why does the build fail?'\n"
         "  stet sessions search retry timeout");
}

/* Otherwise the next file to be opened, such as the store, would stand in for one of them. */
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

static enum exit_code run_subcommand(struct invocation *call, int at)
{
    const char *name = call->argv[at], *known[COUNT_OF(subcommands) + 1] = {0};
    memmove(&call->argv[at], &call->argv[at + 1], (size_t)(call->argc-- - at) * sizeof *call->argv);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        if (str_equal(subcommands[i].name, name))
            return subcommands[i].run(call);
        known[i] = subcommands[i].name;
    }
    if (cli_is_sessions_command(name))
        return cli_usage("Unknown command '%s'. Did you mean 'sessions %s'?", name, name);
    return cli_unknown("command", name, known);
}

static enum exit_code dispatch(struct invocation *call)
{
    /* Options may come first: an editor runs `stet setup` by adding a word to the command that it has. */
    for (int at = 0; at < call->argc; at++) {
        const char *word = call->argv[at];
        if (asks_for(word, "--version", "-V")) {
            puts("stet " STET_VERSION);
            return EXIT_OK;
        }
        if (str_equal(word, "help") && at + 1 < call->argc && call->argv[at + 1][0] != '-') {
            static char option[] = "--help";
            memmove(&call->argv[at], &call->argv[at + 1], (size_t)(call->argc - at - 1) * sizeof *call->argv);
            call->argv[call->argc - 1] = option;
            return run_subcommand(call, at);
        }
        if (asks_for(word, "--help", "-h") || str_equal(word, "help")) {
            print_help();
            return EXIT_OK;
        }
        if (word[0] != '-')
            return run_subcommand(call, at);
        at += !strchr(word, '=') && !str_equal(word, "--json"); /* every global option takes a value */
    }
    return cli_serve(call);
}

int main(int argc, char **argv)
{
    open_standard_descriptors();
    child_raise_own_descriptor_limit();
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is a failed save, not a crash */
    json_set_alloc_funcs(xmalloc, free);
    struct invocation call = {.argc = argc - 1, .argv = argv + 1, .program = argv[0]};
    enum exit_code code = dispatch(&call);
    config_free(call.config);
    return (int)code;
}
