#include "mcp/auth/login.h"

#include <nettle/base64.h>
#include <nettle/sha2.h>
#include <string.h>

#include "base/delay.h"
#include "base/digest.h"
#include "base/log.h"
#include "mcp/auth/callback.h"
#include "mcp/auth/client.h"
#include "mcp/auth/form.h"
#include "mcp/auth/grant.h"

struct mcp_login {
    struct mcp_auth *auth;
    const struct mcp_login_events *events;
    void *ctx;
    bool may_reuse_client;
    struct delay next_step;
    struct mcp_fetch fetch;

    char *metadata_url;
    struct mcp_discovery *discovery;
    struct buf scope;
    struct mcp_callback *callback;
    struct mcp_client_need need;
    json_t *grant; /* NULL until there is a link */
    struct id state;
    char *verifier;
    char *response; /* the query that the browser came back with, or NULL */
};

static void finish(struct mcp_login *login, const struct error *err)
{
    AUTO_FREE char *page = err ? xasprintf("stet is not signed in: %s.", err->text)
                               : xstrdup("stet is signed in. You can close this page.");
    mcp_callback_close(login->callback, page);
    login->callback = NULL;
    login->events->done(login->ctx, err);
}

/* The browser's return, and the tokens */

static void on_tokens(void *ctx, const struct mcp_fetch_result *result)
{
    struct mcp_login *login = ctx;
    struct error err;
    bool ok = mcp_grant_take_answer(login->grant, result, &err) &&
              tokens_write(login->auth->files.grant, login->grant, &err);
    finish(login, ok ? NULL : &err);
}

/* RFC 9207. A response from another issuer is not to be believed in anything, its error included. */
static bool check_response(const struct mcp_login *login, struct error *err)
{
    const struct mcp_issuer *issuer = login->need.issuer;
    AUTO_FREE char *named = mcp_form_get(login->response, "iss"),
                   *code = mcp_form_get(login->response, "error"),
                   *words = mcp_form_get(login->response, "error_description");
    if (named ? !str_equal(named, issuer->name)
              : json_get_bool(issuer->metadata, "authorization_response_iss_parameter_supported"))
        return fail(err, ERR_INVALID, "the answer does not name %.200s as its issuer", issuer->name);
    return !code || fail(err, str_equal(code, "access_denied") ? ERR_CANCELLED : ERR_AUTH_REQUIRED,
                         "the issuer said %.100s%s%.200s%s", code, words ? " (" : "", words ? words : "",
                         words ? ")" : "");
}

/* They were asked for. Kept any longer, a scope that the issuer refuses would fail every sign-in. */
static void forget_wanted_scopes(const struct mcp_auth *auth)
{
    json_auto_t *record = tokens_read(auth->files.client);
    struct error err;
    if (json_object_del(record, "wantedScope") == 0 && !tokens_write(auth->files.client, record, &err))
        log_warn("%s", err.text);
}

static void redeem_code(void *ctx)
{
    struct mcp_login *login = ctx;
    forget_wanted_scopes(login->auth);
    AUTO_FREE char *code = mcp_form_get(login->response, "code");
    struct error err;
    if (!check_response(login, &err) || !(code || fail(&err, ERR_INVALID, "the issuer sent no code"))) {
        finish(login, &err);
        return;
    }
    AUTO_BUF struct buf form = {0};
    mcp_form_add(&form, "grant_type", "authorization_code");
    mcp_form_add(&form, "code", code);
    mcp_form_add(&form, "code_verifier", login->verifier);
    mcp_form_add(&form, "redirect_uri", mcp_callback_uri(login->callback));
    mcp_grant_request(login->grant, &form, &login->fetch, login->auth->http, on_tokens, login);
}

/* Any page or program on this machine can reach the port, so a wrong state ends nothing. */
static bool on_visit(void *ctx, const char *query)
{
    struct mcp_login *login = ctx;
    AUTO_FREE char *state = login->grant && !login->response ? mcp_form_get(query, "state") : NULL;
    if (!str_equal(state, login->state.text))
        return false;
    login->response = xstrdup(query);
    delay_soon(&login->next_step, login->auth->loop, redeem_code, login);
    return true;
}

bool mcp_login_take_address(struct mcp_login *login, const char *address)
{
    const char *mark = strchr(address, '?');
    AUTO_FREE char *query = mark ? xmemdup(mark + 1, strcspn(mark + 1, "#\"'<> \t\r\n")) : NULL;
    return query && on_visit(login, query);
}

/* The link */

static void add_code_challenge(struct buf *query, const char *verifier)
{
    struct sha256_ctx hasher;
    uint8_t hash[SHA256_DIGEST_SIZE];
    sha256_init(&hasher);
    sha256_update(&hasher, strlen(verifier), (const uint8_t *)verifier);
    sha256_digest(&hasher, sizeof hash, hash);

    struct base64_encode_ctx encoder;
    char text[BASE64_ENCODE_LENGTH(sizeof hash) + BASE64_ENCODE_FINAL_LENGTH + 1] = {0};
    base64url_encode_init(&encoder);
    base64_encode_final(&encoder, text + base64_encode_update(&encoder, text, sizeof hash, hash));
    text[strcspn(text, "=")] = '\0';
    mcp_form_add(query, "code_challenge", text);
    mcp_form_add(query, "code_challenge_method", "S256");
}

