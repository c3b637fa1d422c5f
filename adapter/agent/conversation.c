/* Puts a conversation together from its parts, and gives it to the runner as an engine. */
#include "agent/conversation.h"

#include "agent/commands.h"
#include "agent/context.h"
#include "agent/delegate.h"
#include "agent/loop.h"
#include "agent/memo.h"
#include "agent/pin.h"
#include "agent/project/skills.h"
#include "agent/servers.h"

static void add_toolbox(struct conversation *c)
{
    json_auto_t *skill_folders = json_array();
    for (size_t i = 0; i < c->skills->count; i++)
        json_array_append_new(skill_folders, json_text(c->skills->items[i].folder));
    c->toolbox = toolbox_new(&(struct toolbox_options){.loop = c->agent->loop,
                                                       .http = c->agent->http,
                                                       .config = c->agent->config,
                                                       .mcp = c->mcp,
                                                       .session_id = session_id(c->session),
                                                       .cwd = runner_cwd(c->runner),
                                                       .directories = c->directories,
                                                       .readable_folders = skill_folders});
}

static void drop_workspace(struct conversation *c)
{
    toolbox_free(c->toolbox);
    json_decref(c->directories);
    if (c->parent)
        return;
    servers_free(c->servers);
    skills_free(c->skills);
}

static void take_workspace(struct conversation *c, const struct conversation_options *options)
{
    const struct agent *agent = c->agent;
    c->directories = json_ref(options->directories);
    c->editor = (struct tool_policy){.editor_reads = options->editor_reads,
                                     .editor_writes = options->editor_writes,
                                     .editor_terminal = options->editor_terminal,
                                     .editor_forms = options->editor_forms,
                                     .editor_choices = options->editor_choices};
    c->skills = skills_find(agent->config, options->cwd);
    c->outlasts_turns = options->outlasts_turns;
    c->servers = servers_new(
        c, (struct mcp_options){.servers = options->mcp_servers,
                                .configured = options->without_servers ? NULL : agent->config->mcp_servers,
                                .cwd = options->cwd,
                                .shows_forms = options->editor_forms,
                                .shows_links = options->editor_links});
    c->mcp = servers_mcp(c->servers);
    add_toolbox(c);
}

void conversation_move(struct conversation *c, const struct conversation_options *options)
{
    drop_workspace(c);
    runner_set_cwd(c->runner, options->cwd);
    take_workspace(c, options);
}

static void close_conversation(void *self)
{
    struct conversation *c = self;
    delegates_free(c->delegates);
    loop_free(c->loop);
    drop_workspace(c);
    pin_free(c->pin);
    memo_free(c->memo);
    if (!c->parent)
        choices_free(c->choices);
    free(c);
}

static const struct engine own_engine = {
    .begin = loop_begin,
    .find_command = agent_commands_find,
    .rewound = loop_rewound,
    .prepare = loop_prepare,
    .run = loop_run,
    .save = loop_save,
    .end = loop_end,
    .cancel = loop_cancel,
    .pause = loop_pause,
    .show = loop_show,
    .close = close_conversation,
};

static delegate_open_fn open_delegate;

static struct conversation *assemble(struct conversation given, const char *cwd,
                                     const struct observer *observer, void *ctx)
{
    struct conversation *c = xmalloc(sizeof *c);
    *c = given;
    c->runner = runner_new(&(struct runner_options){.loop = c->agent->loop,
                                                    .session = c->session,
                                                    .cwd = cwd,
                                                    .observer = observer,
                                                    .ctx = ctx,
                                                    .engine = &own_engine,
                                                    .self = c,
                                                    .takes_snapshots = c->agent->config->snapshots,
                                                    .is_unseen = c->parent != NULL});
    c->pin = pin_new(c);
    c->memo = memo_new(c);
    c->delegates = delegates_new(c, open_delegate);
    c->loop = loop_new(c);
    return c;
}

static struct runner *open_delegate(const struct conversation *parent, struct session *session,
                                    const struct observer *observer, void *ctx)
{
    struct conversation given = {
        .agent = parent->agent,
        .session = session,
        .parent = parent,
        .directories = json_ref(parent->directories),
        /* A terminal in the editor would take the place of the delegate's progress. */
        .editor = {.editor_reads = parent->editor.editor_reads,
                   .editor_writes = parent->editor.editor_writes},
        .skills = parent->skills,
        .mcp = parent->mcp,
        .choices = parent->choices,
    };
    struct conversation *c = assemble(given, runner_cwd(parent->runner), observer, ctx);
    add_toolbox(c);
    return c->runner;
}

struct conversation *conversation_new(struct agent *agent, struct session *session,
                                      const struct conversation_options *options,
                                      const struct observer *observer, void *ctx)
{
    struct conversation given = {.agent = agent, .session = session, .choices = choices_new(agent, session)};
    struct conversation *c = assemble(given, options->cwd, observer, ctx);
    take_workspace(c, options);
    return c;
}

struct runner *conversation_runner(const struct conversation *c)
{
    return c->runner;
}

struct choices *conversation_choices(const struct conversation *c)
{
    return c->choices;
}

bool conversation_has_delegates(const struct conversation *c)
{
    return delegates_are_running(c->delegates);
}

bool conversation_is_compacting(const struct conversation *c)
{
    return loop_is_compacting(c->loop);
}

json_t *conversation_unsaved_reply(const struct conversation *c)
{
    return loop_unsaved_reply(c->loop);
}

json_t *conversation_commands(const struct conversation *c)
{
    return agent_commands_describe(c);
}

bool conversation_context_use(const struct conversation *c, int64_t *used, int64_t *size)
{
    struct error ignored;
    return context_read_use(c, used, size, &ignored);
}
