#include "mcp/sign_in.h"

#include <string.h>

#include "base/digest.h"
#include "mcp/auth/grant.h"
#include "mcp/auth/login.h"
#include "mcp/redact.h"
#include "mcp/server_private.h"

enum { UNASKED_LIMIT = 3 };            /* sign-ins in a row that the user did not ask for */
static const double WATCH_SECONDS = 1; /* where the system tells of no change to a file */

struct mcp_sign_in {
    struct mcp_server *server;
    struct mcp_login *login; /* NULL unless one is under way */
    struct delay deadline;
    struct mcp_question question; /* open while it has a request */
    struct id link_id;
    bool is_link_open; /* in the editor, which waits to hear that it is done */
    bool is_asked_for, is_quiet, owes_reminder;
    int unasked;

    /* While one is needed: the stored sign-in, which another process may replace. */
    ev_stat watcher;
    char *refused_id;
};

static const struct mcp_options *host_of(const struct mcp_sign_in *sign_in)
{
    return &sign_in->server->context->host;
}

bool mcp_sign_in_is_under_way(const struct mcp_server_info *info)
{
    return info->sign_in == MCP_SIGN_IN_WORKING || info->sign_in == MCP_SIGN_IN_WAITING;
}

bool mcp_sign_in_exists(const struct mcp_server *s)
{
    json_auto_t *grant = mcp_auth_grant(s->auth);
    return mcp_grant_token(grant) != NULL;
}

static void add_shell_command(struct buf *out, const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    const char *quote = name[strspn(name, plain)] ? "'" : "";
    buf_printf(out, " or run `stet mcp login %s", quote);
    for (const char *at = name; *at; at++)
        buf_printf(out, *at == '\'' ? "'\\%c'" : "%c", *at);
    buf_printf(out, "%s`", quote);
}

/* Ends a sentence in `problem`. The shell knows only the configured servers by name. */
static void add_advice(struct mcp_server_info *info, const char *purpose)
{
    buf_printf(&info->problem, "; to %s, send `/mcp login %s`", purpose, info->spec.name);
    if (info->spec.is_configured)
        add_shell_command(&info->problem, info->spec.name);
    buf_putc(&info->problem, '.');
}

/* The end of a sign-in */

static void close_question(struct mcp_sign_in *sign_in)
{
    json_decref(sign_in->question.request);
    sign_in->question.request = NULL;
}

static void stop(struct mcp_sign_in *sign_in, enum mcp_sign_in_state state)
{
    const struct mcp_options *host = host_of(sign_in);
    if (sign_in->is_link_open || (sign_in->question.request && state == MCP_SIGN_IN_DONE))
        host->events->link_done(host->ctx, sign_in->link_id.text);
    if (sign_in->question.request)
        host->events->withdraw(host->ctx, &sign_in->question);
    close_question(sign_in);
    sign_in->is_link_open = false;
    mcp_login_free(sign_in->login);
    sign_in->login = NULL;
    delay_stop(&sign_in->deadline);
    str_assign(&sign_in->server->info.link, NULL);
    sign_in->server->info.sign_in = state;
}

static void end_failed(struct mcp_sign_in *sign_in, const char *what, const char *detail)
{
    struct mcp_server *s = sign_in->server;
    struct buf *problem = &s->info.problem;
    buf_clear(problem);
    buf_printf(problem, "The sign-in to \"%s\" %s%s", s->info.spec.name, what, *detail ? ": " : "");
    mcp_redact_diagnostic(problem, &s->info.spec, detail, strlen(detail));
    buf_truncate(problem, problem->length - (problem->data[problem->length - 1] == '.'));
    if (host_of(sign_in)->is_sign_in_command)
        buf_putc(problem, '.');
    else
        add_advice(&s->info, "try again");
    stop(sign_in, MCP_SIGN_IN_FAILED);
    sign_in->owes_reminder = false;
    mcp_server_announce(s, sign_in->is_quiet ? NULL : problem->data);
}

