/* stet rules */
#include "cli/console.h"
#include "config/project_rules.h"
#include "workspace/repository.h"

static const char help[] = "Usage: stet rules [list] [--json]\n"
                           "       stet rules remove [--cwd FOLDER] RULE\n"
                           "       stet rules clear [--cwd FOLDER]\n"
                           "\n"
                           "Lists what you have answered \"always allow ... in this project\" to, or takes\n"
                           "one rule or all of a project's back. Open sessions follow at once.\n"
                           "\n"
                           "Options:\n"
                           "  --cwd FOLDER  a folder of the project (default: this one)\n"
                           "  --json        print {FOLDER: {allow: [RULE]}}\n"
                           "\n"
                           "Examples:\n"
                           "  stet rules\n"
                           "  stet rules remove 'shell(pytest *)'\n";

static void print_rules(json_t *all)
{
    const char *project;
    json_t *rules;
    json_object_foreach(all, project, rules) {
        console_printf("%s\n", project);
        json_each(json_get(rules, "allow"), i, rule)
            console_printf("  %s\n", json_string_value(rule));
    }
    if (!json_object_size(all))
        console_note("No project has rules of its own.");
}

enum exit_code cli_rules(struct invocation *args)
{
    bool json = false;
    const char *folder = ".";
    cli_parse(args, (const struct option_spec[]){{"--cwd", &folder, NULL}, {"--json", NULL, &json}, {0}},
              help);
    const char *verb = args->argc ? args->argv[0] : "list";
    const bool lists = str_equal(verb, "list"), removes = str_equal(verb, "remove");
    if (!lists && !removes && !str_equal(verb, "clear"))
        return cli_unknown("command", verb, (const char *[]){"list", "remove", "clear", NULL});
    if (removes ? args->argc != 2 : args->argc > 1)
        return cli_usage(
            "Only 'remove' takes a rule, and just one, in quotes: stet rules remove 'shell(pytest *)'");

    struct error err;
    AUTO_FREE char *project = repository_project(folder);
    if (!lists && !project_rules_remove(args->config, project, removes ? args->argv[1] : NULL, &err))
        return console_finish(false, &err);
    json_auto_t *all = project_rules_read(args->config, &err);
    if (all && json)
        console_json(all);
    else if (all && lists)
        print_rules(all);
    return console_finish(all != NULL, &err);
}
