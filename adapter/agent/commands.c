#include "agent/commands.h"

#include <inttypes.h>

#include "agent/choices.h"
#include "agent/context.h"
#include "agent/pin.h"
#include "agent/project/skills.h"
#include "agent/servers.h"
#include "base/utf8.h"
#include "config/project_rules.h"
#include "message/message.h"
#include "workspace/repository.h"

enum { LISTED_MODELS = 40, TOOL_LINE_BYTES = 100 };

static bool help(struct command_args *args, struct error *err)
{
    (void)err;
    json_auto_t *commands = agent_commands_describe(args->engine);
    json_each(commands, i, command) {
        const char *hint = json_get_string(command, "hint");
        buf_printf(&args->reply, "- `/%s%s%s`: %s\n", json_get_string(command, "name"), hint ? " " : "",
                   hint ? hint : "", json_get_string(command, "description"));
    }
    return true;
}

static bool model(struct command_args *args, struct error *err)
{
    const struct conversation *c = args->engine;
    if (*args->argument && !choices_pick_model(c->choices, args->argument, err))
        return false;
    AUTO_FREE char *current = choices_model(c->choices, err);
    if (!current)
        return false;
    buf_printf(&args->reply, "The model is %s.", current);
    json_auto_t *known = *args->argument ? NULL : providers_models(c->agent->providers);
    for (size_t i = 0; i < json_array_size(known) && i < LISTED_MODELS; i++)
        buf_printf(&args->reply, "%s\n- %s", i ? "" : " `/model NAME` picks another, such as:\n",
                   json_get_string(json_array_get(known, i), "id"));
    if (*args->argument)
        runner_emit(c->runner, (struct event){.kind = EVENT_OPTIONS});
    return true;
}

static bool mode(struct command_args *args, struct error *err)
{
    const struct conversation *c = args->engine;
    if (*args->argument && !choices_pick_mode(c->choices, args->argument, err))
        return false;
    enum mode current = choices_mode(c->choices);
    buf_printf(&args->reply, "The mode is %s. %s", mode_name(current), choices_describe_mode(current));
    if (*args->argument)
        runner_emit(c->runner, (struct event){.kind = EVENT_OPTIONS});
    return true;
}

static bool rules(struct command_args *args, struct error *err)
{
    static const char verb[] = "remove ";
    const struct config *config = ((const struct conversation *)args->engine)->agent->config;
    AUTO_FREE char *project = repository_project(args->cwd);
    AUTO_FREE char *removed =
        str_starts(args->argument, verb) ? str_trim(args->argument + sizeof verb - 1) : NULL;
    if (*args->argument && !removed)
        return fail(err, ERR_INVALID, "Say `/rules` to list them, or `/rules remove RULE`.");
    json_auto_t *all = !removed || project_rules_remove(config, project, removed, err)
                           ? project_rules_read(config, err)
                           : NULL;
    const json_t *allowed = json_get(json_get(all, project), "allow");
    if (!all)
        return false;
    buf_printf(&args->reply, allowed ? "Always allowed in %s:\n" : "%s has no rules of its own.", project);
    json_each(allowed, i, rule)
        buf_printf(&args->reply, "\n- `%s`", json_string_value(rule));
    return true;
}

static bool tools(struct command_args *args, struct error *err)
{
    (void)err;
    const struct conversation *c = args->engine;
    json_auto_t *definitions = toolbox_definitions(c->toolbox, false);
    json_each(definitions, i, tool) {
        const json_t *description = json_get(tool, "description");
        buf_printf(&args->reply, "- `%s`: ", json_get_string(tool, "name"));
        utf8_append_line(&args->reply, json_string_value(description), json_string_length(description),
                         TOOL_LINE_BYTES);
        buf_putc(&args->reply, '\n');
    }
    if (!mcp_is_ready(c->mcp))
        buf_puts(&args->reply, "\nSome MCP servers are still starting.");
    return true;
}

static bool context(struct command_args *args, struct error *err)
{
    const struct conversation *c = args->engine;
    AUTO_FREE char *name = choices_model(c->choices, err);
    const json_t *messages = name ? session_context(c->session, err) : NULL;
    int64_t used, size;
    if (!messages || !pin_read(c->pin, err) || !context_read_use(c, &used, &size, err))
        return false;
    const struct session_info *info = session_info(c->session);
    buf_printf(&args->reply,
               "%s: %" PRId64 " of %" PRId64 " tokens in use (%" PRId64 "%%), about %" PRId64
               " of them instructions and tools.\n\n"
               "The context holds %zu of this session's %" PRId64 " messages%s. So far: %" PRId64
               " tokens in, %" PRId64 " out",
               name, used, size, size ? used * 100 / size : 0, context_overhead(pin_value(c->pin)),
               json_array_size(messages), info->message_count,
               context_summary(messages) ? ", with a summary" : "", info->input_tokens, info->output_tokens);
    if (info->cost > 0)
        buf_printf(&args->reply, ", $%.4f", info->cost);
    buf_putc(&args->reply, '.');
    return true;
}

