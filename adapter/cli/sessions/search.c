/* stet sessions search */
#include "base/utf8.h"
#include "cli/sessions/sessions.h"

enum { USUAL_LIMIT = 20 };

static const char help[] =
    "Usage: stet sessions search WORD... [OPTIONS]\n"
    "\n"
    "Finds the messages that hold all of the words, best first, in prompts, replies\n"
    "and the output of tools. Case and accents do not matter. Words in \"double quotes\"\n"
    "must stand together.\n"
    "\n"
    "Options:\n"
    "  --session ID      only in this session\n"
    "  --cwd FOLDER      only in sessions of this folder\n"
    "  --limit N         at most N (default: 20)\n"
    "  --json            print one object a hit\n"
    "\n"
    "Examples:\n"
    "  stet sessions search flaky test --cwd .\n"
    "  stet sessions search '\"connection refused\"' postgres\n"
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

static void print_hit(struct store *store, const json_t *hit)
{
    sessions_print_id(store, json_get_string(hit, "sessionId"));
    console_printf("  ");
    console_style(CONSOLE_BOLD);
    sessions_print_cell(json_get_string(hit, "title"), 0);
    console_style(CONSOLE_DIM);
    console_printf("\n  %s%s: ", json_get_string(hit, "role"),
                   json_get_bool(hit, "live") ? "" : ", set aside");
    console_style(CONSOLE_PLAIN);
    print_snippet(hit);
    console_printf("\n");
}

enum exit_code sessions_search(struct invocation *args)
{
    CLEANUP(selection_free) struct selection selection = {0};
    bool json = false;
    const char *prefix = NULL, *limit = NULL;
    const struct option_spec options[] = {{"--session", &prefix, NULL},
                                          {"--cwd", &selection.cwd, NULL},
                                          {"--limit", &limit, NULL},
                                          {"--json", NULL, &json},
                                          {0}};
    cli_parse(args, options, help);
    AUTO_BUF struct buf words = {0};
    for (int i = 0; i < args->argc; i++)
        buf_printf(&words, "%s ", args->argv[i]);
    struct error err;
    struct search_query query = {.text = buf_text(&words), .length = words.length, .limit = USUAL_LIMIT};
    if (utf8_is_blank(query.text, query.length))
        return cli_usage("Name the words to find: stet sessions search WORD...");
    if (!selection_resolve(&selection, &err) || !cli_parse_number("--limit", limit, 1, &query.limit, &err))
        return cli_usage("%s", err.text);

    AUTO_STORE struct store *store = sessions_open_store(args, &err);
    AUTO_FREE char *id = store && prefix ? cli_find_session(store, prefix, &err) : NULL;
    if (prefix ? !id : !store && err.kind != ERR_NOT_FOUND)
        return cli_fail(&err);
    query.session_id = id;
    query.cwd = selection.folder;
    json_auto_t *hits = store ? store_search(store, &query, &err) : json_array();
    json_each(hits, i, hit) {
        if (json)
            console_json(hit);
        else
            print_hit(store, hit);
    }
    if (hits && !json_array_size(hits) && !json)
        console_note("Nothing found.");
    return console_finish(hits != NULL, &err);
}
