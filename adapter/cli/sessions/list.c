/* stet sessions list */
#include "cli/import.h"
#include "cli/sessions/sessions.h"
#include "store/search/search.h"

static const char help[] =
    "Usage: stet sessions list [OPTIONS]\n"
    "\n"
    "Lists sessions, the last active first.\n"
    "\n"
    "Options:\n" SELECTION_HELP
    "  --file PATH         only sessions that changed this file, or one in this folder\n"
    "  --archived          only archived sessions\n"
    "  --all               also archived and empty sessions, and delegates\n"
    "  --limit N           at most N\n"
    "  --json              print one object a session\n"
    "\n"
    "Examples:\n"
    "  stet sessions list --cwd . --newer-than 7d\n"
    "  stet sessions list --json | jq -r .sessionId\n";

struct session_table {
    struct store *store;
    bool json;
    int64_t count, limit;
    const json_t *only; /* ids, or NULL */
};

static bool print_session(void *ctx, const struct session_info *info)
{
    struct session_table *table = ctx;
    if (table->only && !json_array_has(table->only, info->id))
        return true;
    if (!table->json && !table->count)
        sessions_print_heading();
    sessions_print(table->store, info, table->json);
    return ++table->count < table->limit && !console_has_failed();
}

enum exit_code sessions_list(struct invocation *args)
{
    CLEANUP(selection_free) struct selection selection = {0};
    struct session_table table = {.limit = INT64_MAX};
    bool all = false, archived = false;
    const char *limit = NULL, *typed_file = NULL;
    const struct option_spec options[] = {SELECTION_OPTIONS(selection),
                                          {"--archived", NULL, &archived},
                                          {"--all", NULL, &all},
                                          {"--limit", &limit, NULL},
                                          {"--file", &typed_file, NULL},
                                          {"--json", NULL, &table.json},
                                          {0}};
    cli_parse(args, options, help);
    struct error err;
    if (args->argc)
        return cli_usage("stet sessions list takes only options; for a folder, use --cwd FOLDER.");
    if (!selection_resolve(&selection, &err) || !cli_parse_number("--limit", limit, 1, &table.limit, &err))
        return cli_usage("%s", err.text);

    cli_import_if_automatic(args);
    AUTO_STORE struct store *store = table.store = sessions_open_store(args, &err);
    AUTO_FREE char *file = selection_locate_file(typed_file);
    json_auto_t *changers =
        store && file ? store_search_sessions(store, &(struct search_query){.file = file}, &err) : NULL;
    if (store && file && !changers)
        return cli_fail(&err);
    table.only = changers;
    struct session_filter filter = {.archived = archived ? ARCHIVED_ONLY
                                                : all    ? ARCHIVED_INCLUDE
                                                         : ARCHIVED_EXCLUDE,
                                    .with_hidden = all};
    bool ok = store ? selection_each(store, &selection, filter, print_session, &table, &err)
                    : err.kind == ERR_NOT_FOUND;
    if (ok && !table.count && !table.json)
        console_note("No sessions.");
    return console_finish(ok, &err);
}
