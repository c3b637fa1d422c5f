/* `stet import` */
#include "exchange/import/import.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/import.h"
#include "config/jsonc.h"
#include "exchange/import/sync.h"
#include "store/upkeep/index_merge.h"

enum { SKIPS_SHOWN_PER_FILE = 10 };

static const char help[] =
    "Usage: stet import [PATH...] [--yes] [--json]\n"
    "       stet import --automatic\n"
    "\n"
    "Imports sessions from files and folders, or for - from standard input. It detects a stet export;\n"
    "the histories of Claude Code, Codex, Copilot CLI, Cursor, Gemini CLI, Hermes Agent, opencode, pi\n"
    "and Qwen Code; and a JSON list of messages. Sources are only read, and importing again adds only\n"
    "what is new. With no PATH, it offers what it finds in those agents' usual places.\n"
    "\n"
    "  --yes        with no PATH, import all that is found without asking\n"
    "  --json       print one object a line: each session, skipped record and failure, then the totals\n"
    "  --automatic  import silently what is new in the usual places, as the setting autoImport does;\n"
    "               a session that you deleted does not come back\n"
    "  --db FILE    the store\n"
    "\n"
    "Examples:\n"
    "  stet import\n"
    "  stet import ~/.claude/projects ~/.hermes/state.db\n"
    "  ssh desktop stet export --all | stet import -\n";

static const char *const outcome_names[] = {[MERGE_ADDED] = "added",
                                            [MERGE_EXTENDED] = "extended",
                                            [MERGE_FORKED] = "forked",
                                            [MERGE_UNCHANGED] = "unchanged"};

struct import_run {
    struct store *store;
    bool as_json;
    int64_t outcomes[COUNT_OF(outcome_names)];
    int64_t repaired, messages, skipped, failures;
    char *skipping_in; /* the file of the last skipped record */
    int64_t skipped_there;
};

static void print_json(json_t *record)
{
    console_json(record);
    json_decref(record);
}

static void on_failure(void *ctx, const struct error *err)
{
    struct import_run *import = ctx;
    import->failures++;
    if (import->as_json)
        print_json(json_pack("{s:s,s:o}", "type", "failure", "reason", json_text(err->text)));
    console_note("stet: %s", err->text);
}

static void on_skipped(void *ctx, const char *path, int64_t line, const char *reason)
{
    struct import_run *import = ctx;
    import->skipped++;
    import->skipped_there = str_equal(path, import->skipping_in) ? import->skipped_there + 1 : 1;
    str_assign(&import->skipping_in, path);
    if (import->as_json)
        print_json(json_pack("{s:s,s:o,s:o*,s:o}", "type", "skipped", "path", json_text(path), "line",
                             line ? json_integer(line) : NULL, "reason", json_text(reason)));
    else if (import->skipped_there == SKIPS_SHOWN_PER_FILE + 1)
        console_note("%s: more records are skipped; --json lists them all", path);
    else if (import->skipped_there <= SKIPS_SHOWN_PER_FILE && line)
        console_note("%s: line %" PRId64 " skipped: %s", path, line, reason);
    else if (import->skipped_there <= SKIPS_SHOWN_PER_FILE)
        console_note("%s: skipped: %s", path, reason);
}

static void on_progress(void *ctx, int64_t done, int64_t total)
{
    (void)ctx;
    console_progress("Importing", done, total);
}

