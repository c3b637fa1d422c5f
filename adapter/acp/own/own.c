/* Joins a conversation to a view. */
#include "acp/live.h"
#include "acp/own/methods.h"
#include "acp/params.h"
#include "mcp/mcp.h"
#include "message/message.h"

/* Opening */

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

static bool check_opening(struct opening *opening, struct error *err)
{
    const struct call *call = opening->call;
    opening->agent = "stet";
    return mcp_check_servers(json_get(call->params, "mcpServers"), err) &&
           read_system_prompt(json_get(call->params, "systemPrompt"), opening->settings, err) &&
           (opening->kind != OPENING_NEW || agent_check_model(own_agent_of(call->server), err));
}

static struct conversation_options options_for(const struct opening *opening)
{
    const struct client *client = &opening->call->server->client;
    return (struct conversation_options){.cwd = opening->cwd,
                                         .directories = opening->directories,
                                         .mcp_servers = json_get(opening->call->params, "mcpServers"),
                                         .editor_reads = client->reads_buffers,
                                         .editor_writes = client->writes_buffers,
                                         .editor_terminal = client->runs_terminals,
                                         .editor_forms = client->shows_forms,
                                         .editor_links = client->shows_links,
                                         .editor_choices = !client->hides_option_names,
                                         .outlasts_turns = true};
}

static void add_conversation(struct view *view, struct conversation_options options)
{
    view->engine =
        conversation_new(own_agent_of(view->server), view->session, &options, &live_observer, view);
    view->runner = conversation_runner(view->engine);
}

static void open_conversation(struct view *view, const struct opening *opening)
{
    add_conversation(view, options_for(opening));
}

static bool keeps(struct view *view, const struct opening *opening)
{
    if (!view->is_hidden)
        return conversation_has_delegates(view->engine);
    /* It was opened for a compaction, which goes on. */
    struct conversation_options options = options_for(opening);
    conversation_move(view->engine, &options);
    view->is_hidden = false;
    return true;
}

static json_t *unsaved(const struct view *view)
{
    return json_pack("[o*]", conversation_unsaved_reply(view->engine));
}

static void show_models(void *ctx)
{
    struct server *server = ctx;
    struct view *view;
    LIST_FOREACH(view, &server->views, link)
        if (!view->is_hidden)
            options_show(view, false);
}

static void discover_models(void *ctx)
{
    providers_discover(own_agent_of(ctx)->providers, show_models, ctx);
}

static void describe(struct view *view)
{
    struct own_agent *own = view->server->backend_state;
    opening_answer(view, options_describe_session(view));
    /* On a later pass, once the answer is out: the first request loads libcurl. */
    delay_start(&own->discovery, view->server->loop, 0, discover_models, view->server);
}

/* An open session */

static json_t *commands(const struct view *view)
{
    json_auto_t *described = conversation_commands(view->engine);
    return encoder_commands(&view->encoder, described);
}

static void show_usage(struct view *view)
{
    int64_t used, size;
    if (!conversation_context_use(view->engine, &used, &size))
        return;
    double cost = session_info(view->session)->cost;
    encoder_send_update(
        &view->encoder, "usage_update",
        json_pack("{s:I,s:I,s:o*}", "used", (json_int_t)used, "size", (json_int_t)size, "cost",
                  cost > 0 ? json_pack("{s:f,s:s}", "amount", cost, "currency", "USD") : NULL));
}

static void show_options(struct view *view)
{
    options_show(view, true);
}

static bool accepts_append(const struct view *view)
{
    return conversation_is_compacting(view->engine);
}

static bool on_compact(const struct call *call, struct error *err)
{
    struct prompt_request request = {0};
    int64_t expected = CURRENT_REVISION;
    if (!param_string(call->params, "focus", OPTIONAL, &request.focus, err) ||
        !param_count(call->params, "expectedRevision", OPTIONAL, 0, &expected, err))
        return false;
    AUTO_SESSION struct session *session = session_of_call(call, err);
    if (!session || !session_check_revision(session, expected, err) ||
        !agent_check_model(own_agent_of(call->server), err))
        return false;
    struct view *view = view_find(call->server, session_id(session));
    if (!view) {
        view = view_open(call->server, session, session_id(session));
        view->is_hidden = true; /* and it closes when the compaction ends */
        add_conversation(
            view, (struct conversation_options){.cwd = session_info(session)->cwd, .without_servers = true});
        session = NULL;
    }
    live_submit(view, call->id, LIVE_REQUEST_COMPACTION, request);
    return true;
}

static const struct method methods[] = {
    {"initialize", handshake_initialize, V1_V2},  {"authenticate", handshake_authenticate, V1},
    {"auth/login", handshake_authenticate, V2},   {"logout", handshake_logout, V1},
    {"auth/logout", handshake_logout, V2},        {"session/set_config_option", options_set, V1_V2},
    {"session/set_mode", options_set_mode, V1},   {"session/set_model", options_set_model, V1},
    {"_stet/session/compact", on_compact, V1_V2}, {0},
};

const struct backend own_backend = {
    .methods = methods,
    .steers = true,
    .check_opening = check_opening,
    .open = open_conversation,
    .keeps = keeps,
    .unsaved = unsaved,
    .describe = describe,
    .commands = commands,
    .show_usage = show_usage,
    .show_options = show_options,
    .accepts_append = accepts_append,
};
