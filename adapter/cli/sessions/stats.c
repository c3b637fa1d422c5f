/* stet sessions stats */
#include "cli/sessions/sessions.h"
#include "store/browse.h"

enum { MODEL_WIDTH = 36 };

static const char help[] = "Usage: stet sessions stats [OPTIONS]\n"
                           "\n"
                           "Counts sessions, messages, tokens, cost and disk space. A message counts once,\n"
                           "however many forks share it, and still counts after it has been set aside.\n"
                           "\n"
                           "Options:\n" SELECTION_HELP "  --json              print one object\n"
                           "\n"
                           "Examples:\n"
                           "  stet sessions stats\n"
                           "  stet sessions stats --cwd . --newer-than 30d --json | jq .cost\n";

static long long number(const json_t *object, const char *key)
{
    return json_get_int(object, key, 0);
}

static void print_stats(const json_t *stats)
{
    console_printf("Sessions  %lld, and %s\n", number(stats, "sessions"),
                   console_count(number(stats, "delegates"), "delegate").text);
    console_printf("Messages  %lld\n", number(stats, "messages"));
    console_printf("Tokens    %lld in, %lld out\n", number(stats, "inputTokens"),
                   number(stats, "outputTokens"));
    console_printf("Cost      $%.2f\n", json_number_value(json_get(stats, "cost")));
    console_printf("Disk      %s in %s\n", console_size(number(stats, "diskBytes")).text,
                   json_get_string(stats, "file"));
    json_each(json_get(stats, "models"), i, model) {
        if (!i)
            console_printf("\n%-*s  %8s  %12s  %12s  %9s\n", MODEL_WIDTH, "MODEL", "REPLIES", "TOKENS IN",
                           "TOKENS OUT", "COST");
        const char *name = json_get_string(model, "model");
        sessions_print_cell(name ? name : "(not named)", MODEL_WIDTH);
        console_printf("  %8lld  %12lld  %12lld  %9.2f\n", number(model, "replies"),
                       number(model, "inputTokens"), number(model, "outputTokens"),
                       json_number_value(json_get(model, "cost")));
    }
}

enum exit_code sessions_stats(struct invocation *args)
{
    CLEANUP(selection_free) struct selection selection = {0};
    bool json = false;
    cli_parse(args, (const struct option_spec[]){SELECTION_OPTIONS(selection), {"--json", NULL, &json}, {0}},
              help);
    struct error err;
    if (args->argc)
        return cli_usage("stet sessions stats takes only options. See --help.");
    if (!selection_resolve(&selection, &err))
        return cli_usage("%s", err.text);

    AUTO_STORE struct store *store = sessions_open_store(args, &err);
    if (!store && err.kind != ERR_NOT_FOUND)
        return cli_fail(&err);
    struct stats_filter filter = {selection.folder, selection.agent, selection.active_from,
                                  selection.active_before};
    json_auto_t *stats =
        store ? store_read_stats(store, &filter, &err)
              : json_pack("{s:i,s:i,s:i,s:i,s:i,s:f,s:[]}", "sessions", 0, "delegates", 0, "messages", 0,
                          "inputTokens", 0, "outputTokens", 0, "cost", 0.0, "models");
    if (!stats)
        return cli_fail(&err);
    json_put(stats, "diskBytes", json_integer(store ? store_disk_bytes(store) : 0));
    json_put(stats, "file", json_text(store ? store_path(store) : args->config->db));
    (json ? console_json : print_stats)(stats);
    return console_finish(true, &err);
}