static void print_session(const struct import_run *import, const struct merge_result *result)
{
    struct error ignored;
    CLEANUP(session_info_free) struct session_info info = {0};
    if ((!import->as_json && result->outcome == MERGE_UNCHANGED) ||
        !store_read_session(import->store, result->id, &info, &ignored))
        return;
    if (import->as_json) {
        print_json(json_pack("{s:s,s:s,s:o,s:o,s:o*,s:o*,s:I,s:o*}", "type", "session", "outcome",
                             outcome_names[result->outcome], "sessionId", json_text(info.id), "agent",
                             json_text(info.agent), "title", json_text(info.title), "parent",
                             json_text(info.parent), "messages", (json_int_t)result->messages, "repaired",
                             result->repaired ? json_true() : NULL));
        return;
    }
    console_style(result->outcome == MERGE_FORKED ? CONSOLE_YELLOW : CONSOLE_GREEN);
    console_printf("%-9s", result->repaired && result->outcome == MERGE_EXTENDED
                               ? "repaired"
                               : outcome_names[result->outcome]);
    console_style(CONSOLE_PLAIN);
    console_printf("%.8s  %-11s  %s (%s)\n", info.id, info.agent, info.title ? info.title : "Untitled",
                   console_count(result->messages, "message").text);
}

static void on_session(void *ctx, const struct merge_result *result)
{
    struct import_run *import = ctx;
    import->outcomes[result->outcome]++;
    import->repaired += result->repaired;
    import->messages += result->messages;
    print_session(import, result);
    console_flush();
}

static void print_totals(const struct import_run *import)
{
    if (import->as_json) {
        json_t *totals = json_pack("{s:s}", "type", "totals");
        for (size_t i = 0; i < COUNT_OF(outcome_names); i++)
            json_put(totals, outcome_names[i], json_integer(import->outcomes[i]));
        json_put(totals, "repaired", import->repaired ? json_integer(import->repaired) : NULL);
        json_put(totals, "messages", json_integer(import->messages));
        json_put(totals, "skipped", json_integer(import->skipped));
        json_put(totals, "failures", json_integer(import->failures));
        print_json(totals);
        return;
    }
    console_printf("%s added", console_count(import->outcomes[MERGE_ADDED], "session").text);
    for (size_t i = MERGE_ADDED + 1; i < COUNT_OF(outcome_names); i++)
        if (import->outcomes[i])
            console_printf(", %" PRId64 " %s", import->outcomes[i], outcome_names[i]);
    if (import->repaired)
        console_printf(" (%" PRId64 " repaired)", import->repaired);
    console_printf("; %s", console_count(import->messages, "new message").text);
    if (import->skipped)
        console_printf("; %s skipped", console_count(import->skipped, "record").text);
    if (import->failures)
        console_printf("; %s", console_count(import->failures, "failure").text);
    console_printf(".\n");
}

static enum exit_code import_all(const struct invocation *args, const struct import_places *places,
                                 bool as_json)
{
    struct error err;
    AUTO_STORE struct store *store = cli_open_store(args, CLI_STORE_CREATE, &err);
    if (!store)
        return console_finish(false, &err);
    store_set_cache(store, CACHE_FOR_BATCHES);
    store_checkpoint_seldom(store);
    signal(SIGPIPE, SIG_IGN); /* `stet import | head` must not stop halfway */
    struct import_run import = {.store = store, .as_json = as_json};
    const struct sync_options options = {.repeats_skipped = as_json,
                                         .events = {on_session, on_skipped, on_failure, on_progress},
                                         .ctx = &import};
    bool store_failed = false;
    const struct import_place *place;
    STAILQ_FOREACH(place, places, next) {
        if (store_failed || sync_path(store, place->path, &options, &err))
            continue;
        store_failed = err.kind == ERR_STORAGE || err.kind == ERR_STORE_BUSY;
        if (!store_failed &&
            (!place->agent || err.kind != ERR_NOT_FOUND)) /* a usual place may well be empty */
            on_failure(&import, &err);
    }
    store_failed = store_failed || !store_merge_index(store, MERGE_AFTER_BATCHES, &err);
    free(import.skipping_in);
    print_totals(&import);
    enum exit_code code = console_finish(!store_failed, &err);
    return import.failures ? EXIT_FAILED : code;
}

