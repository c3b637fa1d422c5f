/* stet sessions: picks the subcommand, and opens what they work on. */
#include "cli/sessions/sessions.h"

#include <string.h>

#include "store/browse.h"

static const char help[] =
    "Usage: stet sessions COMMAND [OPTIONS]\n"
    "\n"
    "The history, from the shell. It needs no model, and works beside running editors.\n"
    "\n"
    "Commands:\n"
    "  list      list sessions by folder, agent or age\n"
    "  show      print a session in any view, at any revision\n"
    "  search    find words in all sessions\n"
    "  rename    give a session a title\n"
    "  delete    delete sessions by id\n"
    "  prune     delete old sessions, after a backup, and give the space back\n"
    "  stats     count sessions, tokens, cost and disk space\n"
    "\n"
    "Each takes --help, --json and --db FILE. Any unique prefix of an id will do.\n"
    "\n"
    "Examples:\n"
    "  stet sessions list --cwd .\n"
    "  stet sessions search flaky test\n"
    "  stet sessions show 3f2a\n";

static const struct subcommand {
    const char *name;
    enum exit_code (*run)(struct invocation *call);
} subcommands[] = {
    {"list", sessions_list},     {"show", sessions_show},     {"search", sessions_search},
    {"rename", sessions_rename}, {"delete", sessions_delete}, {"prune", sessions_prune},
    {"stats", sessions_stats},
};

bool cli_is_sessions_command(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (str_equal(subcommands[i].name, word))
            return true;
    return false;
}

/* The first word that is neither an option nor the value of one. */
static int find_subcommand(const struct invocation *call)
{
    int at = 0;
    for (; at < call->argc && call->argv[at][0] == '-'; at++)
        at += !strchr(call->argv[at], '=') && !str_equal(call->argv[at], "--json") &&
              !str_equal(call->argv[at], "--help") && !str_equal(call->argv[at], "-h");
    return at;
}

enum exit_code cli_sessions(struct invocation *call)
{
    int at = find_subcommand(call);
    if (at >= call->argc) {
        bool json = false;
        cli_parse(call, (const struct option_spec[]){{"--json", NULL, &json}, {0}}, help);
        return cli_usage("Name a command: stet sessions list, show, search, rename, delete, prune or stats.");
    }
    const char *word = call->argv[at], *names[COUNT_OF(subcommands) + 1] = {0};
    memmove(&call->argv[at], &call->argv[at + 1], (size_t)(--call->argc - at) * sizeof *call->argv);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        if (str_equal(subcommands[i].name, word))
            return subcommands[i].run(call);
        names[i] = subcommands[i].name;
    }
    return cli_unknown("command", word, names);
}

struct store *sessions_open_store(const struct invocation *call, struct error *err)
{
    struct store *store = shell_open_store(call, SHELL_EXISTING, err);
    /* If this cannot be done now, all that was saved can still be read. */
    struct error ignored;
    json_auto_t *drafting = store ? store_find_drafting(store, &ignored) : NULL;
    json_each(drafting, i, id) {
        AUTO_SESSION struct session *session = session_open(store, json_string_value(id), &ignored);
        if (session && !session_settle(session, &ignored) && ignored.kind == ERR_STORE_BUSY)
            break;
    }
    return store;
}

struct session *sessions_open(struct store *store, const char *prefix, struct error *err)
{
    AUTO_FREE char *id = store ? shell_find_session(store, prefix, err) : NULL;
    return id ? session_open(store, id, err) : NULL;
}
