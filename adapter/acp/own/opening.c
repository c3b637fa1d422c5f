/* Opening a session for the editor: new, load, resume and fork. */
#include "acp/own/worker.h"
#include "acp/params.h"
#include "acp/setup.h"
#include "mcp/mcp.h"
#include "message/message.h"

/* One editor drops updates until it has handled the answer, so commands are announced a second time. */
static const double second_announcement_seconds = 0.3;

struct setup {
    struct conversation_options options;
    json_t *settings; /* those that the request gives, with null for one that it clears */
};

static void setup_free(struct setup *setup)
{
    json_decref(setup->settings);
}

static bool read_system_prompt(const json_t *given, json_t *settings, struct error *err)
{
    if (!given)
        return true;
    const json_t *content = json_get(given, "content");
    bool is_text = json_array_size(content) > 0;
    json_each(content, i, block)
        is_text &= json_member_is(block, "type", "text") && json_get_string(block, "text");
    if (!is_text || !(json_member_is(given, "mode", "append") || json_member_is(given, "mode", "override")))
        return fail(err, ERR_INVALID,
                    "`systemPrompt` needs the `mode` append or override, and text blocks as its `content`.");
    AUTO_BUF struct buf text = {0};
    content_append_text(&text, content);
    json_put(settings, "systemPrompt",
             json_pack("{s:O,s:o}", "mode", json_get(given, "mode"), "text", json_text_of(&text)));
    return true;
}

static bool read_setup(const struct call *call, struct setup *setup, struct error *err)
{
    const struct client *client = &call->server->client;
    struct conversation_options *options = &setup->options;
    *setup = (struct setup){.settings = json_object()};
    *options = (struct conversation_options){.mcp_servers = json_get(call->params, "mcpServers"),
                                             .editor_reads = client->reads_buffers,
                                             .editor_writes = client->writes_buffers,
                                             .editor_terminal = client->runs_terminals};
    if (!param_path(call->params, "cwd", REQUIRED, &options->cwd, err) ||
        !param_directories(call->params, &options->directories, err) ||
        !mcp_check_servers(options->mcp_servers, err))
        return false;
    json_put(setup->settings, "directories",
             options->directories ? json_ref(options->directories) : json_null());
    return read_system_prompt(json_get(call->params, "systemPrompt"), setup->settings, err);
}

/* Workers */

void worker_free(struct view *view)
{
    struct worker *worker = view->worker;
    conversation_free(worker->conversation);
    delay_stop(&worker->announcement);
    free(worker->cwd);
    free(worker);
    view->worker = NULL;
}

static void attach_worker(struct view *view, const struct conversation_options *options)
{
    struct worker *worker = xmalloc(sizeof *worker);
    *worker = (struct worker){.view = view, .cwd = xstrdup(options->cwd), .state = "idle"};
    worker->conversation =
        conversation_new(agent_of(view->server), view->session, options, &worker_observer, worker);
    view->worker = worker;
}

static void show_models(void *ctx)
{
    struct server *server = ctx;
    for (struct view *view = server->views; view; view = view->next)
        if (!view->is_hidden)
            options_show(view, false);
}

static void discover_models(void *ctx)
{
    providers_discover(agent_of(ctx)->providers, show_models, ctx);
}

static void announce_commands(void *ctx)
{
    struct worker *worker = ctx;
    json_auto_t *commands = conversation_commands(worker->conversation);
    encode_update(&worker->view->live, "available_commands_update",
                  json_pack("{s:o}", "availableCommands", encoder_commands(&worker->view->live, commands)));
}

static bool answer_opened(struct view *view, const json_t *request_id, bool is_new)
{
    struct server *server = view->server;
    struct worker *worker = view->worker;
    json_t *result = is_new ? json_pack("{s:s}", "sessionId", session_id(view->session)) : json_object();
    json_object_update_new(result, options_describe_session(view));
    rpc_reply(server->rpc, request_id, result);
    if (server->client.version == 1) {
        announce_commands(worker);
        delay_start(&worker->announcement, server->loop, second_announcement_seconds, announce_commands,
                    worker);
    }
    /* On a later pass, once the answer is out: the first request loads libcurl. */
    struct own_agent *own = server->backend_state;
    delay_start(&own->discovery, server->loop, 0, discover_models, server);
    return true;
}

/* Methods */

