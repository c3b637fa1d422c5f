/* stet backup */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/console.h"
#include "cli/new_file.h"
#include "cli/sessions/traces.h"
#include "store/maintenance.h"
#include "store/upkeep/daily_backup.h"

static const char help[] =
    "Usage: stet backup FILE [--json]\n"
    "       stet backup --automatic\n"
    "\n"
    "Copies the store as it is at one moment into FILE, while editors go on writing.\n"
    "FILE must be new. Only you can read it, and it appears only when it is whole.\n"
    "\n"
    "Options:\n"
    "  --automatic  refresh the daily backup beside the store if that is due, as stet\n"
    "               does by itself\n"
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
        !store_backup(store, file.partial, console_progress, err) || !new_file_publish(&file, err))
        return NULL;
    traces_note_backup(store_path(store), file.path);
    return xstrdup(file.path);
}

/* Returns its path, whether or not it was due. */
static char *refresh_automatic(struct store *store, bool *was_due, struct error *err)
{
    enum { LOWEST_PRIORITY = 19 };
    setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
    signal(SIGPIPE, SIG_IGN); /* nobody reads the output when stet has started it */
    CLEANUP(fd_close) int lock = daily_backup_lock(store, false, err);
    *was_due = lock >= 0 && daily_backup_is_due(store);
    if (lock < 0 || (*was_due && !daily_backup_refresh(store, lock, err)))
        return NULL;
    return daily_backup_path(store_path(store));
}

enum exit_code cli_backup(struct invocation *args)
{
    bool json = false, automatic = false, was_due = true;
    cli_parse(args,
              (const struct option_spec[]){{"--automatic", NULL, &automatic}, {"--json", NULL, &json}, {0}},
              help);
    if (args->argc != !automatic)
        return cli_usage("Name the one file to write: stet backup FILE");

    struct error err;
    AUTO_STORE struct store *store = cli_open_store(args, CLI_STORE_EXISTING, &err);
    AUTO_FREE char *path = !store      ? NULL
                           : automatic ? refresh_automatic(store, &was_due, &err)
                                       : cli_write_backup(store, args->argv[0], &err);
    if (path && !was_due) {
        console_note("No automatic backup is due.");
        return EXIT_OK;
    }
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
