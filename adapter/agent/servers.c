#include "agent/servers.h"

#include <string.h>

#include "mcp/sign_in.h"
#include "mcp/status.h"
#include "message/message.h"

struct servers {
    const struct conversation *c;
    struct mcp *mcp;
    json_t *prompts; /* as the editor was last told them */

    /* For one turn. */
    bool is_awaited;
    struct mcp_server *signing_in;
    struct mcp_call *fetch; /* of a prompt */
    json_t *fetched;
    bool fetch_failed;
};

static bool await_change(struct servers *servers)
{
    servers->is_awaited = true;
    return runner_wait(servers->c->runner);
}

static void wake(struct servers *servers)
{
    if (servers->is_awaited)
        runner_wake(servers->c->runner);
    servers->is_awaited = false;
}

/* What the servers say */

static void on_changed(void *ctx)
{
    struct servers *servers = ctx;
    json_auto_t *before = servers->prompts;
    servers->prompts = mcp_prompts(servers->mcp);
    if (!json_equal(before, servers->prompts))
        runner_emit(servers->c->runner, (struct event){.kind = EVENT_COMMANDS});
    wake(servers);
}

static void on_notice(void *ctx, const char *text)
{
    const struct servers *servers = ctx;
    runner_notify(servers->c->runner, "%s", text);
}

struct relayed_question {
    struct question question;
    struct mcp_question *original;
};

static void on_answer(struct question *question, const json_t *answer, const struct error *err)
{
    (void)err;
    AUTO_FREE struct relayed_question *relayed = (struct relayed_question *)question;
    relayed->original->answer(relayed->original->ctx, answer);
}

static void ask(void *ctx, struct mcp_question *original)
{
    const struct servers *servers = ctx;
    struct relayed_question *relayed = original->pending = xmalloc(sizeof *relayed);
    *relayed = (struct relayed_question){
        {.kind = QUESTION_ELICITATION, .details = original->request, .answer = on_answer}, original};
    runner_ask(servers->c->runner, &relayed->question);
}

static void withdraw(void *ctx, struct mcp_question *original)
{
    const struct servers *servers = ctx;
    AUTO_FREE struct relayed_question *relayed = original->pending;
    runner_withdraw(servers->c->runner, &relayed->question);
}

static void on_link_done(void *ctx, const char *id)
{
    const struct servers *servers = ctx;
    runner_emit(servers->c->runner, (struct event){EVENT_LINK_DONE, .text = {id, strlen(id)}});
}

/* Prompts */

bool servers_is_prompt(const char *command_name)
{
    return str_starts(command_name, "mcp:");
}

static void on_fetched(void *ctx, const json_t *content, bool is_error)
{
    struct servers *servers = ctx;
    servers->fetch = NULL;
    servers->fetched = json_ref(content);
    servers->fetch_failed = is_error;
    wake(servers);
}

bool servers_expand_prompt(struct servers *servers, const struct slash_line *line, json_t *tail,
                           struct error *err)
{
    static const struct mcp_call_events events = {.done = on_fetched};
    /* Words that steer a running turn cannot wait for a server, and go as they are. */
    if (!servers || runner_state(servers->c->runner) != TURN_SAVING_PROMPT)
        return true;
    if (!servers->fetched && !servers->fetch && mcp_is_ready(servers->mcp) &&
        !(servers->fetch = mcp_call_prompt(servers->mcp, line->name, line->argument, &events, servers, err)))
        return false;
    if (!servers->fetched)
        return await_change(servers);

    AUTO_BUF struct buf text = {0};
    if (servers->fetch_failed || !json_array_size(servers->fetched)) {
        content_append_text(&text, servers->fetched);
        return fail(err, ERR_AGENT, "/%s gave no prompt. %s", line->name, buf_text(&text));
    }
    buf_printf(&text, "[The user's /%s above stands for this prompt. Follow it.]\n\n", line->name);
    json_t *message = message_new_hidden(&text, NULL);
    json_array_extend(json_get(message, "content"), servers->fetched);
    json_array_append_new(tail, message);
    return true;
}

/* /mcp */

