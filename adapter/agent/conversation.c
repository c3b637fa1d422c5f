/* A conversation's lifetime, and its queue of prompts. */
#include <string.h>

#include "agent/commands.h"
#include "agent/compaction.h"
#include "agent/delegate.h"
#include "agent/skills.h"
#include "agent/state.h"
#include "message/message.h"

void emit(struct conversation *c, struct event event)
{
    c->observer->on_event(c->ctx, &event);
}

void notify_user(struct conversation *c, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (c->turn.prompts)
        emit(c, (struct event){EVENT_NOTICE, .text = {text, strlen(text)}});
    else
        json_array_append_new(c->held_notices, json_text(text));
}

json_t *conversation_save(struct conversation *c, const json_t *tail, const char *cause, struct error *err)
{
    json_t *stored = save_session(c->session, KEEP_ALL, tail, cause, err);
    json_each(stored, i, message)
        draft_forget(c->draft, message_id(message));
    if (stored)
        emit(c, (struct event){.kind = EVENT_SAVED});
    return stored;
}

/* Lifetime */

static void on_draft_written(void *ctx, const struct error *err)
{
    struct conversation *c = ctx;
    if (!c->turn.reply_id.text[0] && !c->turn.calls)
        return;
    if (err) {
        turn_end(c, NULL, err);
        return;
    }
    request_show_written(c);
    calls_show_written(c);
}

static void on_mcp_ready(void *ctx)
{
    struct conversation *c = ctx;
    turn_wake(c);
}

static void on_mcp_problem(void *ctx, const char *text)
{
    notify_user(ctx, "%s", text);
}

static struct conversation *complete(struct conversation *c)
{
    json_auto_t *skill_folders = json_array();
    json_each(c->skills, i, skill)
        json_array_append(skill_folders, json_get(skill, "folder"));
    c->toolbox = toolbox_new(&(struct toolbox_options){.loop = c->agent->loop,
                                                       .http = c->agent->http,
                                                       .config = c->agent->config,
                                                       .mcp = c->mcp,
                                                       .cwd = c->cwd,
                                                       .directories = c->directories,
                                                       .readable_folders = skill_folders});
    c->draft = draft_new(c->agent->loop, c->session, on_draft_written, c);
    c->held_notices = json_array();
    c->command_keys = json_object();
    return c;
}

struct conversation *conversation_new(struct agent *agent, struct session *session,
                                      const struct conversation_options *options,
                                      const struct observer *observer, void *ctx)
{
    static const struct mcp_events mcp_events = {on_mcp_ready, on_mcp_problem};
    struct conversation *c = xmalloc(sizeof *c);
    *c = (struct conversation){
        .agent = agent,
        .session = session,
        .observer = observer,
        .ctx = ctx,
        .cwd = xstrdup(options->cwd),
        .directories = json_ref(options->directories),
        .editor = {.editor_reads = options->editor_reads,
                   .editor_writes = options->editor_writes,
                   .editor_terminal = options->editor_terminal},
        .skills = skills_find(agent->config, options->cwd),
    };
    const json_t *configured = options->without_servers ? NULL : agent->config->mcp_servers;
    c->mcp = mcp_new(agent->loop, agent->http, options->mcp_servers, configured, c->cwd, &mcp_events, c);
    return complete(c);
}

struct conversation *conversation_new_delegate(struct conversation *parent, struct session *session,
                                               const struct observer *observer, void *ctx)
{
    struct conversation *c = xmalloc(sizeof *c);
    *c = (struct conversation){
        .agent = parent->agent,
        .session = session,
        .observer = observer,
        .ctx = ctx,
        .parent = parent,
        .cwd = xstrdup(parent->cwd),
        .directories = json_ref(parent->directories),
        /* A terminal in the editor would take the place of the delegate's progress. */
        .editor = {.editor_reads = parent->editor.editor_reads,
                   .editor_writes = parent->editor.editor_writes},
        .skills = json_ref(parent->skills),
        .mcp = parent->mcp,
    };
    return complete(c);
}

void conversation_free(struct conversation *c)
{
    if (!c)
        return;
    conversation_cancel(c);
    delay_stop(&c->next_turn);
    if (!c->parent)
        draft_drain(c->draft); /* nobody has seen a delegate's text */
    draft_free(c->draft);
    toolbox_free(c->toolbox);
    if (!c->parent)
        mcp_free(c->mcp);
    json_t *const owned[] = {c->directories, c->skills, c->pin, c->held_notices, c->command_keys};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        json_decref(owned[i]);
    free(c->cwd);
    free(c);
}

