/* stet migrate */
#include <unistd.h>

#include "base/child.h"
#include "base/log.h"
#include "cli/console.h"
#include "store/browse.h"
#include "store/maintenance.h"

static const char help[] =
    "Usage: stet migrate [--keep-size] [--json]\n"
    "\n"
    "Brings a store of an earlier release up to date, after taking a backup beside it.\n"
    "stet does this by itself at the first save; this command shows the progress, and\n"
    "then shrinks the file, for which editors' saves wait.\n"
    "\n"
    "Options:\n"
    "  --keep-size  do not shrink the file, so that no editor waits\n"
    "  --json       print {format, bytes, backup?}\n"
    "  --db FILE    the store (default: STET_DB, or the usual one)\n"
    "\n"
    "Examples:\n"
    "  stet migrate\n";

static const char *own_program;

/* It outlives this process, which may be a command that ends at once. */
static void start_in_background(const char *path)
{
    const char *argv[] = {own_program, "migrate", "--keep-size", "--db", path, NULL};
    struct error err;
    if (!child_start_detached(ev_default_loop(0), argv, &err))
        log_error("The store's upgrade did not start; run `stet migrate`. %s", err.text);
}

void cli_enable_background_migration(const char *program)
{
    own_program = program;
    store_set_background_migration(start_in_background);
}

enum exit_code cli_migrate(struct invocation *args)
{
    bool json = false, keeps_size = false, is_final;
    cli_parse(args,
              (const struct option_spec[]){{"--json", NULL, &json}, {"--keep-size", NULL, &keeps_size}, {0}},
              help);
    if (args->argc)
        return cli_usage("stet migrate takes no argument; name another store with --db FILE.");

    struct error err;
    AUTO_STORE struct store *store = cli_open_store(args, CLI_STORE_EXISTING, &err);
    if (!store || !store_migrate(store, console_progress, &err) ||
        (!keeps_size && !store_reclaim(store, &is_final, &err)))
        return console_finish(false, &err);
    AUTO_FREE char *backup = store_migration_backup_path(store_path(store));
    const bool has_backup = access(backup, F_OK) == 0;
    json_auto_t *result =
        json_pack("{s:i,s:I,s:o*}", "format", STORE_FORMAT, "bytes", (json_int_t)store_disk_bytes(store),
                  "backup", json_text(has_backup ? backup : NULL));
    if (json) {
        console_json(result);
    } else {
        console_printf("The store is of format %d, and takes %s.\n", STORE_FORMAT,
                       console_size(store_disk_bytes(store)).text);
        if (has_backup)
            console_printf("%s is the store as it was before; remove it when you no longer need it.\n",
                           backup);
    }
    return console_finish(true, &err);
}
