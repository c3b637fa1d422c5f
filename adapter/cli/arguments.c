/* Subcommands and options, and the messages for mistakes in them. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/console.h"

enum { LONGEST_SUGGESTED = 32, MOST_NAMES = 32, USAGE_WIDTH = 27 };

enum exit_code cli_fail(const struct error *err)
{
    console_note("stet: %s", err->text);
    return EXIT_FAILED;
}

enum exit_code cli_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    struct error err;
    error_set(&err, ERR_INVALID, "%s", text);
    cli_fail(&err);
    return EXIT_USAGE;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b), row[LONGEST_SUGGESTED + 1];
    if (length > LONGEST_SUGGESTED)
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*a != b[j - 1]);
            size_t shifted = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[length];
}

enum exit_code cli_unknown(const char *what, const char *word, const char *const *known)
{
    const char *nearest = NULL;
    for (size_t best = 3; *known; known++) {
        size_t distance = edit_distance(word, *known);
        if (distance < best) {
            best = distance;
            nearest = *known;
        }
    }
    if (nearest)
        return cli_usage("Unknown %s '%s'. Did you mean '%s'?", what, word, nearest);
    return cli_usage("Unknown %s '%s'. See --help.", what, word);
}

static const struct option_spec *find_option(const struct option_spec *const tables[2], const char *name)
{
    const char *known[MOST_NAMES + 1] = {"--help"};
    size_t count = 1;
    for (size_t t = 0; t < 2; t++) {
        for (const struct option_spec *option = tables[t]; option && option->name; option++) {
            if (str_equal(option->name, name))
                return option;
            if (count < MOST_NAMES)
                known[count++] = option->name;
        }
    }
    exit((int)cli_unknown("option", name, known));
}

/* Returns the index of the last word that the option used. */
static int read_option(struct invocation *args, const struct option_spec *const tables[2], int at)
{
    const char *word = args->argv[at], *equals = strchr(word, '=');
    AUTO_FREE char *name = xmemdup(word, strcspn(word, "="));
    const struct option_spec *option = find_option(tables, name);
    if (!option->value && equals)
        exit((int)cli_usage("%s takes no value.", name));
    if (!option->value)
        *option->flag = true;
    else if (equals || at + 1 < args->argc)
        *option->value = equals ? equals + 1 : args->argv[++at];
    else
        exit((int)cli_usage("%s needs a value.", name));
    if (option->value) {
        string_list_add(&args->given, name);
        string_list_add(&args->given, *option->value);
    }
    return at;
}

void cli_parse(struct invocation *args, const struct option_spec *options, const char *help)
{
    struct config_flags *flags = &args->flags;
    const struct option_spec globals[] = {
        {"--db", &flags->db, NULL},
        {"--provider", &flags->provider, NULL},
        {"--base-url", &flags->base_url, NULL},
        {"--model", &flags->model, NULL},
        {"--context-window", &flags->context_window, NULL},
        {"--mode", &flags->mode, NULL},
        {"--script", &flags->script, NULL},
        {"--log", &flags->log, NULL},
        {0},
    };
    int kept = 0;
    bool options_ended = false;
    for (int at = 0; at < args->argc; at++) {
        char *word = args->argv[at];
        if (options_ended || word[0] != '-' || !word[1]) {
            args->argv[kept++] = word;
        } else if (str_equal(word, "--")) {
            options_ended = true;
        } else if (str_equal(word, "--help") || str_equal(word, "-h")) {
            fputs(help, stdout);
            exit(EXIT_OK);
        } else {
            at = read_option(args, (const struct option_spec *[]){options, globals}, at);
        }
    }
    args->argv[kept] = NULL;
    args->argc = kept;

    struct error err;
    args->config = config_load(flags, &err);
    if (!args->config)
        exit((int)cli_usage("%s", err.text));
}

struct string_list cli_values_of(const struct invocation *args, const char *option)
{
    struct string_list values = {0};
    for (size_t i = 0; i < args->given.count; i += 2)
        if (str_equal(args->given.items[i], option))
            string_list_add(&values, args->given.items[i + 1]);
    return values;
}

bool cli_parse_number(const char *option, const char *text, int64_t least, int64_t *number, struct error *err)
{
    if (!text)
        return true;
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end && !errno && *number >= least) ||
           fail(err, ERR_INVALID, "%s takes a whole number from %d up, not '%.40s'.", option, (int)least,
                text);
}

const struct subcommand *cli_find_subcommand(const struct subcommand *table, const char *name)
{
    while (table->name && !str_equal(table->name, name))
        table++;
    return table->name ? table : NULL;
}

enum exit_code cli_run_subcommand(const struct subcommand *table, struct invocation *args, int at)
{
    const char *name = args->argv[at], *known[MOST_NAMES + 1] = {0};
    memmove(&args->argv[at], &args->argv[at + 1], (size_t)(args->argc-- - at) * sizeof *args->argv);
    for (size_t i = 0; i < MOST_NAMES && table[i].name; i++)
        known[i] = table[i].name;
    const struct subcommand *found = cli_find_subcommand(table, name);
    return found ? found->run(args) : cli_unknown("command", name, known);
}

void cli_list_subcommands(const struct subcommand *table, struct buf *help)
{
    for (; table->name; table++)
        buf_printf(help, "  %s %-*s%s\n", table->name, USAGE_WIDTH - (int)strlen(table->name),
                   table->arguments, table->summary);
}

enum exit_code cli_run_family(const char *family, const struct subcommand *table, struct invocation *args,
                              const char *purpose, const char *more_help)
{
    int at = 0; /* of the first word that is neither an option nor the value of one */
    for (; at < args->argc && args->argv[at][0] == '-'; at++)
        at += !strchr(args->argv[at], '=') && !str_equal(args->argv[at], "--json") &&
              !str_equal(args->argv[at], "--help") && !str_equal(args->argv[at], "-h");
    if (at < args->argc)
        return cli_run_subcommand(table, args, at);
    AUTO_BUF struct buf help = {0};
    buf_printf(&help, "Usage: stet %s COMMAND [OPTIONS]\n\n%s\n\nCommands:\n", family, purpose);
    cli_list_subcommands(table, &help);
    buf_printf(&help, "\n%s", more_help);
    cli_parse(args, (const struct option_spec[]){{"--json", NULL, &(bool){false}}, {0}}, buf_text(&help));
    return cli_usage("Name a command, such as `stet %s %s`. See --help.", family, table->name);
}