/* The queue */

void prompt_finish(struct conversation *c, struct prompt *prompt, struct event last)
{
    last.ticket = prompt->ticket;
    json_decref(prompt->content);
    free(prompt->focus);
    free(prompt->external_id);
    free(prompt);
    emit(c, last);
}

json_t *prompt_find_twin(struct conversation *c, const struct prompt *prompt, struct error *err)
{
    if (!prompt->external_id)
        return json_null();
    const json_t *command = json_get(c->command_keys, prompt->external_id);
    return command ? json_ref(command)
                   : store_find_external(session_store(c->session), session_id(c->session),
                                         prompt->external_id, err);
}

static void begin_next(void *ctx)
{
    struct conversation *c = ctx;
    struct prompt *prompt = c->queue;
    if (c->turn.prompts || !prompt)
        return;
    c->queue = prompt->next;
    prompt->next = NULL;
    turn_begin(c, prompt);
}

void conversation_continue(struct conversation *c)
{
    if (c->queue)
        delay_soon(&c->next_turn, c->agent->loop, begin_next, c);
}

static void enqueue(struct conversation *c, struct prompt *prompt)
{
    struct prompt **end = &c->queue;
    while (*end)
        end = &(*end)->next;
    *end = prompt;
    begin_next(c);
}

void conversation_prompt(struct conversation *c, const json_t *content, const char *key, void *ticket)
{
    struct prompt *prompt = xmalloc(sizeof *prompt);
    json_t *steering = c->parent ? NULL : command_steering(content);
    *prompt = (struct prompt){
        .ticket = ticket, .content = steering ? steering : json_ref(content), .steers = steering != NULL};
    if (key)
        prompt->external_id = xasprintf("prompt:%s", digest_of(key, strlen(key)).hex);

    /* A retry is answered at once, though its first attempt may still be running. A failure can wait: the
     * turn looks again. */
    struct error ignored;
    json_auto_t *twin = prompt_find_twin(c, prompt, &ignored);
    if (json_is_string(twin))
        prompt_finish(c, prompt, (struct event){EVENT_REPEAT, .message_id = json_string_value(twin)});
    else
        enqueue(c, prompt);
}

void conversation_compact(struct conversation *c, const char *focus, void *ticket)
{
    struct prompt *prompt = xmalloc(sizeof *prompt);
    *prompt = (struct prompt){.ticket = ticket, .focus = xstrdup(focus)};
    enqueue(c, prompt);
}

/* A NULL `ticket` drops them all. */
static void drop_queued(struct conversation *c, const void *ticket)
{
    for (struct prompt **link = &c->queue; *link;) {
        struct prompt *prompt = *link;
        if (ticket && prompt->ticket != ticket) {
            link = &prompt->next;
            continue;
        }
        *link = prompt->next;
        prompt_finish(c, prompt, (struct event){EVENT_STOP, .status = "cancelled"});
    }
}

void conversation_cancel(struct conversation *c)
{
    if (c->turn.prompts)
        turn_end(c, "cancelled", NULL);
    drop_queued(c, NULL);
    delegates_cancel(c);
}

void conversation_cancel_ticket(struct conversation *c, const void *ticket)
{
    for (const struct prompt *prompt = c->turn.prompts; prompt; prompt = prompt->next) {
        if (prompt->ticket == ticket) {
            turn_end(c, "cancelled", NULL);
            delegates_cancel(c);
            return;
        }
    }
    drop_queued(c, ticket);
}

void conversation_set_paused(struct conversation *c, bool paused)
{
    if (c->paused == paused)
        return;
    c->paused = paused;
    if (c->turn.call)
        model_call_set_paused(c->turn.call, paused);
    if (!paused)
        turn_wake(c);
}

bool conversation_is_working(const struct conversation *c)
{
    return c->turn.prompts || c->queue;
}

bool conversation_has_delegates(const struct conversation *c)
{
    return c->delegates != NULL;
}

bool conversation_is_compacting(const struct conversation *c)
{
    return c->turn.compaction != NULL;
}
