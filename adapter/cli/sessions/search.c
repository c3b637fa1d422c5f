/* stet sessions search */
#include "store/search/search.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "cli/import.h"
#include "cli/sessions/sessions.h"

enum { USUAL_LIMIT = 20 };

static const char help[] =
    "Usage: stet sessions search WORD... [OPTIONS]\n"
    "\n"
    "Finds messages by their words, in any form, and groups them by session, best first.\n"
    "It looks in titles, prompts, replies, commands, diffs and the output of tools.\n"
    "Words in \"double quotes\" must be there, together.\n"
    "\n"
    "Options:\n"
    "  --match all|best    all: only messages with every word as typed (default with --json)\n"
    "  --session ID        only in this session\n"
    "  --cwd FOLDER        only in sessions of this folder\n"
    "  --agent NAME        only in sessions of this agent\n"
    "  --file PATH         only in sessions that changed this file, or one in this folder\n"
    "  --after AGE         written since AGE: 30min, 12h, 90d, 2w, 6mo, 1y, or a date\n"
    "  --before AGE        written before AGE; --newer-than and --older-than do the same\n"
    "  --limit N           at most N messages (default: 20)\n"
    "  --json              print one object a hit\n"
    "\n"
    "Examples:\n"
    "  stet sessions search why is the upload test flaky --cwd .\n"
    "  stet sessions search '\"connection refused\"' postgres --after 2w\n"
    "  stet sessions search -- --force-with-lease\n";

static void print_snippet(const json_t *hit)
{
    const json_t *snippet = json_get(hit, "snippet");
    const char *text = json_string_value(snippet);
    size_t at = 0;
    json_each(json_get(hit, "highlights"), i, range) {
        size_t start = (size_t)json_integer_value(json_array_get(range, 0));
        size_t end = (size_t)json_integer_value(json_array_get(range, 1));
        console_text(text + at, start - at);
        console_style(CONSOLE_RED);
        console_text(text + start, end - start);
        console_style(CONSOLE_PLAIN);
        at = end;
    }
    console_text(text + at, json_string_length(snippet) - at);
}

static void print_session(struct store *store, const json_t *hits)
{
    const json_t *best = json_array_get(hits, 0);
    AUTO_FREE char *folder = sessions_shorten_home(json_get_string(best, "cwd"));
    sessions_print_id(store, json_get_string(best, "sessionId"));
    console_printf("  ");
    console_style(CONSOLE_BOLD);
    sessions_print_cell(json_get_string(best, "title"), 0);
    console_style(CONSOLE_PLAIN);
    console_style(CONSOLE_DIM);
    console_printf("\n  %s  ", clock_local_minute(json_get_string(best, "createdAt")).text);
    sessions_print_cell(json_get_string(best, "agent"), 0);
    console_printf("  ");
    sessions_print_cell(folder, 0);
    json_each(hits, i, hit) {
        console_style(CONSOLE_DIM);
        console_printf("\n  %s%s: ", json_get_string(hit, "role"),
                       json_get_bool(hit, "live") ? "" : ", set aside");
        console_style(CONSOLE_PLAIN);
        print_snippet(hit);
    }
    console_printf("\n");
}

static void print_hits(struct store *store, const json_t *hits)
{
    json_auto_t *groups = search_group_hits(hits);
    json_each(groups, i, group) {
        console_printf("%s", i ? "\n" : "");
        print_session(store, group);
    }
    if (!json_array_size(hits))
        console_note("Nothing found.");
}

enum exit_code sessions_search(struct invocation *args)
{
    CLEANUP(selection_free) struct selection selection = {0};
    bool json = false;
    const char *prefix = NULL, *limit = NULL, *match = NULL, *typed_file = NULL, *after = NULL,
               *before = NULL;
    const struct option_spec options[] = {
        SELECTION_OPTIONS(selection),  {"--session", &prefix, NULL}, {"--match", &match, NULL},
        {"--file", &typed_file, NULL}, {"--after", &after, NULL},    {"--before", &before, NULL},
        {"--limit", &limit, NULL},     {"--json", NULL, &json},      {0}};
    cli_parse(args, options, help);
    AUTO_BUF struct buf words = {0};
    for (int i = 0; i < args->argc; i++)
        buf_printf(&words, "%s ", args->argv[i]);
    AUTO_FREE char *file = selection_locate_file(typed_file);
    struct error err;
    struct search_query query = {.text = buf_text(&words),
                                 .length = words.length,
                                 .limit = USUAL_LIMIT,
                                 .match = json ? MATCH_ALL : MATCH_BEST,
                                 .agent = selection.agent,
                                 .file = file};
    if (utf8_is_blank(query.text, query.length))
        return cli_usage("Name the words to find: stet sessions search WORD...");
    if (match && !search_parse_match(match, &query.match))
        return cli_usage("--match takes all or best, not '%.40s'.", match);
    if (!selection_resolve(&selection, &err) || !cli_parse_number("--limit", limit, 1, &query.limit, &err) ||
        !clock_parse_moment("--after", after ? after : selection.newer_than, &query.after, &err) ||
        !clock_parse_moment("--before", before ? before : selection.older_than, &query.before, &err))
        return cli_usage("%s", err.text);

    cli_import_if_automatic(args);
    AUTO_STORE struct store *store = sessions_open_store(args, &err);
    AUTO_FREE char *id = store && prefix ? cli_find_session(store, prefix, &err) : NULL;
    if (prefix ? !id : !store && err.kind != ERR_NOT_FOUND)
        return cli_fail(&err);
    query.session_id = id;
    query.cwd = selection.folder;
    json_auto_t *hits = store ? store_search(store, &query, &err) : json_array();
    if (hits && !json)
        print_hits(store, hits);
    if (hits && !json_array_size(hits))
        selection_hint_at_agents(store, &selection);
    json_each(json ? hits : NULL, i, hit)
        console_json(hit);
    return console_finish(hits != NULL, &err);
}