static void show_link(struct mcp_login *login, const json_t *client)
{
    const struct mcp_issuer *issuer = login->need.issuer;
    login->grant =
        json_pack("{s:s,s:s,s:s,s:o,s:o,s:o*,s:O,s:s}", "server", login->auth->spec->name, "id",
                  id_random().text, "issuer", issuer->name, "tokenEndpoint", json_text(issuer->token.text),
                  "resource", json_text(issuer->resource), "metadataUrl", json_text(login->metadata_url),
                  "client", client, "scope", login->need.scope);
    AUTO_BUF struct buf query = {0};
    mcp_form_add(&query, "response_type", "code");
    mcp_form_add(&query, "client_id", json_get_string(client, "id"));
    mcp_form_add(&query, "redirect_uri", mcp_callback_uri(login->callback));
    mcp_form_add(&query, "scope", login->need.scope);
    mcp_form_add(&query, "resource", issuer->resource);
    mcp_form_add(&query, "state", login->state.text);
    add_code_challenge(&query, login->verifier);
    const char *endpoint = issuer->authorization.text;
    AUTO_FREE char *url = xasprintf("%s%c%s", endpoint, strchr(endpoint, '?') ? '&' : '?', query.data);
    login->events->link(login->ctx, url);
}

static void on_registered(void *ctx, const struct mcp_fetch_result *result)
{
    struct mcp_login *login = ctx;
    struct error err;
    json_auto_t *client = mcp_client_take_registration(&login->need, result, &err);
    if (client)
        show_link(login, client);
    else
        finish(login, &err);
}

/* The configured scopes, else the challenge's, else all that the server lists. A later sign-in keeps what
 * was granted, and adds what the server has missed since. */
static void choose_scope(struct mcp_login *login, const struct mcp_issuer *issuer)
{
    const struct mcp_auth *auth = login->auth;
    json_auto_t *grant = mcp_auth_grant(auth);
    json_auto_t *record = tokens_read(auth->files.client);
    struct buf *scope = &login->scope;
    if (json_member_is(grant, "issuer", issuer->name))
        mcp_challenge_add_scopes(scope, json_get_string(grant, "scope"));
    if (!auth->spec->oauth.scopes || auth->challenge.lacks_scope)
        mcp_challenge_add_scopes(scope, auth->challenge.scope);
    const json_t *listed = auth->spec->oauth.scopes ? auth->spec->oauth.scopes
                           : scope->length          ? NULL
                                                    : issuer->resource_scopes;
    json_each(listed, i, name)
        mcp_challenge_add_scopes(scope, json_c_string(name));
    mcp_challenge_add_scopes(scope, json_get_string(record, "wantedScope"));
    /* Alone, it would take the place of the scopes that an issuer grants by default. */
    if (scope->length && json_array_has(json_get(issuer->metadata, "scopes_supported"), "offline_access"))
        mcp_challenge_add_scopes(scope, "offline_access");
}

static bool open_callback(struct mcp_login *login, struct error *err)
{
    const struct mcp_auth *auth = login->auth;
    login->callback = mcp_callback_open(auth->loop, mcp_client_usual_port(auth), on_visit, login, err);
    if (!login->callback && !auth->spec->oauth.callback_port)
        login->callback = mcp_callback_open(auth->loop, 0, on_visit, login, err);
    return login->callback != NULL;
}

static void on_discovered(void *ctx, const struct mcp_issuer *issuer, const struct error *failure)
{
    struct mcp_login *login = ctx;
    struct error err;
    if (!issuer || !open_callback(login, &err)) {
        finish(login, issuer ? &err : failure);
        return;
    }
    choose_scope(login, issuer);
    login->need = (struct mcp_client_need){login->auth, issuer, buf_text(&login->scope),
                                           mcp_callback_port(login->callback)};
    json_auto_t *client = mcp_client_find(&login->need, login->may_reuse_client, &err);
    if (json_is_null(client))
        mcp_client_register(&login->need, mcp_callback_uri(login->callback), &login->fetch, on_registered,
                            login);
    else if (client)
        show_link(login, client);
    else
        finish(login, &err);
}

static void discover(void *ctx)
{
    struct mcp_login *login = ctx;
    const struct mcp_auth *auth = login->auth;
    json_auto_t *grant = mcp_auth_grant(auth); /* a server that takes its token sends no challenge */
    const char *announced = auth->challenge.metadata_url;
    login->metadata_url = xstrdup(announced ? announced : json_get_string(grant, "metadataUrl"));
    struct error err;
    login->discovery =
        mcp_discovery_start(auth->http, auth->spec->url, login->metadata_url, on_discovered, login, &err);
    if (!login->discovery)
        finish(login, &err);
}

struct mcp_login *mcp_login_start(struct mcp_auth *auth, bool may_reuse_client,
                                  const struct mcp_login_events *events, void *ctx)
{
    struct mcp_login *login = xmalloc(sizeof *login);
    *login = (struct mcp_login){.auth = auth,
                                .events = events,
                                .ctx = ctx,
                                .may_reuse_client = may_reuse_client,
                                .state = id_random(),
                                .verifier = xasprintf("%s%s", id_random().text, id_random().text)};
    delay_soon(&login->next_step, auth->loop, discover, login);
    return login;
}

void mcp_login_free(struct mcp_login *login)
{
    if (!login)
        return;
    delay_stop(&login->next_step);
    mcp_fetch_stop(&login->fetch);
    mcp_callback_close(login->callback, "stet has given up this sign-in.");
    mcp_discovery_free(login->discovery);
    buf_free(&login->scope);
    json_decref(login->grant);
    free(login->metadata_url);
    free(login->verifier);
    free(login->response);
    free(login);
}
