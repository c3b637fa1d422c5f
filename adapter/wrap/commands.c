/* stet's history commands beside the agent's own. Where both have a name, the agent keeps it. */
#include <string.h>

#include "wrap/link.h"

static const char prefix[] = "stet-";

bool commands_has_agents(const struct link *link, const char *name)
{
    return json_array_find(link->commands, "name", name) != NULL;
}

const struct command *commands_find(const struct link *link, const char *name)
{
    if (!name || commands_has_agents(link, name))
        return NULL;
    return command_find(history_commands, str_starts(name, prefix) ? name + strlen(prefix) : name);
}

static json_t *all_commands(const struct link *link)
{
    json_auto_t *ours = json_array();
    for (const struct command *command = history_commands; command->name; command++) {
        json_t *described = command_describe(command);
        if (commands_has_agents(link, command->name))
            json_put(described, "name", json_textf("%s%s", prefix, command->name));
        if (str_equal(command->name, "undo")) /* stet does not see the files before the agent changes them */
            json_put(described, "description", json_string("Set the last N turns aside"));
        json_array_append_new(ours, described);
    }
    json_auto_t *encoded = encoder_commands(&link->view->live, ours);
    json_t *all = link->commands ? json_shallow_copy(link->commands) : json_array();
    json_array_extend(all, encoded);
    return all;
}

void commands_merge(struct link *link, json_t *update)
{
    const json_t *agents = json_get(update, "availableCommands");
    if (!json_is_array(agents))
        return;
    json_decref(link->commands);
    link->commands = json_ref(agents);
    json_put(update, "availableCommands", all_commands(link));
}

void commands_show(struct link *link)
{
    encode_update(&link->view->live, "available_commands_update",
                  json_pack("{s:o}", "availableCommands", all_commands(link)));
}
