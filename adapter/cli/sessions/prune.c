/* stet sessions prune */
#include "cli/sessions/sessions.h"
#include "store/browse.h"
#include "store/maintenance.h"
#include "store/upkeep/batches.h"

static const char help[] = "Usage: stet sessions prune OPTIONS\n"
                           "\n"
                           "Shows the sessions that match all of the options, asks, takes a backup, deletes\n"
                           "them, and gives the space back. Nothing is ever pruned without this command.\n"
                           "\n"
                           "Options:\n" SELECTION_HELP "  --archived          only archived sessions\n"
                           "  --empty             only sessions that never held a message\n"
                           "  --dry-run           only show them\n"
                           "  --yes               do not ask\n"
                           "  --backup FILE       where the backup goes (default: beside the store)\n"
                           "  --no-backup         take none\n"
                           "  --space-only        delete no session; wipe what earlier deletes left\n"
                           "  --json              print one object a session, then a summary\n"
                           "\n"
                           "Examples:\n"
                           "  stet sessions prune --older-than 1y --dry-run\n"
                           "  stet sessions prune --cwd ~/old-project --backup ~/before-prune.db\n";

struct prune_candidate {
    char *id;
    int64_t revision;
};

struct prune {
    struct selection selection;
    bool archived, empty, dry_run, yes, no_backup, space_only, json;
    const char *backup_path;
    struct store *store;
    struct prune_candidate *chosen;
    int64_t count;
    json_t *summary; /* what --json prints last */
};

static void prune_free(struct prune *prune)
{
    selection_free(&prune->selection);
    store_close(prune->store);
    for (int64_t i = 0; i < prune->count; i++)
        free(prune->chosen[i].id);
    free(prune->chosen);
    json_decref(prune->summary);
}

static bool choose(void *ctx, const struct session_info *info)
{
    struct prune *prune = ctx;
    /* A delegate is deleted only with its parent. */
    if (str_equal(info->parent_kind, "delegate") || (prune->empty && info->revision))
        return true;
    if (!prune->json && !prune->count)
        sessions_print_heading();
    sessions_print(prune->store, info, prune->json);
    prune->chosen = xrealloc(prune->chosen, (size_t)(prune->count + 1) * sizeof *prune->chosen);
    prune->chosen[prune->count++] = (struct prune_candidate){xstrdup(info->id), info->revision};
    return true;
}

static bool back_up(struct prune *prune, struct error *err)
{
    if (prune->no_backup)
        return true;
    AUTO_FREE char *path =
        prune->backup_path ? xstrdup(prune->backup_path) : store_name_copy(prune->store, "before-prune");
    AUTO_FREE char *backup = cli_write_backup(prune->store, path, err);
    if (!backup)
        return fail(err, err->kind, "Nothing was pruned. %s", err->text);
    json_put(prune->summary, "backup", json_text(backup));
    if (!prune->json)
        console_printf("Backed up to %s; remove that file when you no longer need it.\n", backup);
    return true;
}

/* A session that has changed since it was shown and backed up is in use, and is kept. */
static bool delete_chosen(struct prune *prune, struct error *err)
{
    json_int_t deleted = 0;
    for (int64_t i = 0; i < prune->count; i++) {
        console_progress("Deleting", i, prune->count);
        const char *id = prune->chosen[i].id;
        AUTO_SESSION struct session *session = session_open(prune->store, id, err);
        if (session && sessions_remove(session, prune->chosen[i].revision, err)) {
            deleted++;
        } else if (err->kind == ERR_SESSION_BUSY || err->kind == ERR_CONFLICT) {
            json_array_append_new(json_get(prune->summary, "kept"), json_string(id));
            console_note("Kept %s, which is in use.", id);
        } else if (err->kind != ERR_NOT_FOUND) {
            return fail(err, err->kind, "Stopped after %s. %s", console_count(deleted, "session").text,
                        err->text);
        }
        store_give_way(prune->store);
    }
    json_put(prune->summary, "pruned", json_integer(deleted));
    return true;
}

