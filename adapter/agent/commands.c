#include "agent/commands.h"

#include <inttypes.h>

#include "agent/command.h"
#include "agent/compaction.h"
#include "agent/context.h"
#include "agent/delegate.h"
#include "agent/news.h"
#include "agent/pin.h"
#include "agent/settings.h"
#include "agent/skills.h"
#include "base/utf8.h"
#include "message/message.h"

enum { LISTED_MODELS = 40, TOOL_LINE_BYTES = 100 };

static bool help(struct command_call *call, struct error *err)
{
    (void)err;
    json_auto_t *commands = conversation_commands(call->conversation);
    json_each(commands, i, command) {
        const char *hint = json_get_string(command, "hint");
        buf_printf(&call->reply, "- `/%s%s%s`: %s\n", json_get_string(command, "name"), hint ? " " : "",
                   hint ? hint : "", json_get_string(command, "description"));
    }
    return true;
}

static bool model(struct command_call *call, struct error *err)
{
    struct conversation *c = call->conversation;
    if (*call->argument && !settings_set_model(c->agent, c->session, call->argument, err))
        return false;
    AUTO_FREE char *current = settings_model(c->agent, c->session, err);
    if (!current)
        return false;
    buf_printf(&call->reply, "The model is %s.", current);
    json_auto_t *known = *call->argument ? NULL : providers_models(c->agent->providers);
    for (size_t i = 0; i < json_array_size(known) && i < LISTED_MODELS; i++)
        buf_printf(&call->reply, "%s\n- %s", i ? "" : " `/model NAME` picks another, such as:\n",
                   json_get_string(json_array_get(known, i), "id"));
    if (*call->argument)
        emit(c, (struct event){.kind = EVENT_OPTIONS});
    return true;
}

static bool mode(struct command_call *call, struct error *err)
{
    struct conversation *c = call->conversation;
    if (*call->argument && !settings_set_mode(c->session, call->argument, err))
        return false;
    enum mode current = settings_mode(c->agent, c->session);
    buf_printf(&call->reply, "The mode is %s. %s", mode_name(current), mode_description(current));
    if (*call->argument)
        emit(c, (struct event){.kind = EVENT_OPTIONS});
    return true;
}

static bool tools(struct command_call *call, struct error *err)
{
    (void)err;
    json_auto_t *definitions = toolbox_definitions(call->conversation->toolbox, false);
    json_each(definitions, i, tool) {
        const json_t *description = json_get(tool, "description");
        buf_printf(&call->reply, "- `%s`: ", json_get_string(tool, "name"));
        utf8_append_line(&call->reply, json_string_value(description), json_string_length(description),
                         TOOL_LINE_BYTES);
        buf_putc(&call->reply, '\n');
    }
    if (!mcp_is_ready(call->conversation->mcp))
        buf_puts(&call->reply, "\nSome MCP servers are still starting.");
    return true;
}

static bool context(struct command_call *call, struct error *err)
{
    struct conversation *c = call->conversation;
    AUTO_FREE char *name = settings_model(c->agent, c->session, err);
    const json_t *messages = name ? session_context(c->session, err) : NULL;
    struct context_use use;
    if (!messages || !pin_read(c, err))
        return false;
    if (!conversation_context_use(c, &use))
        return fail(err, ERR_STORAGE, "The context cannot be read.");
    const struct session_info *info = session_info(c->session);
    buf_printf(&call->reply,
               "%s: %" PRId64 " of %" PRId64 " tokens in use (%" PRId64 "%%), about %" PRId64
               " of them instructions and tools.\n\n"
               "The context holds %zu of this session's %" PRId64 " messages%s. So far: %" PRId64
               " tokens in, %" PRId64 " out",
               name, use.used, use.size, use.size ? use.used * 100 / use.size : 0, context_overhead(c->pin),
               json_array_size(messages), info->message_count,
               context_summary(messages) ? ", with a summary" : "", info->input_tokens, info->output_tokens);
    if (info->cost > 0)
        buf_printf(&call->reply, ", $%.4f", info->cost);
    buf_putc(&call->reply, '.');
    return true;
}

static bool version(struct command_call *call, struct error *err)
{
    (void)err;
    buf_printf(&call->reply, "stet " STET_VERSION ", store format %d, in %s. This is session %s.",
               STORE_FORMAT, store_path(session_store(call->session)), session_id(call->session));
    return true;
}

/* Steering that has text never gets here: see command_steering. */
static bool steer(struct command_call *call, struct error *err)
{
    (void)call;
    return fail(err, ERR_INVALID, "/steer takes the words to put into the running turn.");
}

static const struct command agent_commands[] = {
    {"help", NULL, "List the commands", help},
    {"model", "[name]", "Show or change the model", model},
    {"mode", "[ask|edit|plan|auto]", "Show or change what may run without asking", mode},
    {"tools", NULL, "List the tools", tools},
    {"context", NULL, "Show how full the model's window is", context},
    {"compact", "[focus]", "Summarise earlier turns to free the model's window",
     NULL /* a step of its own */},
    {"steer", "text", "Put a message into the running turn at its next step", steer},
    {"version", NULL, "Show the version and the store", version},
    {0},
};

