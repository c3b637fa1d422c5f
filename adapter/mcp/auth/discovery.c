#include "mcp/auth/discovery.h"

#include "mcp/auth/address.h"
#include "mcp/auth/fetch.h"

enum { REDIRECT_LIMIT = 5 };

struct mcp_discovery {
    struct http *http;
    mcp_discovery_fn *done;
    void *ctx;
    struct url server;
    bool is_announced; /* the server said where its document is */

    /* The places of the document that is sought. */
    struct string_list urls;
    size_t tried;
    int redirects;
    struct mcp_fetch fetch;

    json_t *resource_document, *issuer_document;
    char *expected_issuer; /* NULL while the server's document is sought */
    struct mcp_issuer issuer;
};

static mcp_fetch_fn on_fetched;

static bool fetch_next(struct mcp_discovery *d)
{
    struct mcp_fetch_request request = {.url = d->urls.items[d->tried++]};
    mcp_fetch_start(&d->fetch, d->http, request, on_fetched, d);
    return true;
}

static bool follow_redirect(struct mcp_discovery *d, const char *location, struct error *err)
{
    CLEANUP(url_free) struct url target = {0};
    char **current = &d->urls.items[--d->tried];
    if (!mcp_address_parse(&target, location, &(struct url){.text = *current}, &d->server, err))
        return false;
    str_assign(current, target.text);
    return fetch_next(d);
}

static bool seek_issuer(struct mcp_discovery *d, const char *name, struct error *err)
{
    CLEANUP(url_free) struct url url = {0};
    if (!mcp_address_parse(&url, name, NULL, &d->server, err))
        return false;
    d->expected_issuer = xstrdup(name);
    string_list_free(&d->urls);
    d->tried = 0;
    mcp_address_add_issuer_documents(&d->urls, &url);
    return fetch_next(d);
}

static bool take_resource_document(struct mcp_discovery *d, const json_t *document, struct error *err)
{
    d->resource_document = json_ref(document);
    d->issuer.resource = json_get_string(document, "resource");
    d->issuer.resource_scopes = json_get(document, "scopes_supported");
    if (!mcp_address_covers(d->issuer.resource, &d->server))
        return fail(err, ERR_INVALID, "the server asks for a token for \"%.200s\", which is not its address",
                    d->issuer.resource ? d->issuer.resource : "");
    const char *name = json_c_string(json_array_get(json_get(document, "authorization_servers"), 0));
    return name ? seek_issuer(d, name, err) : fail(err, ERR_INVALID, "the server names no issuer of tokens");
}

static bool is_expected_issuer(const struct mcp_discovery *d, const char *name)
{
    /* An origin that stet took for the issuer has two spellings. */
    AUTO_FREE char *with_slash = d->resource_document ? NULL : xasprintf("%s/", d->expected_issuer);
    return str_equal(name, d->expected_issuer) || str_equal(name, with_slash);
}

static bool take_issuer_document(struct mcp_discovery *d, const json_t *document, struct error *err)
{
    struct mcp_issuer *issuer = &d->issuer;
    issuer->metadata = d->issuer_document = json_ref(document);
    issuer->name = json_get_string(document, "issuer");
    if (!is_expected_issuer(d, issuer->name))
        return fail(err, ERR_INVALID, "the issuer %.200s describes itself as \"%.200s\"", d->expected_issuer,
                    issuer->name ? issuer->name : "");
    if (!json_array_has(json_get(document, "code_challenge_methods_supported"), "S256"))
        return fail(err, ERR_INVALID, "the issuer %.200s does not offer PKCE with S256", issuer->name);
    const struct {
        const char *key;
        struct url *url;
        bool is_optional;
    } endpoints[] = {{"authorization_endpoint", &issuer->authorization, false},
                     {"token_endpoint", &issuer->token, false},
                     {"registration_endpoint", &issuer->registration, true}};
    for (size_t i = 0; i < COUNT_OF(endpoints); i++) {
        const char *text = json_get_string(document, endpoints[i].key);
        if (!text && !endpoints[i].is_optional)
            return fail(err, ERR_INVALID, "the issuer %.200s has no %s", issuer->name, endpoints[i].key);
        if (text && !mcp_address_parse(endpoints[i].url, text, NULL, &d->server, err))
            return false;
    }
    d->done(d->ctx, issuer, NULL);
    return true;
}

static bool go_on_without(struct mcp_discovery *d, const struct mcp_fetch_result *result, struct error *err)
{
    if (!result->status)
        return fail(err, ERR_SYSTEM, "%s", result->problem);
    if (result->location && d->redirects++ < REDIRECT_LIMIT)
        return follow_redirect(d, result->location, err);
    if (d->tried < d->urls.count)
        return fetch_next(d);
    if (d->is_announced || d->resource_document)
        return fail(err, ERR_INVALID, "%.200s gave %s", d->urls.items[d->tried - 1], result->problem);
    if (d->expected_issuer)
        return fail(err, ERR_NOT_FOUND, "the server offers no OAuth, and may need a token in its headers");
    /* Under MCP 2025-03-26 a server had no document, and was its own issuer. */
    AUTO_FREE char *origin = mcp_address_origin(&d->server);
    d->issuer.resource = d->server.text;
    return seek_issuer(d, origin, err);
}

static void on_fetched(void *ctx, const struct mcp_fetch_result *result)
{
    struct mcp_discovery *d = ctx;
    struct error err;
    bool ok = result->problem      ? go_on_without(d, result, &err)
              : d->expected_issuer ? take_issuer_document(d, result->body, &err)
                                   : take_resource_document(d, result->body, &err);
    if (!ok)
        d->done(d->ctx, NULL, &err);
}

static bool begin(struct mcp_discovery *d, const char *server_url, const char *metadata_url,
                  struct error *err)
{
    if (!url_parse(&d->server, server_url, NULL, err))
        return false;
    if (!mcp_address_is_private(&d->server))
        return fail(err, ERR_INVALID, "a token would travel unencrypted, as the server's URL is not HTTPS");
    CLEANUP(url_free) struct url announced = {0};
    if (!metadata_url)
        mcp_address_add_resource_documents(&d->urls, &d->server);
    else if (mcp_address_parse(&announced, metadata_url, &d->server, &d->server, err))
        string_list_add(&d->urls, announced.text);
    return d->urls.count && fetch_next(d);
}

struct mcp_discovery *mcp_discovery_start(struct http *http, const char *server_url, const char *metadata_url,
                                          mcp_discovery_fn *done, void *ctx, struct error *err)
{
    struct mcp_discovery *d = xmalloc(sizeof *d);
    *d = (struct mcp_discovery){.http = http, .done = done, .ctx = ctx, .is_announced = metadata_url != NULL};
    if (begin(d, server_url, metadata_url, err))
        return d;
    mcp_discovery_free(d);
    return NULL;
}

void mcp_discovery_free(struct mcp_discovery *d)
{
    if (!d)
        return;
    mcp_fetch_stop(&d->fetch);
    string_list_free(&d->urls);
    url_free(&d->server);
    url_free(&d->issuer.authorization);
    url_free(&d->issuer.token);
    url_free(&d->issuer.registration);
    json_decref(d->resource_document);
    json_decref(d->issuer_document);
    free(d->expected_issuer);
    free(d);
}