static bool version(struct command_args *args, struct error *err)
{
    (void)err;
    buf_printf(&args->reply, "stet " STET_VERSION ", store format %d, in %s. This is session %s.",
               STORE_FORMAT, store_path(session_store(args->session)), session_id(args->session));
    return true;
}

/* Steering that has text never gets here: see runner_submit. */
static bool steer(struct command_args *args, struct error *err)
{
    (void)args;
    return fail(err, ERR_INVALID, "/steer takes the words to put into the running turn.");
}

static bool compact(struct command_args *args, struct error *err)
{
    (void)err;
    return args->compacts = true;
}

static const struct command own_commands[] = {
    {"help", NULL, "List the commands", help, COMMAND_READS},
    {"model", "[name]", "Show or change the model", model, COMMAND_READS},
    {"mode", "[ask|edit|sandbox|plan|auto]", "Show or change what may run without asking", mode,
     COMMAND_READS},
    {"rules", "[remove rule]", "List what is always allowed in this project, or take a rule back", rules,
     COMMAND_READS},
    {"tools", NULL, "List the tools", tools, COMMAND_READS},
    {"mcp", "[login|logout name]", "List the MCP servers, or sign in to one", servers_command, COMMAND_READS},
    {"context", NULL, "Show how full the model's window is", context, COMMAND_READS},
    {"compact", "[focus]", "Summarise earlier turns to free the model's window", compact, COMMAND_WRITES},
    {"steer", "text", "Put a message into the running turn at its next step", steer, COMMAND_READS},
    {"version", NULL, "Show the version and the store", version, COMMAND_READS},
    {0},
};

/* It must not set a turn aside that it then cannot take again. */
static bool retry(struct command_args *args, struct error *err)
{
    const struct conversation *c = args->engine;
    return choices_check_model(c->choices, err) && command_find(history_commands, "retry")->run(args, err);
}

static bool unknown(struct command_args *args, struct error *err)
{
    return fail(err, ERR_INVALID, "Unknown command /%s. /help lists the commands.", args->name);
}

static const struct command *find_built_in(const char *name)
{
    const struct command *command = command_find(own_commands, name);
    return command ? command : command_find(history_commands, name);
}

const struct command *agent_commands_find(void *self, const struct slash_line *line)
{
    static const struct command checked_retry = {.run = retry, .access = COMMAND_WRITES};
    static const struct command typo = {.run = unknown, .access = COMMAND_READS};
    const struct conversation *c = self;
    if (c->parent || servers_is_prompt(line->name))
        return NULL;
    if (str_equal(line->name, "retry"))
        return &checked_retry;
    const struct command *command = find_built_in(line->name);
    return !command && line->is_alone && !skills_named(c->skills, line->name) ? &typo : command;
}

json_t *agent_commands_describe(const struct conversation *c)
{
    const struct command *const tables[] = {own_commands, history_commands};
    json_t *list = json_array();
    for (size_t t = 0; t < COUNT_OF(tables); t++)
        for (const struct command *command = tables[t]; command->name; command++)
            json_array_append_new(list, command_describe(command));
    for (size_t i = 0; i < c->skills->count; i++) {
        const struct skill *skill = &c->skills->items[i];
        struct command command = {.name = skill->name,
                                  .hint = skill->hint ? skill->hint : "[details]",
                                  .description = skill->description};
        if (!find_built_in(skill->name))
            json_array_append_new(list, command_describe(&command));
    }
    json_auto_t *prompts = mcp_prompts(c->mcp);
    json_array_extend(list, prompts);
    return list;
}

bool agent_commands_expand(const struct conversation *c, const struct prompt *prompt, json_t *tail,
                           struct error *err)
{
    CLEANUP(slash_line_free) struct slash_line line = prompt_slash_line(prompt);
    const struct skill *skill =
        c->parent || find_built_in(line.name) ? NULL : skills_named(c->skills, line.name);
    if (!skill)
        return !servers_is_prompt(line.name) || servers_expand_prompt(c->servers, &line, tail, err);
    AUTO_BUF struct buf text = {0};
    buf_printf(&text,
               "[The user's /%s above calls this %s%s. Follow it, with any details that they gave.]\n\n",
               skill->name, skill->folder ? "skill, whose files are in " : "command",
               skill->folder ? skill->folder : "");
    if (!skill_append_text(&text, skill, line.argument, err))
        return false;
    json_array_append_new(tail, message_new_hidden(&text, NULL));
    return true;
}
