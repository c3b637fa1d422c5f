#include "mcp/auth/client.h"

static const char BASIC[] = "client_secret_basic", POST[] = "client_secret_post", NONE[] = "none";

static bool supports(const struct mcp_issuer *issuer, const char *method)
{
    return json_array_has(json_get(issuer->metadata, "token_endpoint_auth_methods_supported"), method);
}

static json_t *client_of(const struct mcp_issuer *issuer, const char *id, const char *secret,
                         const char *method)
{
    if (!secret)
        method = NONE;
    else if (!str_equal(method, BASIC) && !str_equal(method, POST) && !str_equal(method, NONE))
        method = supports(issuer, POST) && !supports(issuer, BASIC) ? POST : BASIC;
    return json_pack("{s:s,s:s*,s:s}", "id", id, "secret", secret, "method", method);
}

/* Takes the reference to `client`, and returns it. */
static json_t *remember(const struct mcp_client_need *need, json_t *client, bool is_registered,
                        struct error *err)
{
    const char *path = need->auth->files.client;
    json_auto_t *record = tokens_read(path);
    json_object_update_new(record, json_pack("{s:s,s:o,s:b,s:s,s:i}", "issuer", need->issuer->name, "client",
                                             client, "isRegistered", is_registered, "scope", need->scope,
                                             "port", need->port));
    return tokens_write(path, record, err) ? json_ref(client) : NULL;
}

int mcp_client_usual_port(const struct mcp_auth *auth)
{
    json_auto_t *record = tokens_read(auth->files.client);
    const int configured = auth->spec->oauth.callback_port;
    return configured ? configured : (uint16_t)json_get_int(record, "port", 0);
}

json_t *mcp_client_find(const struct mcp_client_need *need, bool may_reuse, struct error *err)
{
    const struct mcp_oauth *oauth = &need->auth->spec->oauth;
    const struct mcp_issuer *issuer = need->issuer;
    json_auto_t *record = tokens_read(need->auth->files.client);
    const json_t *last = json_get(record, "client");
    const bool is_same_issuer = json_member_is(record, "issuer", issuer->name);
    if (json_member_is(last, "id", oauth->client_id) && !is_same_issuer) {
        error_set(err, ERR_INVALID,
                  "the server now names another issuer, %.200s, which gets the configured client only after "
                  "a logout",
                  issuer->name);
        return NULL;
    }
    if (oauth->client_id)
        return remember(need, client_of(issuer, oauth->client_id, oauth->client_secret, NULL), false, err);
    if (oauth->client_metadata_url &&
        json_get_bool(issuer->metadata, "client_id_metadata_document_supported"))
        return client_of(issuer, oauth->client_metadata_url, NULL, NULL);
    if (may_reuse && is_same_issuer && json_get_bool(record, "isRegistered") && json_get_string(last, "id") &&
        json_member_is(record, "scope", need->scope) && json_get_int(record, "port", 0) == need->port)
        return json_ref(last);
    if (issuer->registration.text)
        return json_null();
    error_set(err, ERR_NOT_FOUND,
              "the issuer %.200s registers no clients, so the configuration must give oauth.clientId",
              issuer->name);
    return NULL;
}

/* A program on the user's machine can keep no secret, so it asks for one only where it must. */
static const char *method_to_ask_for(const struct mcp_issuer *issuer)
{
    if (supports(issuer, NONE))
        return NONE;
    return supports(issuer, BASIC) ? BASIC : supports(issuer, POST) ? POST : NONE;
}

void mcp_client_register(const struct mcp_client_need *need, const char *redirect_uri,
                         struct mcp_fetch *fetch, mcp_fetch_fn *done, void *ctx)
{
    const json_t *grant_types = json_get(need->issuer->metadata, "grant_types_supported");
    const bool refreshes = !grant_types || json_array_has(grant_types, "refresh_token");
    json_auto_t *client =
        json_pack("{s:s,s:s,s:[s],s:[s,s*],s:[s],s:s,s:s*}", "client_name", "stet", "application_type",
                  "native", "redirect_uris", redirect_uri, "grant_types", "authorization_code",
                  refreshes ? "refresh_token" : NULL, "response_types", "code", "token_endpoint_auth_method",
                  method_to_ask_for(need->issuer), "scope", *need->scope ? need->scope : NULL);
    AUTO_BUF struct buf body = {0};
    json_append(&body, client);
    struct mcp_fetch_request request = {
        .url = need->issuer->registration.text, .type = "application/json", .body = &body};
    mcp_fetch_start(fetch, need->auth->http, request, done, ctx);
}

json_t *mcp_client_take_registration(const struct mcp_client_need *need,
                                     const struct mcp_fetch_result *result, struct error *err)
{
    const char *id = json_get_string(result->body, "client_id"),
               *secret = json_get_string(result->body, "client_secret");
    if (result->problem || !id || !*id) {
        error_set(
            err, ERR_AUTH_REQUIRED,
            "the issuer did not register stet (%s), so the configuration may have to give oauth.clientId",
            result->problem ? result->problem : "no client_id");
        return NULL;
    }
    return remember(need,
                    client_of(need->issuer, id, secret && *secret ? secret : NULL,
                              json_get_string(result->body, "token_endpoint_auth_method")),
                    true, err);
}
