/* stet check */
#include "cli/console.h"
#include "store/maintenance.h"
#include "store/upkeep/daily_backup.h"

static const char help[] =
    "Usage: stet check [--json]\n"
    "\n"
    "Tests the store: SQLite's integrity, each message's checksum, each blob's hash,\n"
    "the counters, the revisions and the search index. It changes no data, and editors\n"
    "can go on writing. Exits with 0 if all is sound, and with 1 on damage.\n"
    "\n"
    "Options:\n"
    "  --json       print {ok, sessions, messages, problemCount, problems}\n"
    "  --db FILE    the store to test (default: STET_DB, or the usual one)\n"
    "\n"
    "Examples:\n"
    "  stet check || stet recover recovered.db\n"
    "  stet check --db backup.db\n";

static void print_findings(const json_t *findings)
{
    const json_t *problems = json_get(findings, "problems");
    json_each(problems, i, problem) {
        console_style(CONSOLE_RED);
        console_printf("%s: ", json_get_string(problem, "check"));
        console_style(CONSOLE_PLAIN);
        console_printf("%s\n", json_get_string(problem, "text"));
    }
    int64_t unlisted = json_get_int(findings, "problemCount", 0) - (int64_t)json_array_size(problems);
    if (unlisted)
        console_printf("… and %s.\n", console_count(unlisted, "more problem").text);
    if (json_get_bool(findings, "ok"))
        console_printf("The store is sound: %s, %s.\n",
                       console_count(json_get_int(findings, "sessions", 0), "session").text,
                       console_count(json_get_int(findings, "messages", 0), "message").text);
}

enum exit_code cli_check(struct invocation *args)
{
    bool json = false;
    cli_parse(args, (const struct option_spec[]){{"--json", NULL, &json}, {0}}, help);
    if (args->argc)
        return cli_usage("stet check takes no argument; name another store with --db FILE.");

    struct error err;
    AUTO_STORE struct store *store = cli_open_store(args, CLI_STORE_EXISTING, &err);
    json_auto_t *findings = store ? store_check(store, console_progress, &err) : NULL;
    if (findings)
        error_set(&err, ERR_STORAGE, "The store %s is damaged; run `stet recover NEW_FILE` to salvage it.",
                  store_path(store));
    else if (json && err.kind == ERR_STORAGE)
        findings = json_pack("{s:b,s:i,s:[{s:s,s:s}]}", "ok", false, "problemCount", 1, "problems", "check",
                             "integrity", "text", err.text);
    if (findings)
        (json ? console_json : print_findings)(findings);
    AUTO_FREE char *failure =
        store && args->config->backup ? daily_backup_last_failure(store_path(store)) : NULL;
    if (failure)
        console_note("The automatic backup was not refreshed at the last attempt. %s", failure);
    return console_finish(json_get_bool(findings, "ok"), &err);
}
