/* stet backup */
#include <sys/stat.h>

#include "cli/console.h"
#include "cli/new_file.h"
#include "store/maintenance.h"

static const char help[] = "Usage: stet backup FILE [--json]\n"
                           "\n"
                           "Copies the store as it is at one moment into FILE, while editors go on writing.\n"
                           "FILE must be new. Only you can read it, and it appears only when it is whole.\n"
                           "\n"
                           "Options:\n"
                           "  --json       print {file, bytes}\n"
                           "  --db FILE    the store to copy (default: STET_DB, or the usual one)\n"
                           "\n"
                           "Examples:\n"
                           "  stet backup ~/stet-$(date +%F).db\n"
                           "  stet sessions list --db ~/stet-2026-01-31.db    a backup is a store\n";

char *cli_write_backup(struct store *store, const char *path, struct error *err)
{
    CLEANUP(new_file_end) struct new_file file = {0};
    if (!new_file_begin(&file, path, store_path(store), err) ||
        !store_backup(store, file.draft, console_progress, err) || !new_file_publish(&file, err))
        return NULL;
    return xstrdup(file.path);
}

enum exit_code cli_backup(struct invocation *args)
{
    bool json = false;
    cli_parse(args, (const struct option_spec[]){{"--json", NULL, &json}, {0}}, help);
    if (args->argc != 1)
        return cli_usage("Name the one file to write: stet backup FILE");

    struct error err;
    AUTO_STORE struct store *store = cli_open_store(args, CLI_STORE_EXISTING, &err);
    AUTO_FREE char *path = store ? cli_write_backup(store, args->argv[0], &err) : NULL;
    if (!path)
        return console_finish(false, &err);
    struct stat file;
    json_int_t bytes = stat(path, &file) == 0 ? file.st_size : 0;
    json_auto_t *result = json_pack("{s:o,s:I}", "file", json_text(path), "bytes", bytes);
    if (json)
        console_json(result);
    else
        console_printf("Wrote %s (%s).\n", path, console_size(bytes).text);
    return console_finish(true, &err);
}
