/* stet recover */
#include <unistd.h>

#include "cli/console.h"
#include "cli/new_file.h"
#include "store/maintenance.h"
#include "store/upkeep/daily_backup.h"

static const char help[] = "Usage: stet recover FILE [--from BACKUP] [--json]\n"
                           "\n"
                           "Salvages every readable message of a damaged store into the new store FILE, and\n"
                           "reports what was lost. The damaged store and the backup are only read.\n"
                           "\n"
                           "Options:\n"
                           "  --from BACKUP    fill the gaps from a file that `stet backup` wrote\n"
                           "                     (default: the automatic backup beside the store)\n"
                           "  --json           print the report as one object\n"
                           "  --db FILE        the damaged store (default: STET_DB, or the usual one)\n"
                           "\n"
                           "Examples:\n"
                           "  stet recover recovered.db\n"
                           "  stet recover recovered.db --from ~/stet-2026-01-31.db\n"
                           "  stet sessions list --db recovered.db    look before you switch\n";

static void print_count(const json_t *report, const char *key, const char *before, const char *noun,
                        const char *after)
{
    int64_t count = json_get_int(report, key, 0);
    if (count)
        console_printf("%s%s%s\n", before, console_count(count, noun).text, after);
}

static void print_losses(const json_t *report)
{
    bool is_known = json_get_bool(report, "lossIsKnown");
    if (!json_get_int(report, "lostMessages", 0))
        console_printf(is_known ? "No message was lost.\n"
                                : "Messages may have been lost without a trace.\n");
    console_style(CONSOLE_RED);
    print_count(report, "lostMessages", is_known ? "Lost " : "Lost at least ", "message", ".");
    print_count(report, "lostSessions", "Lost all of ", "session", ".");
    print_count(report, "lostAttachments", "Lost ", "attachment", "; a note stands in the place of each.");
    print_count(report, "lostFileChanges", "Lost what is needed to undo ", "file change", ".");
    console_style(CONSOLE_PLAIN);
    print_count(report, "lostAndFound", "Put ", "message", " whose session is gone into \"Lost and found\".");
    json_each(json_get(report, "harmed"), i, session) {
        const char *title = json_get_string(session, "title");
        console_printf("  %s  %lld kept, %lld missing  %s\n", json_get_string(session, "sessionId"),
                       (long long)json_get_int(session, "messages", 0),
                       (long long)json_get_int(session, "missing", 0), title ? title : "");
    }
}

static void print_report(const json_t *report, const char *damaged)
{
    console_printf(
        "Recovered %s in %s into %s.\n", console_count(json_get_int(report, "messages", 0), "message").text,
        console_count(json_get_int(report, "sessions", 0), "session").text, json_get_string(report, "file"));
    if (json_get(report, "backup"))
        console_printf("Compared it with the backup %s.\n", json_get_string(report, "backup"));
    print_count(report, "badPages", "Read around ", "bad page", ".");
    print_count(report, "fromBackup", "Took ", "message", " from the backup.");
    print_count(report, "deletedSinceBackup", "Left out ", "session",
                " that had been deleted since the backup.");
    print_losses(report);
    console_printf("\nTo switch to it, close your editors, move %s\n"
                   "away together with its -wal and -shm files, and put the new file in its place.\n",
                   damaged);
}

static json_t *recover_into(const char *path, const char *damaged, const char *backup, struct error *err)
{
    CLEANUP(new_file_end) struct new_file file = {0};
    if (!new_file_begin(&file, path, damaged, err))
        return NULL;
    json_auto_t *report =
        store_recover(&(struct recovery){damaged, backup, file.partial, console_progress}, err);
    if (!report || !new_file_publish(&file, err))
        return NULL;
    json_put(report, "file", json_text(file.path));
    json_put(report, "backup", json_text(backup));
    return json_incref(report);
}

/* A backup that nobody asked for must not be what makes the recovery fail. */
static json_t *recover_with_automatic_backup(const char *path, const char *damaged, struct error *err)
{
    AUTO_FREE char *resolved = realpath(damaged, NULL),
                   *backup = daily_backup_path(resolved ? resolved : damaged);
    if (access(backup, F_OK) != 0)
        return recover_into(path, damaged, NULL, err);
    json_t *report = recover_into(path, resolved ? damaged : backup, backup, err);
    if (report || !resolved || err->kind == ERR_INVALID)
        return report;
    console_note("Trying again without the automatic backup. %s", err->text);
    return recover_into(path, damaged, NULL, err);
}

enum exit_code cli_recover(struct invocation *args)
{
    bool json = false;
    const char *backup = NULL;
    cli_parse(args, (const struct option_spec[]){{"--from", &backup, NULL}, {"--json", NULL, &json}, {0}},
              help);
    if (args->argc != 1)
        return cli_usage("Name the one new file to write: stet recover FILE [--db DAMAGED_STORE]");

    struct error err;
    const char *damaged = args->config->db;
    json_auto_t *report = backup ? recover_into(args->argv[0], damaged, backup, &err)
                                 : recover_with_automatic_backup(args->argv[0], damaged, &err);
    if (!report)
        return console_finish(false, &err);
    if (json)
        console_json(report);
    else
        print_report(report, damaged);
    return console_finish(true, &err);
}