static void end_signed_in(struct mcp_sign_in *sign_in)
{
    struct mcp_server *s = sign_in->server;
    stop(sign_in, MCP_SIGN_IN_DONE);
    ev_stat_stop(host_of(sign_in)->loop, &sign_in->watcher);
    s->auth->is_untried = true;
    s->info.needs_sign_in = false;
    if (s->info.state == MCP_SERVER_SERVING)
        mcp_listing_refresh(s->listing, NULL); /* a wider token may see more */
    else
        mcp_server_restart(s);
    s->events->signed_in(s->ctx);
    AUTO_FREE char *notice = xasprintf("Signed in to \"%s\".", s->info.spec.name);
    mcp_server_announce(s, sign_in->is_quiet ? NULL : notice);
}

static void on_login_done(void *ctx, const struct error *err)
{
    if (!err)
        end_signed_in(ctx);
    else
        end_failed(ctx, err->kind == ERR_CANCELLED ? "was denied" : "failed", err->text);
}

static void on_deadline(void *ctx)
{
    struct mcp_sign_in *sign_in = ctx;
    AUTO_FREE char *what = xasprintf("was not finished within %g s", sign_in->server->context->login_seconds);
    end_failed(sign_in, what, "");
}

/* Its start */

/* To accept is only to open the link. */
static void on_link_answered(void *ctx, const json_t *answer)
{
    struct mcp_sign_in *sign_in = ctx;
    close_question(sign_in);
    sign_in->is_link_open = json_member_is(answer, "action", "accept");
    if (!sign_in->is_link_open && !sign_in->is_asked_for) /* else the user also has the link as text */
        end_failed(sign_in, answer ? "was not begun" : "could not be shown by the editor", "");
}

static void on_link(void *ctx, const char *url)
{
    struct mcp_sign_in *sign_in = ctx;
    struct mcp_server *s = sign_in->server;
    const struct mcp_options *host = host_of(sign_in);
    s->info.sign_in = MCP_SIGN_IN_WAITING;
    str_assign(&s->info.link, url);
    sign_in->is_quiet = false;
    if (host->shows_links) {
        sign_in->link_id = id_random();
        sign_in->question = (struct mcp_question){
            .request = json_pack("{s:s,s:o,s:s,s:o}", "mode", "url", "url", json_text(url), "elicitationId",
                                 sign_in->link_id.text, "message",
                                 json_textf("Sign in to the MCP server \"%s\"", s->info.spec.name)),
            .answer = on_link_answered,
            .ctx = sign_in};
        host->events->ask(host->ctx, &sign_in->question);
    }
    mcp_server_announce(s, NULL);
}

static void begin(struct mcp_sign_in *sign_in, bool is_asked_for)
{
    static const struct mcp_login_events events = {.link = on_link, .done = on_login_done};
    const struct mcp_server *s = sign_in->server;
    stop(sign_in, MCP_SIGN_IN_WORKING);
    sign_in->is_asked_for = sign_in->is_quiet = is_asked_for;
    sign_in->unasked = is_asked_for ? 0 : sign_in->unasked + 1;
    sign_in->login = mcp_login_start(s->auth, !is_asked_for, &events, sign_in);
    delay_start(&sign_in->deadline, host_of(sign_in)->loop, s->context->login_seconds, on_deadline, sign_in);
}

/* What the user asks for */

static bool check_applies(const struct mcp_server *s, struct error *err)
{
    return s->auth ||
           fail(err, ERR_INVALID, "The MCP server \"%s\" has no sign-in, since it %s.", s->info.spec.name,
                s->info.spec.url ? "is given an Authorization header" : "is a command");
}

bool mcp_sign_in_start(struct mcp_server *s, struct error *err)
{
    if (!check_applies(s, err))
        return false;
    s->sign_in->owes_reminder = false;
    begin(s->sign_in, true);
    return true;
}

