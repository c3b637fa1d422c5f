#include "wrap/commands.h"

#include <string.h>

static const char prefix[] = "stet-";

struct wrap_commands {
    json_t *agents; /* its AvailableCommand list, or NULL */
};

struct wrap_commands *wrap_commands_new(void)
{
    return xzalloc(sizeof(struct wrap_commands));
}

void wrap_commands_free(struct wrap_commands *commands)
{
    json_decref(commands->agents);
    free(commands);
}

bool wrap_commands_is_agents(const struct wrap_commands *commands, const char *name)
{
    return json_array_find(commands->agents, "name", name) != NULL;
}

const struct command *wrap_commands_find(const struct wrap_commands *commands, const char *name)
{
    if (!name || wrap_commands_is_agents(commands, name))
        return NULL;
    /* Claude takes /clear without listing it, and moves to a session whose id it does not tell. */
    if (str_equal(name, "clear"))
        name = "reset";
    return command_find(history_commands, str_starts(name, prefix) ? name + strlen(prefix) : name);
}

json_t *wrap_commands_all(const struct wrap_commands *commands, const struct encoder *e)
{
    json_auto_t *ours = json_array();
    for (const struct command *command = history_commands; command->name; command++) {
        json_t *described = command_describe(command);
        if (wrap_commands_is_agents(commands, command->name))
            json_put(described, "name", json_textf("%s%s", prefix, command->name));
        json_array_append_new(ours, described);
    }
    json_auto_t *encoded = encoder_commands(e, ours);
    json_t *all = commands->agents ? json_shallow_copy(commands->agents) : json_array();
    json_array_extend(all, encoded);
    return all;
}

void wrap_commands_merge(struct wrap_commands *commands, const struct encoder *e, json_t *update)
{
    const json_t *agents = json_get(update, "availableCommands");
    if (!json_is_array(agents))
        return;
    json_decref(commands->agents);
    commands->agents = json_ref(agents);
    json_put(update, "availableCommands", wrap_commands_all(commands, e));
}