static bool import_automatically(const struct invocation *args, struct error *err)
{
    AUTO_STORE struct store *store = cli_open_store(args, CLI_STORE_CREATE, err);
    return store && sync_automatically(store, on_progress, err) &&
           store_merge_index(store, MERGE_AFTER_BATCHES, err);
}

void cli_import_if_automatic(const struct invocation *args)
{
    struct error err;
    if (args->config->auto_import && !import_automatically(args, &err))
        console_note("stet: New sessions of other agents were not imported. %s", err.text);
}

static enum exit_code offer_auto_import(const struct config *config, bool can_ask)
{
    struct error err;
    json_auto_t *change = json_pack("{s:b}", "autoImport", true);
    if (!can_ask) {
        console_note(
            "To have new sessions imported whenever you list or search, set \"autoImport\": true in %s.",
            config->file);
    } else if (console_confirm(
                   "From now on, import every agent's new sessions whenever you list or search?")) {
        if (!jsonc_update(config->file, change, &err))
            return cli_fail(&err);
        console_note("Set \"autoImport\": true in %s.", config->file);
    }
    return EXIT_OK;
}

/* Adds to `wanted` those of the usual places that the user wants, and returns whether that is all. */
static bool offer_usual_places(struct import_places *wanted, bool take_all, bool as_json)
{
    CLEANUP(import_free_places) struct import_places places = STAILQ_HEAD_INITIALIZER(places);
    import_add_usual_places(&places);
    bool wants_all = true, is_wanted = false;
    const bool can_ask = isatty(STDIN_FILENO) && !as_json;
    const struct import_place *place;
    STAILQ_FOREACH(place, &places, next) {
        const char *agent = place->agent, *path = place->path;
        const struct import_place *following = STAILQ_NEXT(place, next);
        AUTO_FREE char *question =
            xasprintf("Import the %s history in %s%s?", agent, path,
                      following && following->is_further_project ? " and of its other projects" : "");
        if (!place->is_further_project)
            is_wanted = take_all || (can_ask && console_confirm(question));
        wants_all &= is_wanted;
        if (is_wanted)
            import_add_place(wanted, agent, path);
        else if (as_json)
            print_json(json_pack("{s:s,s:s,s:o}", "type", "found", "agent", agent, "path", json_text(path)));
        else if (!can_ask)
            console_printf("%-11s  %s\n", agent, path);
    }
    console_flush();
    if (STAILQ_EMPTY(&places))
        console_note("Found no history of another agent in its usual place. Name a file or a folder.");
    else if (!take_all && !can_ask)
        console_note(
            "Nothing was imported. Add --yes to import all of these, or name the ones that you want.");
    return wants_all;
}

enum exit_code cli_import(struct invocation *args)
{
    bool yes = false, as_json = false, automatic = false;
    cli_parse(args,
              (const struct option_spec[]){
                  {"--yes", NULL, &yes}, {"--json", NULL, &as_json}, {"--automatic", NULL, &automatic}, {0}},
              help);
    struct error err;
    if (automatic && (args->argc || as_json))
        return cli_usage("--automatic takes no PATH, and prints nothing. See `stet import --help`.");
    if (automatic) {
        signal(SIGPIPE, SIG_IGN); /* when stet starts it, nobody reads its log */
        return console_finish(import_automatically(args, &err), &err);
    }

    CLEANUP(import_free_places) struct import_places places = STAILQ_HEAD_INITIALIZER(places);
    for (int i = 0; i < args->argc; i++)
        import_add_place(&places, NULL, args->argv[i]);
    const bool wants_all = !args->argc && offer_usual_places(&places, yes, as_json);
    if (STAILQ_EMPTY(&places))
        return console_finish(true, NULL);
    const enum exit_code code = import_all(args, &places, as_json);
    const bool offers = wants_all && !as_json && !args->config->auto_import;
    const enum exit_code offered = offers ? offer_auto_import(args->config, !yes) : EXIT_OK;
    return code == EXIT_OK ? offered : code;
}
