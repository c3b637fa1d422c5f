#include "mcp/auth/refresh.h"

#include <sys/queue.h>

#include "base/curl_loader.h"
#include "base/delay.h"
#include "base/file.h"
#include "mcp/auth/form.h"
#include "mcp/auth/grant.h"

enum { LOCK_ATTEMPTS = 2000 };
static const double LOCK_PAUSE_SECONDS = 0.02, EXIT_WAIT_SECONDS = 5;

struct mcp_refresh {
    LIST_ENTRY(mcp_refresh) link;
    struct ev_loop *loop;
    struct http *http;
    struct token_files files;
    char *stale_token;
    mcp_refresh_fn *done; /* NULL once it is abandoned */
    void *ctx;
    struct delay next_attempt;
    int attempts, lock;
    json_t *grant;
    struct mcp_fetch fetch;
};

static LIST_HEAD(, mcp_refresh) abandoned;

static void finish(struct mcp_refresh *r, const struct error *err)
{
    fd_close(&r->lock);
    if (r->done)
        r->done(r->ctx, err);
    else
        LIST_REMOVE(r, link);
    mcp_fetch_stop(&r->fetch);
    delay_stop(&r->next_attempt);
    tokens_free_paths(&r->files);
    json_decref(r->grant);
    free(r->stale_token);
    free(r);
}

/* As opposed to an outage, or a limit on requests. */
static bool is_final_refusal(const struct mcp_fetch_result *result)
{
    return json_get_string(result->body, "error") && result->status < 500 && result->status != 429 &&
           !json_member_is(result->body, "error", "temporarily_unavailable");
}

static bool store_answer(struct mcp_refresh *r, const struct mcp_fetch_result *result, struct error *err)
{
    json_auto_t *stored = tokens_read(r->files.grant);
    if (!json_equal(stored, r->grant)) /* the user has signed in or out meanwhile */
        return true;
    if (!mcp_grant_take_answer(stored, result, err)) {
        if (!is_final_refusal(result))
            return false;
        json_object_del(stored, "accessToken");
        json_object_del(stored, "refreshToken");
    }
    return tokens_write(r->files.grant, stored, err);
}

static void on_answer(void *ctx, const struct mcp_fetch_result *result)
{
    struct error err;
    finish(ctx, store_answer(ctx, result, &err) ? NULL : &err);
}

static void refresh_if_still_stale(struct mcp_refresh *r)
{
    r->grant = tokens_read(r->files.grant);
    const char *refresh_token = json_get_string(r->grant, "refreshToken");
    if (!refresh_token || !json_get_string(r->grant, "tokenEndpoint") ||
        !json_member_is(r->grant, "accessToken", r->stale_token)) {
        finish(r, NULL);
        return;
    }
    AUTO_BUF struct buf form = {0};
    mcp_form_add(&form, "grant_type", "refresh_token");
    mcp_form_add(&form, "refresh_token", refresh_token);
    mcp_grant_request(r->grant, &form, &r->fetch, r->http, on_answer, r);
}

static void try_lock(void *ctx)
{
    struct mcp_refresh *r = ctx;
    struct error err;
    if (!libcurl_load(&err) || !tokens_try_lock(&r->files, &r->lock, &err)) {
        finish(r, &err);
    } else if (r->lock >= 0) {
        refresh_if_still_stale(r);
    } else if (++r->attempts < LOCK_ATTEMPTS) {
        delay_start(&r->next_attempt, r->loop, LOCK_PAUSE_SECONDS, try_lock, r);
    } else {
        error_set(&err, ERR_SYSTEM, "another process holds %s", r->files.lock);
        finish(r, &err);
    }
}

struct mcp_refresh *mcp_refresh_start(const struct mcp_auth *auth, const char *stale_token,
                                      mcp_refresh_fn *done, void *ctx)
{
    struct mcp_refresh *r = xmalloc(sizeof *r);
    *r = (struct mcp_refresh){
        .loop = auth->loop,
        .http = auth->http,
        .files = {.grant = xstrdup(auth->files.grant), .lock = xstrdup(auth->files.lock)},
        .stale_token = xstrdup(stale_token),
        .done = done,
        .ctx = ctx,
        .lock = -1};
    delay_soon(&r->next_attempt, r->loop, try_lock, r);
    return r;
}

void mcp_refresh_abandon(struct mcp_refresh *r)
{
    if (!r)
        return;
    r->done = NULL;
    LIST_INSERT_HEAD(&abandoned, r, link);
    if (!r->fetch.call)
        finish(r, NULL);
}

static void give_up(void *ctx)
{
    finish(ctx, NULL);
}

void mcp_refresh_await_abandoned(void)
{
    struct mcp_refresh *r;
    LIST_FOREACH(r, &abandoned, link)
        delay_start(&r->next_attempt, r->loop, EXIT_WAIT_SECONDS, give_up, r);
    while (!LIST_EMPTY(&abandoned))
        ev_run(LIST_FIRST(&abandoned)->loop, EVRUN_ONCE);
}