static bool report_sign_in(struct servers *servers, struct buf *reply)
{
    const struct mcp_server_info *info = mcp_server_info(servers->signing_in);
    if (info->sign_in == MCP_SIGN_IN_WORKING || !mcp_is_ready(servers->mcp))
        return await_change(servers);
    if (info->link)
        buf_printf(
            reply,
            "To sign in to \"%s\", open this link:\n\n%s\n\nIf the browser is on another machine, it ends "
            "on a page that does not load. Send that page's address as `/mcp login %s ADDRESS`.",
            info->spec.name, info->link, info->spec.name);
    else if (info->sign_in == MCP_SIGN_IN_DONE && info->state != MCP_SERVER_DOWN)
        buf_printf(reply, "Signed in to \"%s\".", info->spec.name);
    else
        buf_puts(reply, buf_text(&info->problem));
    return true;
}

/* `words` are a name, which may hold spaces, and perhaps an address. */
static struct mcp_server *find_server(const struct mcp *mcp, const char *words, const char **address,
                                      struct error *err)
{
    struct mcp_server *server = mcp_named(mcp, words);
    const char *last = strrchr(words, ' ');
    *address = !server && last && strchr(last, '?') ? last + 1 : NULL;
    AUTO_FREE char *name = xmemdup(words, *address ? (size_t)(last - words) : strlen(words));
    server = mcp_named(mcp, name);
    if (!server)
        error_set(err, ERR_INVALID, "This session has no MCP server named \"%.100s\". /mcp lists them.",
                  name);
    return server;
}

bool servers_command(struct command_args *args, struct error *err)
{
    const struct conversation *c = args->engine;
    struct servers *servers = c->servers;
    if (servers->signing_in)
        return report_sign_in(servers, &args->reply);
    if (!mcp_is_ready(servers->mcp))
        return await_change(servers);
    if (!*args->argument || str_equal(args->argument, "list")) {
        mcp_status_append_all(&args->reply, servers->mcp);
        return true;
    }
    const bool is_login = str_starts(args->argument, "login ");
    if (!is_login && !str_starts(args->argument, "logout "))
        return fail(err, ERR_INVALID, "/mcp takes nothing, `login NAME` or `logout NAME`.");
    const char *words = strchr(args->argument, ' '), *address;
    struct mcp_server *server = find_server(servers->mcp, words + strspn(words, " "), &address, err);
    if (!server)
        return false;
    if (!is_login) {
        buf_printf(&args->reply, "Signed out of \"%s\".", mcp_server_info(server)->spec.name);
        return mcp_sign_in_forget(server, err);
    }
    if (!address && !c->outlasts_turns)
        return fail(err, ERR_INVALID, "A sign-in would outlast this turn. Use `stet mcp login`.");
    if (!(address ? mcp_sign_in_take_address(server, address, err) : mcp_sign_in_start(server, err)))
        return false;
    servers->signing_in = server;
    return await_change(servers);
}

/* Turns */

bool servers_are_ready(struct servers *servers)
{
    if (!servers)
        return true;
    servers->is_awaited = !mcp_is_ready(servers->mcp);
    for (size_t i = 0; !servers->is_awaited && mcp_at(servers->mcp, i); i++) {
        const char *reminder = mcp_sign_in_take_reminder(mcp_at(servers->mcp, i));
        if (reminder)
            on_notice(servers, reminder);
    }
    return !servers->is_awaited;
}

void servers_end_turn(struct servers *servers)
{
    if (!servers)
        return;
    mcp_call_abort(servers->fetch);
    json_decref(servers->fetched);
    *servers = (struct servers){.c = servers->c, .mcp = servers->mcp, .prompts = servers->prompts};
}

/* Lifetime */

struct servers *servers_new(const struct conversation *c, struct mcp_options options)
{
    static const struct mcp_events events = {.changed = on_changed,
                                             .notice = on_notice,
                                             .ask = ask,
                                             .withdraw = withdraw,
                                             .link_done = on_link_done};
    struct servers *servers = xmalloc(sizeof *servers);
    options.loop = c->agent->loop;
    options.http = c->agent->http;
    options.config_dir = c->agent->config->dir;
    options.events = &events;
    options.ctx = servers;
    *servers = (struct servers){.c = c, .mcp = mcp_new(&options), .prompts = json_array()};
    return servers;
}

void servers_free(struct servers *servers)
{
    servers_end_turn(servers);
    mcp_free(servers->mcp);
    json_decref(servers->prompts);
    free(servers);
}

struct mcp *servers_mcp(const struct servers *servers)
{
    return servers->mcp;
}