bool mcp_sign_in_take_address(struct mcp_server *s, const char *address, struct error *err)
{
    if (s->info.sign_in != MCP_SIGN_IN_WAITING)
        return fail(err, ERR_INVALID, "No sign-in to \"%s\" is waiting for an address.", s->info.spec.name);
    if (!mcp_login_take_address(s->sign_in->login, address))
        return fail(err, ERR_INVALID,
                    "That address is not from this sign-in. Copy all of it from the browser's address bar.");
    s->info.sign_in = MCP_SIGN_IN_WORKING;
    s->sign_in->is_quiet = true;
    return true;
}

bool mcp_sign_in_forget(struct mcp_server *s, struct error *err)
{
    if (!check_applies(s, err) || !tokens_remove(&s->auth->files, err))
        return false;
    stop(s->sign_in, MCP_SIGN_IN_NONE);
    s->sign_in->unasked = UNASKED_LIMIT;
    s->auth->is_untried = false;
    mcp_server_restart(s);
    return true;
}

/* What the server asks for */

static void on_stored_change(struct ev_loop *loop, ev_stat *watcher, int events)
{
    (void)loop, (void)events;
    struct mcp_sign_in *sign_in = watcher->data;
    json_auto_t *grant = mcp_auth_grant(sign_in->server->auth);
    if (mcp_grant_token(grant) && json_get(grant, "id") && !json_member_is(grant, "id", sign_in->refused_id))
        end_signed_in(sign_in);
}

void mcp_sign_in_note_refusal(struct mcp_server *s)
{
    struct mcp_sign_in *sign_in = s->sign_in;
    const struct mcp_options *host = host_of(sign_in);
    const bool could_help = mcp_auth_note_need(s->auth);
    json_auto_t *grant = mcp_auth_grant(s->auth);
    s->info.needs_sign_in = true;
    buf_clear(&s->info.problem);
    buf_printf(&s->info.problem, "The MCP server \"%s\" %s", s->info.spec.name,
               !json_object_size(grant)         ? "needs a sign-in"
               : !could_help                    ? "refuses the token that it was signed in with"
               : s->auth->challenge.lacks_scope ? "needs a sign-in that allows more"
                                                : "needs a new sign-in, as the last has expired");
    add_advice(&s->info, "sign in");

    str_assign(&sign_in->refused_id, s->auth->sent_grant_id);
    ev_stat_start(host->loop, &sign_in->watcher);
    ev_feed_event(host->loop, &sign_in->watcher, EV_STAT); /* it may have changed since it was sent */
    if (sign_in->login)
        return;
    sign_in->owes_reminder = true;
    s->info.sign_in = MCP_SIGN_IN_NONE;
    if (could_help && host->shows_links && sign_in->unasked < UNASKED_LIMIT)
        begin(sign_in, false);
}

void mcp_sign_in_note_success(struct mcp_server *s)
{
    s->sign_in->unasked = 0;
}

const char *mcp_sign_in_take_reminder(struct mcp_server *s)
{
    const bool is_due =
        s->sign_in->owes_reminder && s->info.needs_sign_in && s->info.state == MCP_SERVER_DOWN;
    s->sign_in->owes_reminder = false;
    return is_due ? buf_text(&s->info.problem) : NULL;
}

/* Lifetime */

struct mcp_sign_in *mcp_sign_in_new(struct mcp_server *s)
{
    struct mcp_sign_in *sign_in = xmalloc(sizeof *sign_in);
    *sign_in = (struct mcp_sign_in){.server = s, .watcher.data = sign_in};
    if (s->auth)
        ev_stat_init(&sign_in->watcher, on_stored_change, s->auth->files.grant, WATCH_SECONDS);
    return sign_in;
}

void mcp_sign_in_free(struct mcp_sign_in *sign_in)
{
    stop(sign_in, MCP_SIGN_IN_NONE);
    ev_stat_stop(host_of(sign_in)->loop, &sign_in->watcher);
    free(sign_in->refused_id);
    free(sign_in);
}
