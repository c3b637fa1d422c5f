/* stet sessions stats */
#include <stdio.h>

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

/* A reply of a model without a known price is stored with a cost of 0. */
static struct console_phrase price(double cost, bool is_partial)
{
    struct console_phrase phrase = {"unknown"};
    if (cost > 0)
        snprintf(phrase.text, sizeof phrase.text, "%s$%.*f", is_partial ? "at least " : "",
                 cost < 0.01 ? 4 : 2, cost);
    return phrase;
}

static bool is_cost_known(const json_t *stats)
{
    json_each(json_get(stats, "models"), i, model)
        if (json_number_value(json_get(model, "cost")) <= 0)
            return false;
    return json_number_value(json_get(stats, "cost")) > 0 || !number(stats, "messages");
}

static void print_stats(const json_t *stats)
{
    console_printf("Sessions  %lld, and %s\n", number(stats, "sessions"),
                   console_count(number(stats, "delegates"), "delegate").text);
    console_printf("Messages  %lld\n", number(stats, "messages"));
    console_printf("Tokens    %lld in, %lld out\n", number(stats, "inputTokens"),
                   number(stats, "outputTokens"));
    console_printf("Cost      %s\n",
                   number(stats, "messages")
                       ? price(json_number_value(json_get(stats, "cost")), !is_cost_known(stats)).text
                       : "$0.00");
    console_printf("Disk      %s in %s\n", console_size(number(stats, "diskBytes")).text,
                   json_get_string(stats, "file"));
    json_each(json_get(stats, "models"), i, model) {
        if (!i)
            console_printf("\n%-*s  %8s  %12s  %12s  %9s\n", MODEL_WIDTH, "MODEL", "REPLIES", "TOKENS IN",
                           "TOKENS OUT", "COST");
        const char *name = json_get_string(model, "model");
        sessions_print_cell(name ? name : "(not named)", MODEL_WIDTH);
        console_printf("  %8lld  %12lld  %12lld  %9s\n", number(model, "replies"),
                       number(model, "inputTokens"), number(model, "outputTokens"),
                       price(json_number_value(json_get(model, "cost")), false).text);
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
    selection_hint_at_agents(store, &selection);
    struct stats_filter filter = {selection.folder, selection.agent, selection.active_from,
                                  selection.active_before};
    json_auto_t *stats =
        store ? store_read_stats(store, &filter, &err)
              : json_pack("{s:i,s:i,s:i,s:i,s:i,s:f,s:[]}", "sessions", 0, "delegates", 0, "messages", 0,
                          "inputTokens", 0, "outputTokens", 0, "cost", 0.0, "models");
    if (!stats)
        return cli_fail(&err);
    json_put(stats, "costIsKnown", is_cost_known(stats) ? NULL : json_false());
    json_put(stats, "diskBytes", json_integer(store ? store_disk_bytes(store) : 0));
    json_put(stats, "file", json_text(store ? store_path(store) : args->config->db));
    (json ? console_json : print_stats)(stats);
    return console_finish(true, &err);
}
