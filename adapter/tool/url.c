#include "tool/url.h"

#include <ctype.h>
#include <string.h>

#include "base/buf.h"

static bool has_scheme(const char *reference)
{
    return reference[strcspn(reference, ":/?#")] == ':';
}

static char *resolve(const char *base, const char *reference)
{
    const char *authority = strstr(base, "//"), *path = strchr(authority + 2, '/');
    const char *cut = path + strcspn(path, "?");
    if (str_starts(reference, "//"))
        cut = authority;
    else if (*reference == '/')
        cut = path;
    else if (*reference != '?')
        while (cut[-1] != '/')
            cut--;
    return xasprintf("%.*s%s", (int)(cut - base), base, reference);
}

static bool append_host(struct buf *host, const char *authority, size_t length)
{
    bool is_ipv6 = *authority == '[';
    size_t name_length = is_ipv6 ? 1 + strspn(authority + 1, "0123456789abcdefABCDEF:.") : 0;
    if (is_ipv6 && authority[name_length++] != ']')
        return false;
    while (!is_ipv6 && name_length < length &&
           (isalnum((unsigned char)authority[name_length]) || strchr("-._", authority[name_length])))
        name_length++;
    const char *port = authority + name_length;
    size_t port_length = length - name_length;
    if (port_length && (*port != ':' || port_length > 6 || strspn(port + 1, "0123456789") != port_length - 1))
        return false;
    while (name_length && authority[name_length - 1] == '.')
        name_length--;
    for (size_t i = 0; i < name_length; i++)
        buf_putc(host, (char)tolower((unsigned char)authority[i]));
    if (port_length > 1)
        buf_printf(host, ":%ld", strtol(port + 1, NULL, 10));
    return name_length > 0;
}

bool url_parse(struct url *url, const char *reference, const struct url *base, struct error *err)
{
    AUTO_FREE char *whole =
        base && !has_scheme(reference) ? resolve(base->text, reference) : xstrdup(reference);
    bool is_secure = strncasecmp(whole, "https://", 8) == 0;
    if (!is_secure && strncasecmp(whole, "http://", 7) != 0)
        return fail(err, ERR_INVALID,
                    "Only a URL that starts with http:// or https:// can be fetched, not %s", whole);
    const char *authority = strstr(whole, "//") + 2, *rest = authority + strcspn(authority, "/?#");
    AUTO_BUF struct buf host = {0}, text = {0};
    if (!append_host(&host, authority, (size_t)(rest - authority)))
        return fail(err, ERR_INVALID, "The URL needs a plain ASCII host, with no user name or password.");

    buf_printf(&text, "%s://%s%s", is_secure ? "https" : "http", host.data, *rest == '/' ? "" : "/");
    for (; *rest && *rest != '#'; rest++) {
        unsigned char byte = (unsigned char)*rest;
        buf_printf(&text, byte <= ' ' || byte >= 0x7f || byte == '\\' ? "%%%02X" : "%c", byte);
    }
    *url = (struct url){buf_take(&text), buf_take(&host)};
    return true;
}

void url_free(struct url *url)
{
    free(url->text);
    free(url->host);
}