static const struct command *find_built_in(const char *name)
{
    const struct command *command = command_find(agent_commands, name);
    return command ? command : command_find(history_commands, name);
}

json_t *conversation_commands(const struct conversation *c)
{
    const struct command *const tables[] = {agent_commands, history_commands};
    json_t *list = json_array();
    for (size_t t = 0; t < COUNT_OF(tables); t++)
        for (const struct command *command = tables[t]; command->name; command++)
            json_array_append_new(list, command_describe(command));
    json_each(c->skills, i, skill) {
        struct command command = {json_get_string(skill, "name"), "[details]",
                                  json_get_string(skill, "description"), NULL};
        if (!find_built_in(command.name))
            json_array_append_new(list, command_describe(&command));
    }
    return list;
}

json_t *command_steering(const json_t *content)
{
    CLEANUP(slash_line_free) struct slash_line line = slash_line_parse(content);
    if (!str_equal(line.name, "steer") || !*line.argument)
        return NULL;
    json_t *steering = json_shallow_copy(content);
    json_array_set_new(steering, line.block, content_text_block(json_text(line.argument)));
    return steering;
}

/* The prompt is stored as it was typed, and the skill's text beside it, as the model was really sent it. */
static bool expand_skill(struct conversation *c, const json_t *skill, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text,
               "[The user's /%s above calls this skill, whose files are in %s. Follow it, with any details "
               "that they gave.]\n\n",
               json_get_string(skill, "name"), json_get_string(skill, "folder"));
    if (!skill_append_text(&text, skill, err))
        return false;
    c->turn.expansion = news_message(&text, NULL);
    return turn_go(c, turn_save_prompt);
}

static const json_t *find_skill(const struct conversation *c, const char *name)
{
    return find_built_in(name) ? NULL : json_array_find(c->skills, "name", name);
}

static bool prompt_or_skill(struct conversation *c, struct error *err)
{
    CLEANUP(slash_line_free) struct slash_line line = slash_line_parse(c->turn.prompts->content);
    const json_t *skill = find_skill(c, line.name);
    return skill ? expand_skill(c, skill, err) : turn_go(c, turn_save_prompt);
}

/* A command is not stored, but it is a message that the user sent, and gets an id like any other. */
static void acknowledge(struct conversation *c)
{
    struct prompt *prompt = c->turn.prompts;
    struct id id = id_ordered();
    json_auto_t *message = json_pack("{s:O}", "content", prompt->content);
    if (prompt->external_id)
        json_put(c->command_keys, prompt->external_id, json_string(id.text));
    emit(c, (struct event){EVENT_PROMPT, .ticket = prompt->ticket, .message_id = id.text, .value = message});
}

static bool run_built_in(struct conversation *c, const struct command *command, const char *argument,
                         struct error *err)
{
    /* /retry must not set a turn aside that it then cannot take again. */
    if (str_equal(command->name, "retry") && !agent_check_model(c->agent, err))
        return false;
    CLEANUP(command_call_free) struct command_call call = {c->session, c->cwd, argument, .conversation = c};
    int64_t revision = session_info(c->session)->revision;
    if (!command_run(command, &call, err))
        return false;
    delegates_cancel_undone(c);
    acknowledge(c);
    emit(c, (struct event){EVENT_REWRITTEN, .revision = revision});
    if (session_info(c->session)->revision != revision)
        emit(c, (struct event){.kind = EVENT_USAGE});
    buf_puts(&call.reply, call.prompt ? "\n\n" : "");
    turn_say(c, buf_text(&call.reply));
    if (!call.prompt)
        return turn_end(c, "end_turn", NULL);
    json_decref(c->turn.prompts->content);
    c->turn.prompts->content = json_incref(call.prompt);
    str_assign(&c->turn.prompts->external_id, NULL);
    return turn_go(c, prompt_or_skill);
}

/* A lone word that is no command. "/tmp is full" is a prompt, and so is a path that follows a mention. */
static bool is_slip(const struct conversation *c, const struct slash_line *line)
{
    const json_t *content = c->turn.prompts->content;
    return line->name && !*line->argument && !find_skill(c, line->name) &&
           line->block == content_words_start(content) && line->block + 1 == json_array_size(content);
}

bool command_or_prompt(struct conversation *c, struct error *err)
{
    CLEANUP(slash_line_free) struct slash_line line = slash_line_parse(c->turn.prompts->content);
    const struct command *command = find_built_in(line.name);
    if (command && command->run)
        return run_built_in(c, command, line.argument, err);
    if (command) {
        acknowledge(c);
        c->turn.prompts->focus = *line.argument ? xstrdup(line.argument) : NULL;
        return turn_go(c, compaction_by_request);
    }
    if (!is_slip(c, &line))
        return prompt_or_skill(c, err);
    acknowledge(c);
    AUTO_FREE char *reply = xasprintf("Unknown command /%s. /help lists the commands.", line.name);
    turn_say(c, reply);
    return turn_end(c, "end_turn", NULL);
}
