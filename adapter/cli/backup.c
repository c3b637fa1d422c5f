/* stet backup */
#include "cli/backup.h"

#include <sys/stat.h>

#include "cli/new_file.h"
#include "cli/shell.h"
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

json_t *backup_write(struct store *store, const char *path, struct error *err)
{
    CLEANUP(new_file_end) struct new_file file = {0};
    if (!new_file_begin(&file, path, store_path(store), err) ||
        !store_backup(store, file.draft, shell_progress, err) || !new_file_publish(&file, err))
        return NULL;
    struct stat written;
    return json_pack("{s:o,s:I}", "file", json_text(file.path), "bytes",
                     (json_int_t)(stat(file.path, &written) == 0 ? written.st_size : 0));
}

enum exit_code cli_backup(struct invocation *call)
{
    bool json = false;
    cli_parse(call, (const struct option_spec[]){{"--json", NULL, &json}, {0}}, help);
    if (call->argc != 1)
        return cli_usage("Name the one file to write: stet backup FILE");

    struct error err;
    AUTO_STORE struct store *store = shell_open_store(call, SHELL_EXISTING, &err);
    json_auto_t *backup = store ? backup_write(store, call->argv[0], &err) : NULL;
    if (backup && json)
        shell_json(backup);
    else if (backup)
        shell_printf("Wrote %s (%s).\n", json_get_string(backup, "file"),
                     shell_size(json_get_int(backup, "bytes", 0)).text);
    return shell_finish(backup != NULL, &err);
}
