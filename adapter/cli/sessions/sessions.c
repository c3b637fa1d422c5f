/* stet sessions: picks the subcommand, and opens what they work on. */
#include "cli/sessions/sessions.h"

#include "store/browse.h"

#define ROW(name, arguments, summary) {#name, arguments, summary, sessions_##name},
const struct subcommand sessions_subcommands[] = {SESSIONS_SUBCOMMANDS(ROW){0}};

static const char purpose[] =
    "The history, from the shell. It needs no model, and works beside running editors.";
static const char more_help[] = "Each takes --help and --db FILE, and all but diff take --json.\n"
                                "Any unique prefix of an id will do.\n\n"
                                "Examples:\n"
                                "  stet sessions list --cwd .\n"
                                "  stet sessions search flaky test\n"
                                "  stet sessions show 3f2a\n";

enum exit_code cli_sessions(struct invocation *args)
{
    return cli_run_family("sessions", sessions_subcommands, args, purpose, more_help);
}

struct store *sessions_open_store(const struct invocation *args, struct error *err)
{
    struct store *store = cli_open_store(args, CLI_STORE_EXISTING, err);
    /* If this cannot be done now, all that was saved can still be read. */
    struct error ignored;
    json_auto_t *drafting = store && !store_is_backup(store) ? store_find_drafting(store, &ignored) : NULL;
    json_each(drafting, i, id) {
        AUTO_SESSION struct session *session = session_open(store, json_string_value(id), &ignored);
        if (session && !session_settle(session, &ignored) && ignored.kind == ERR_STORE_BUSY)
            break;
    }
    return store;
}

struct session *sessions_open(struct store *store, const char *prefix, struct error *err)
{
    AUTO_FREE char *id = store ? cli_find_session(store, prefix, err) : NULL;
    return id ? session_open(store, id, err) : NULL;
}

void sessions_warn_of_rewrite(const struct store *store)
{
    const int64_t bytes = store_disk_bytes(store), bytes_a_second = 50 << 20;
    console_note(
        "The store (%s) is rewritten at the end. Meanwhile editors wait to save, for up to about %s;\n"
        "a save that has waited %d seconds fails.",
        console_size(bytes).text, console_count(bytes / bytes_a_second + 1, "second").text,
        STORE_BUSY_SECONDS);
}
