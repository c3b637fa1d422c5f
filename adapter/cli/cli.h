/* The subcommands, one file each, and what they share. */
#pragma once
#include "base/string_list.h"
#include "config/config.h"
#include "store/store.h"

enum exit_code {
    EXIT_OK = 0,
    EXIT_FAILED = 1, /* the work failed, or `check` found damage */
    EXIT_USAGE = 2,  /* a mistake in the arguments or the configuration */
};

/* An option of one command. With `value` it takes one, as `--name X` or `--name=X`; else it sets `flag`. */
struct option_spec {
    const char *name;
    const char **value;
    bool *flag;
};

/* The words after a command's name. */
struct invocation {
    int argc;
    char **argv;
    const char *program; /* argv[0] */
    struct config_flags flags;
    /* Set by cli_parse, and freed by main. */
    struct config *config;
    struct string_list given; /* the name and then the value of each option that has one */
};

/* Reads the global flags and `options` (ending in a NULL name; may be NULL) from anywhere before `--`,
 * leaves the other words in argv, and loads the configuration. Prints `help` and exits for --help, and
 * exits with EXIT_USAGE after naming a mistake. */
void cli_parse(struct invocation *args, const struct option_spec *options, const char *help);

/* Every value of an option that may be repeated. The caller frees them. */
struct string_list cli_values_of(const struct invocation *args, const char *option);
/* Reads the value of an option into `number`, which stays as it is if `text` is NULL. */
bool cli_parse_number(const char *option, const char *text, int64_t least, int64_t *number,
                      struct error *err);

/* Each prints "stet: ..." on stderr and returns the exit code. */
enum exit_code cli_fail(const struct error *err);
enum exit_code cli_usage(const char *format, ...) PRINTF_LIKE(1, 2);
/* Names an unknown word, with the nearest of `known` (ending in NULL) if one is near. */
enum exit_code cli_unknown(const char *what, const char *word, const char *const *known);

/* Opens the store, waiting for a busy one. Without a file, CLI_STORE_EXISTING fails with ERR_NOT_FOUND. */
enum cli_store { CLI_STORE_EXISTING, CLI_STORE_CREATE };
struct store *cli_open_store(const struct invocation *args, enum cli_store how, struct error *err);
/* The same, but it leaves it to the agent which keys are secrets, since commands get the others. */
struct store *cli_open_store_for_agent(const struct invocation *args, enum cli_store how, struct error *err);
void cli_close_store(struct store **store);
#define AUTO_STORE CLEANUP(cli_close_store)

/* The id of the one session whose id is `prefix`, or else starts with it. The caller frees it.
 * ERR_NOT_FOUND if there is none, and ERR_INVALID, naming some, if there are several. */
char *cli_find_session(struct store *store, const char *prefix, struct error *err);

/* Writes a backup to the new file `path`. Returns its absolute path, which the caller frees. */
char *cli_write_backup(struct store *store, const char *path, struct error *err);

/* Subcommands */

struct subcommand {
    const char *name, *arguments, *summary; /* as --help lists them */
    enum exit_code (*run)(struct invocation *args);
};

/* Each line names a function cli_NAME, in the file NAME.c or the folder NAME. */
#define CLI_SUBCOMMANDS(X)                                                                                   \
    X(run, "[OPTIONS] PROMPT", "take one turn from the shell")                                               \
    X(wrap, "-- COMMAND...", "serve ACP with another agent doing the work, and record it")                   \
    X(setup, "", "choose a provider, a key and a model")                                                     \
    X(sessions, "COMMAND", "list, show, diff, search, rename, delete, prune, redact, stats")                 \
    X(mcp, "COMMAND", "serve the history; list servers, and sign in")                                        \
    X(rules, "", "list or remove what is always allowed in a project")                                       \
    X(export, "ID", "write a session as JSONL, Markdown or HTML")                                            \
    X(import, "[PATH...]", "bring in sessions from stet or another agent")                                   \
    X(backup, "FILE", "make a consistent copy of the store")                                                 \
    X(check, "", "test the store for damage")                                                                \
    X(migrate, "", "bring a store of an earlier release up to date")                                         \
    X(recover, "FILE", "salvage a damaged store into a new file")

#define CLI_DECLARE(name, arguments, summary) enum exit_code cli_##name(struct invocation *args);
CLI_SUBCOMMANDS(CLI_DECLARE)
/* Lets `program migrate` run in the background when a store is too large to migrate on the spot. */
void cli_enable_background_migration(const char *program);
enum exit_code cli_serve(struct invocation *args); /* when no subcommand is named */

/* A `table` ends with a NULL name. */
const struct subcommand *cli_find_subcommand(const struct subcommand *table, const char *name);
/* Takes the word at index `at` out of `args`, and runs the subcommand of that name. */
enum exit_code cli_run_subcommand(const struct subcommand *table, struct invocation *args, int at);
/* `stet FAMILY COMMAND`: runs the one that is named, or else answers --help with the two texts around the
 * list. */
enum exit_code cli_run_family(const char *family, const struct subcommand *table, struct invocation *args,
                              const char *purpose, const char *more_help);
void cli_list_subcommands(const struct subcommand *table, struct buf *help);
