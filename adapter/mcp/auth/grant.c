#include "mcp/auth/grant.h"

#include <math.h>
#include <strings.h>

#include "base/clock.h"
#include "base/digest.h"
#include "mcp/auth/form.h"

static const double MOST_SECONDS_EARLY = 30, LONGEST_LIFE_SECONDS = 1e9;

static char *basic_header(const char *id, const char *secret)
{
    AUTO_BUF struct buf pair = {0};
    mcp_form_escape(&pair, id);
    buf_putc(&pair, ':');
    mcp_form_escape(&pair, secret);
    struct buf header = {0};
    buf_puts(&header, "Authorization: Basic ");
    base64_append(&header, pair.data, pair.length);
    return buf_take(&header);
}

void mcp_grant_request(const json_t *grant, struct buf *form, struct mcp_fetch *fetch, struct http *http,
                       mcp_fetch_fn *done, void *ctx)
{
    const json_t *client = json_get(grant, "client");
    const char *id = json_get_string(client, "id"), *secret = json_get_string(client, "secret");
    AUTO_FREE char *authorization = id && secret && json_member_is(client, "method", "client_secret_basic")
                                        ? basic_header(id, secret)
                                        : NULL;
    mcp_form_add(form, "resource", json_get_string(grant, "resource"));
    if (!authorization)
        mcp_form_add(form, "client_id", id);
    if (json_member_is(client, "method", "client_secret_post"))
        mcp_form_add(form, "client_secret", secret);
    struct mcp_fetch_request request = {.url = json_get_string(grant, "tokenEndpoint"),
                                        .type = "application/x-www-form-urlencoded",
                                        .authorization = authorization,
                                        .body = form};
    mcp_fetch_start(fetch, http, request, done, ctx);
}

static bool fits_a_header(const char *token)
{
    for (const char *at = token; at && *at; at++)
        if (*at <= ' ' || *at > '~')
            return false;
    return token && *token;
}

/* A little before the true end, so that a token does not run out on its way. NULL if it is unknown. */
static json_t *expiry_of(const json_t *answer)
{
    double seconds = fmin(json_number_value(json_get(answer, "expires_in")), LONGEST_LIFE_SECONDS);
    if (seconds <= 0)
        return NULL;
    return json_integer(clock_now() + (int64_t)(1000 * (seconds - fmin(seconds / 10, MOST_SECONDS_EARLY))));
}

static void take_text(json_t *grant, const char *key, const char *text)
{
    if (text && *text)
        json_put(grant, key, json_text(text));
}

bool mcp_grant_take_answer(json_t *grant, const struct mcp_fetch_result *result, struct error *err)
{
    const json_t *answer = result->body;
    const char *token = json_get_string(answer, "access_token"),
               *type = json_get_string(answer, "token_type"),
               *code = json_get_string(answer, "error"); /* GitHub refuses with status 200 */
    if (result->problem || (!token && code))
        return fail(err, ERR_AUTH_REQUIRED, "the issuer gave no token (%.300s)",
                    result->problem ? result->problem : code);
    if (!fits_a_header(token) || (type && strcasecmp(type, "Bearer") != 0))
        return fail(err, ERR_AUTH_REQUIRED, "the issuer gave no bearer token");
    take_text(grant, "accessToken", token);
    take_text(grant, "refreshToken", json_get_string(answer, "refresh_token"));
    take_text(grant, "scope", json_get_string(answer, "scope"));
    json_object_del(grant, "expiresAt");
    json_put(grant, "expiresAt", expiry_of(answer));
    return true;
}

const char *mcp_grant_token(const json_t *grant)
{
    const char *token = json_get_string(grant, "accessToken");
    return fits_a_header(token) ? token : NULL;
}

bool mcp_grant_is_due(const json_t *grant)
{
    return json_get(grant, "refreshToken") && json_get_int(grant, "expiresAt", INT64_MAX) <= clock_now();
}
