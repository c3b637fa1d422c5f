#include "mcp/auth/address.h"

#include <string.h>

bool mcp_address_is_private(const struct url *url)
{
    return str_starts(url->text, "https:") || url_host_is_loopback(url->host);
}

bool mcp_address_parse(struct url *url, const char *text, const struct url *base, const struct url *server,
                       struct error *err)
{
    if (!text || !url_parse(url, text, base, err))
        return fail(err, ERR_INVALID, "it names \"%.200s\", which is no web address", text ? text : "");
    if (url_host_is_loopback(url->host) && !url_host_is_loopback(server->host))
        return fail(err, ERR_INVALID, "it names %.200s, an address on this machine", url->text);
    return mcp_address_is_private(url) ||
           fail(err, ERR_INVALID, "it names %.200s, which is not HTTPS", url->text);
}

static const char *path_start(const struct url *url)
{
    return strchr(strstr(url->text, "//") + 2, '/');
}

char *mcp_address_origin(const struct url *url)
{
    size_t length = (size_t)(path_start(url) - url->text);
    const char *usual_port = str_starts(url->text, "https:") ? ":443" : ":80";
    if (str_starts(url->text + length - strlen(usual_port), usual_port))
        length -= strlen(usual_port);
    return xmemdup(url->text, length);
}

/* Without its query or a final slash. The caller frees it. */
static char *path_of(const struct url *url)
{
    const char *path = path_start(url);
    size_t length = strcspn(path, "?");
    return xmemdup(path, length - (path[length - 1] == '/'));
}

bool mcp_address_covers(const char *resource, const struct url *server)
{
    CLEANUP(url_free) struct url named = {0};
    struct error ignored;
    if (!resource || !url_parse(&named, resource, NULL, &ignored))
        return false;
    AUTO_FREE char *origin = mcp_address_origin(&named), *own_origin = mcp_address_origin(server);
    AUTO_FREE char *path = path_of(&named), *own_path = path_of(server);
    return str_equal(origin, own_origin) && str_starts(own_path, path) && strchr("/", own_path[strlen(path)]);
}

void mcp_address_add_resource_documents(struct string_list *urls, const struct url *server)
{
    AUTO_FREE char *origin = mcp_address_origin(server), *path = path_of(server);
    if (*path)
        string_list_take(urls, xasprintf("%s/.well-known/oauth-protected-resource%s", origin, path));
    string_list_take(urls, xasprintf("%s/.well-known/oauth-protected-resource", origin));
}

void mcp_address_add_issuer_documents(struct string_list *urls, const struct url *issuer)
{
    AUTO_FREE char *origin = mcp_address_origin(issuer), *path = path_of(issuer);
    string_list_take(urls, xasprintf("%s/.well-known/oauth-authorization-server%s", origin, path));
    string_list_take(urls, xasprintf("%s/.well-known/openid-configuration%s", origin, path));
    if (*path)
        string_list_take(urls, xasprintf("%s%s/.well-known/openid-configuration", origin, path));
}
