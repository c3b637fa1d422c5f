/* `stet export` */
#include <unistd.h>

#include "cli/console.h"
#include "exchange/export/export.h"

static const char help[] =
    "Usage: stet export ID [--format jsonl|markdown|html]\n"
    "       stet export --all\n"
    "\n"
    "Writes a session to standard output. ID is any unique start of its id.\n"
    "\n"
    "  --format jsonl     all of it, with its revisions and delegates, for `stet import` (default)\n"
    "  --format markdown  the transcript\n"
    "  --format html      the transcript as one page that loads nothing from outside\n"
    "  --all              every session of the store, as JSONL\n"
    "  --db FILE          the store\n"
    "\n"
    "Examples:\n"
    "  stet export 3f2a --format html > session.html\n"
    "  stet export --all | ssh laptop stet import -\n";

typedef bool exporter(struct store *store, const char *id, const struct export_output *output,
                      struct error *err);

static bool write_out(void *ctx, const char *bytes, size_t length)
{
    const bool *to_terminal = ctx;
    if (*to_terminal) /* JSON leaves some control characters as they are */
        console_text(bytes, length);
    else
        console_write(bytes, length);
    return !console_has_failed();
}

static bool run(const struct invocation *args, const char *prefix, exporter *export, struct error *err)
{
    AUTO_STORE struct store *store = cli_open_store(args, CLI_STORE_EXISTING, err);
    if (!store)
        return false;
    AUTO_FREE char *id = prefix ? cli_find_session(store, prefix, err) : NULL;
    bool to_terminal = isatty(STDOUT_FILENO);
    return (id || !prefix) && export(store, id, &(struct export_output){write_out, &to_terminal}, err);
}

enum exit_code cli_export(struct invocation *args)
{
    static const char *const names[] = {"jsonl", "markdown", "html", NULL};
    static exporter *const exporters[] = {export_jsonl, export_markdown, export_html};
    const char *format = "jsonl";
    bool all = false, json = false;
    cli_parse(args,
              (const struct option_spec[]){
                  {"--format", &format, NULL}, {"--all", NULL, &all}, {"--json", NULL, &json}, {0}},
              help);

    size_t chosen = 0;
    while (names[chosen] && !str_equal(names[chosen], str_equal(format, "md") ? "markdown" : format))
        chosen++;
    if (chosen >= COUNT_OF(exporters))
        return cli_unknown("format", format, names);
    if (args->argc != (all ? 0 : 1))
        return cli_usage("Give one session's id, or --all. See `stet export --help`.");
    if ((all || json) && exporters[chosen] != export_jsonl)
        return cli_usage("%s goes only with --format jsonl.", all ? "--all" : "--json");
    struct error err;
    return console_finish(run(args, all ? NULL : args->argv[0], exporters[chosen], &err), &err);
}