bool on_new(const struct call *call, struct error *err)
{
    CLEANUP(setup_free) struct setup setup = {0};
    if (!read_setup(call, &setup, err) || !agent_check_model(agent_of(call->server), err))
        return false;
    if (!setup.options.directories)
        json_object_del(setup.settings, "directories");
    struct store *store = server_store(call->server, err);
    struct session_info seed = {
        .cwd = (char *)setup.options.cwd, .agent = "stet", .settings = setup.settings};
    struct session *session = store ? session_create(store, &seed, err) : NULL;
    if (!session)
        return false;
    struct view *view = view_open(call->server, session);
    attach_worker(view, &setup.options);
    return answer_opened(view, call->id, true);
}

bool on_fork(const struct call *call, struct error *err)
{
    CLEANUP(setup_free) struct setup setup = {0};
    struct session *fork =
        read_setup(call, &setup, err) ? setup_fork(call, setup.options.cwd, setup.settings, err) : NULL;
    if (!fork)
        return false;
    struct view *view = view_open(call->server, fork);
    attach_worker(view, &setup.options);
    answer_opened(view, call->id, true);
    view_show_title(view);
    return true;
}

/* A session that is at work here stays as it is. An idle one starts over with the request's servers and
 * folders. */
static struct view *reopen(const struct call *call, struct error *err)
{
    CLEANUP(setup_free) struct setup setup = {0};
    AUTO_SESSION struct session *session = read_setup(call, &setup, err) ? session_of_call(call, err) : NULL;
    if (!session || !setup_store(session, setup.settings, err))
        return NULL;
    struct view *view = view_find(call->server, session_id(session));
    struct worker *worker = view ? view->worker : NULL;
    if (view && (view_is_replaying(view) || view->is_hidden)) {
        error_set(err, ERR_STORE_BUSY, "This session is still being loaded or compacted; try again.");
        return NULL;
    }
    if (view &&
        (conversation_is_working(worker->conversation) || conversation_has_delegates(worker->conversation)))
        return view;
    if (view)
        view_close(view);
    view = view_open(call->server, session);
    session = NULL;
    attach_worker(view, &setup.options);
    return view;
}

static void on_replayed(struct view *view, const json_t *request_id, const struct error *err)
{
    if (err) {
        rpc_reply_error(view->server->rpc, request_id, rpc_error_from(err));
        return;
    }
    if (session_info(view->session)->message_count)
        worker_show_usage(view->worker);
    worker_show_state(view->worker, true);
    if (view->server->client.version > 1)
        encode_update(&view->live, "replay_complete", json_object());
    answer_opened(view, request_id, false);
}

bool on_load(const struct call *call, struct error *err)
{
    struct view *view = reopen(call, err);
    if (!view)
        return false;
    const struct worker *worker = view->worker;
    json_auto_t *unsaved = conversation_unsaved_reply(worker->conversation);
    if (unsaved)
        view_repeat_after_replay(view, unsaved);
    view_replay(view, call->id, on_replayed);
    return true;
}

bool on_resume(const struct call *call, struct error *err)
{
    const json_t *from = call->server->client.version > 1 ? json_get(call->params, "replayFrom") : NULL;
    if (from)
        return json_member_is(from, "type", "start")
                   ? on_load(call, err)
                   : fail(err, ERR_INVALID, "`replayFrom` must be {\"type\": \"start\"}.");
    struct view *view = reopen(call, err);
    if (!view)
        return false;
    worker_show_state(view->worker, true);
    answer_opened(view, call->id, false);
    view_show_title(view);
    if (session_info(view->session)->message_count)
        worker_show_usage(view->worker);
    return true;
}

bool on_compact(const struct call *call, struct error *err)
{
    const char *focus = NULL;
    int64_t expected = CURRENT_REVISION;
    if (!param_string(call->params, "focus", OPTIONAL, &focus, err) ||
        !param_count(call->params, "expectedRevision", OPTIONAL, 0, &expected, err))
        return false;
    AUTO_SESSION struct session *session = session_of_call(call, err);
    if (!session || !session_check_revision(session, expected, err) ||
        !agent_check_model(agent_of(call->server), err))
        return false;
    struct view *view = view_find(call->server, session_id(session));
    if (!view) {
        view = view_open(call->server, session);
        view->is_hidden = true; /* and it closes when the compaction ends */
        attach_worker(
            view, &(struct conversation_options){.cwd = session_info(session)->cwd, .without_servers = true});
        session = NULL;
    }
    struct worker *worker = view->worker;
    conversation_compact(worker->conversation, focus, ticket_new(worker, call->id, true));
    return true;
}
