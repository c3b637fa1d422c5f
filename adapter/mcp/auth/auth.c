#include "mcp/auth/auth.h"

#include <strings.h>

#include "base/log.h"

struct mcp_auth *mcp_auth_new(struct ev_loop *loop, struct http *http, const char *config_dir,
                              const struct mcp_spec *spec)
{
    if (!spec->url)
        return NULL;
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)spec->values, name, value)
        if (strcasecmp(name, "Authorization") == 0)
            return NULL;
    struct mcp_auth *auth = xmalloc(sizeof *auth);
    *auth = (struct mcp_auth){
        .loop = loop, .http = http, .spec = spec, .files = tokens_locate(config_dir, spec->url)};
    return auth;
}

void mcp_auth_free(struct mcp_auth *auth)
{
    if (!auth)
        return;
    tokens_free_paths(&auth->files);
    mcp_challenge_free(&auth->challenge);
    free(auth->sent_grant_id);
    free(auth);
}

json_t *mcp_auth_grant(const struct mcp_auth *auth)
{
    return auth ? tokens_read(auth->files.grant) : json_object();
}

bool mcp_auth_note_response(struct mcp_auth *auth, int status, const struct http_call *call)
{
    if (auth && status == 200)
        auth->is_untried = false;
    if (!auth || (status != 401 && status != 403))
        return false;
    struct mcp_challenge challenge = mcp_challenge_parse(http_header(call, "WWW-Authenticate"));
    if (status == 403 && !challenge.lacks_scope) {
        mcp_challenge_free(&challenge);
        return false;
    }
    mcp_challenge_free(&auth->challenge);
    auth->challenge = challenge;
    return true;
}

bool mcp_auth_note_need(const struct mcp_auth *auth)
{
    if (!auth->challenge.lacks_scope)
        return !auth->is_untried;
    json_auto_t *grant = mcp_auth_grant(auth);
    AUTO_BUF struct buf granted = {0}, wanted = {0};
    mcp_challenge_add_scopes(&granted, json_get_string(grant, "scope"));
    if (!mcp_challenge_add_scopes(&granted, auth->challenge.scope))
        return false;

    json_auto_t *record = tokens_read(auth->files.client);
    mcp_challenge_add_scopes(&wanted, json_get_string(record, "wantedScope"));
    mcp_challenge_add_scopes(&wanted, auth->challenge.scope);
    json_put(record, "wantedScope", json_text_of(&wanted));
    struct error err;
    if (!tokens_write(auth->files.client, record, &err))
        log_warn("%s", err.text);
    return true;
}
