/* stet sessions list */
#include "cli/sessions/sessions.h"

static const char help[] = "Usage: stet sessions list [OPTIONS]\n"
                           "\n"
                           "Lists sessions, the last active first.\n"
                           "\n"
                           "Options:\n" SELECTION_HELP "  --archived          only archived sessions\n"
                           "  --all               also archived and empty sessions, and delegates\n"
                           "  --limit N           at most N\n"
                           "  --json              print one object a session\n"
                           "\n"
                           "Examples:\n"
                           "  stet sessions list --cwd . --newer-than 7d\n"
                           "  stet sessions list --json | jq -r .sessionId\n";

struct listing {
    struct store *store;
    bool json;
    int64_t count, limit;
};

static bool print_session(void *ctx, const json_t *session)
{
    struct listing *listing = ctx;
    if (!listing->json && !listing->count)
        sessions_print_heading();
    if (listing->json)
        shell_json(session);
    else
        sessions_print_row(listing->store, session);
    return ++listing->count < listing->limit && !shell_output_has_failed();
}

enum exit_code sessions_list(struct invocation *call)
{
    CLEANUP(selection_free) struct selection selection = {0};
    struct listing listing = {.limit = INT64_MAX};
    bool all = false, archived = false;
    const char *limit = NULL;
    const struct option_spec options[] = {SELECTION_OPTIONS(selection),    {"--archived", NULL, &archived},
                                          {"--all", NULL, &all},           {"--limit", &limit, NULL},
                                          {"--json", NULL, &listing.json}, {0}};
    cli_parse(call, options, help);
    struct error err;
    if (call->argc)
        return cli_usage("stet sessions list takes only options; for a folder, use --cwd FOLDER.");
    if (!selection_resolve(&selection, &err) ||
        !sessions_parse_number("--limit", limit, 1, &listing.limit, &err))
        return cli_usage("%s", err.text);

    AUTO_STORE struct store *store = listing.store = sessions_open_store(call, &err);
    struct session_filter filter = {.archived = archived ? ARCHIVED_ONLY
                                                : all    ? ARCHIVED_INCLUDE
                                                         : ARCHIVED_EXCLUDE,
                                    .with_hidden = all};
    bool ok = store ? selection_each(store, &selection, filter, print_session, &listing, &err)
                    : err.kind == ERR_NOT_FOUND;
    if (ok && !listing.count && !listing.json)
        shell_note("No sessions.");
    return shell_finish(ok, &err);
}