static bool carry_out(struct prune *prune, struct error *err)
{
    int64_t before = store_disk_bytes(prune->store);
    bool is_final = false;
    if (!prune->space_only && !(back_up(prune, err) && delete_chosen(prune, err)))
        return false;
    if (!store_reclaim(prune->store, &is_final, err))
        return fail(err, err->kind,
                    "The space was not given back; `stet sessions prune --space-only` tries again. %s",
                    err->text);
    int64_t after = store_disk_bytes(prune->store);
    json_object_update_new(prune->summary, json_pack("{s:I,s:I,s:b}", "bytesBefore", (json_int_t)before,
                                                     "bytesAfter", (json_int_t)after, "wiped", is_final));
    if (prune->json)
        console_json(prune->summary);
    else
        console_printf("Pruned %s. The store went from %s to %s.\n",
                       console_count(json_get_int(prune->summary, "pruned", 0), "session").text,
                       console_size(before).text, console_size(after).text);
    if (!is_final)
        console_note(
            "Another process is still reading the old pages. When it has ended, run `stet sessions prune "
            "--space-only`.");
    return true;
}

static bool run(struct prune *prune, struct error *err)
{
    if (prune->space_only) {
        sessions_warn_of_rewrite(prune->store);
        return prune->dry_run || carry_out(prune, err);
    }
    struct session_filter filter = {.archived = prune->archived ? ARCHIVED_ONLY : ARCHIVED_INCLUDE,
                                    .with_hidden = true};
    if (!selection_each(prune->store, &prune->selection, filter, choose, prune, err))
        return false;
    int64_t count = prune->count;
    if (count)
        sessions_warn_of_rewrite(prune->store);
    if (!count || prune->dry_run) {
        console_note("%s would be pruned.", count ? console_count(count, "session").text : "No session");
        return true;
    }
    AUTO_FREE char *question = xasprintf("Delete %s%s?", console_count(count, "session").text,
                                         prune->no_backup ? " for good, with no backup" : ", after a backup");
    if (!prune->yes && !console_confirm(question))
        return fail(err, ERR_CANCELLED, "Nothing was pruned. In a script, add --yes.");
    return carry_out(prune, err);
}

enum exit_code sessions_prune(struct invocation *args)
{
    CLEANUP(prune_free) struct prune prune = {0};
    const struct option_spec options[] = {SELECTION_OPTIONS(prune.selection),
                                          {"--archived", NULL, &prune.archived},
                                          {"--empty", NULL, &prune.empty},
                                          {"--dry-run", NULL, &prune.dry_run},
                                          {"--yes", NULL, &prune.yes},
                                          {"--backup", &prune.backup_path, NULL},
                                          {"--no-backup", NULL, &prune.no_backup},
                                          {"--space-only", NULL, &prune.space_only},
                                          {"--json", NULL, &prune.json},
                                          {0}};
    cli_parse(args, options, help);
    const struct selection *typed = &prune.selection;
    bool selects =
        typed->cwd || typed->agent || typed->older_than || typed->newer_than || prune.archived || prune.empty;
    struct error err;
    if (args->argc)
        return cli_usage(
            "stet sessions prune takes only options; to name sessions, use stet sessions delete ID.");
    if (!selects && !prune.space_only)
        return cli_usage("Say what to prune, such as --older-than 1y. See --help.");
    if (prune.space_only && (selects || prune.backup_path))
        return cli_usage(
            "--space-only deletes no session, so it takes no choice of sessions and no --backup.");
    if (prune.backup_path && prune.no_backup)
        return cli_usage("Give either --backup or --no-backup.");
    if (!selection_resolve(&prune.selection, &err))
        return cli_usage("%s", err.text);

    prune.summary = json_pack("{s:i,s:[]}", "pruned", 0, "kept");
    prune.store = sessions_open_store(args, &err);
    if (!prune.store && err.kind == ERR_NOT_FOUND) {
        console_note("No session would be pruned.");
        return EXIT_OK;
    }
    return console_finish(prune.store && run(&prune, &err), &err);
}
