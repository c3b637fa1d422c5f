/* The subcommands, one file each, and what they share. */
#pragma once
#include "config/config.h"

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
    struct config *config; /* set by cli_parse, and freed by main */
};

/* Reads the global flags and `options` (ending in a NULL name; may be NULL) from anywhere before `--`,
 * leaves the other words in argv, and loads the configuration. Prints `help` and exits for --help, and
 * exits with EXIT_USAGE after naming a mistake. */
void cli_parse(struct invocation *call, const struct option_spec *options, const char *help);

/* Each prints "stet: ..." on stderr and returns the exit code. */
enum exit_code cli_fail(const struct error *err);
enum exit_code cli_usage(const char *format, ...) PRINTF_LIKE(1, 2);
/* Names an unknown word, with the nearest of `known` (ending in NULL) if one is near. */
enum exit_code cli_unknown(const char *what, const char *word, const char *const *known);

bool cli_is_sessions_command(const char *word);

enum exit_code cli_serve(struct invocation *call);
enum exit_code cli_wrap(struct invocation *call);
enum exit_code cli_run(struct invocation *call);
enum exit_code cli_setup(struct invocation *call);
enum exit_code cli_export(struct invocation *call);
enum exit_code cli_import(struct invocation *call);
enum exit_code cli_sessions(struct invocation *call);
enum exit_code cli_backup(struct invocation *call);
enum exit_code cli_check(struct invocation *call);
enum exit_code cli_recover(struct invocation *call);
