#include "base/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/buf.h"
#include "base/curl_loader.h"

static void release(CURLU **parsed)
{
    libcurl.url_cleanup(*parsed);
}

/* The caller frees it. NULL if the URL has no such part. */
static char *part_of(CURLU *parsed, CURLUPart which)
{
    char *part = NULL;
    libcurl.url_get(parsed, which, &part, 0);
    char *copy = xstrdup(part);
    libcurl.free(part);
    return copy;
}

/* Lower case and no final dot, so that a rule meets a host in one spelling. False unless it is ASCII. */
static bool normalize_host(char *host)
{
    size_t length = strlen(host);
    while (length && host[length - 1] == '.')
        host[--length] = '\0';
    for (char *at = host; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return length && strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-._[:]") == length;
}

/* "127.1." has just become an address, and libcurl spells one out only when it reads a whole URL. */
static bool replace_host(CURLU *parsed, const char *host)
{
    if (libcurl.url_set(parsed, CURLUPART_HOST, host, 0) != CURLUE_OK)
        return false;
    AUTO_FREE char *text = part_of(parsed, CURLUPART_URL);
    return libcurl.url_set(parsed, CURLUPART_URL, text, 0) == CURLUE_OK;
}

bool url_parse(struct url *url, const char *reference, const struct url *base, struct error *err)
{
    if (!libcurl_load(err))
        return false;
    /* libcurl refuses these bytes, which models and Location headers leave raw. */
    AUTO_BUF struct buf escaped = {0};
    for (const unsigned char *at = (const unsigned char *)reference; *at && *at != '#'; at++)
        buf_printf(&escaped, *at <= ' ' || *at >= 0x7f || *at == '\\' ? "%%%02X" : "%c", *at);

    CLEANUP(release) CURLU *parsed = libcurl.url();
    bool is_valid = (!base || libcurl.url_set(parsed, CURLUPART_URL, base->text, 0) == CURLUE_OK) &&
                    libcurl.url_set(parsed, CURLUPART_URL, buf_text(&escaped), 0) == CURLUE_OK;
    AUTO_FREE char *scheme = part_of(parsed, CURLUPART_SCHEME), *host = part_of(parsed, CURLUPART_HOST),
                   *port = part_of(parsed, CURLUPART_PORT), *user = part_of(parsed, CURLUPART_USER);
    if (!is_valid || !(str_equal(scheme, "http") || str_equal(scheme, "https")))
        return fail(err, ERR_INVALID,
                    "Only a valid URL that starts with http:// or https:// can be fetched, not %s",
                    reference);
    if (user || !normalize_host(host) || !replace_host(parsed, host))
        return fail(err, ERR_INVALID, "The URL needs a plain ASCII host, with no user name or password.");
    AUTO_FREE char *contacted = part_of(parsed, CURLUPART_HOST);
    *url = (struct url){part_of(parsed, CURLUPART_URL),
                        xasprintf("%s%s%s", contacted, port ? ":" : "", port ? port : "")};
    return true;
}

void url_free(struct url *url)
{
    free(url->text);
    free(url->host);
}

bool url_host_is_loopback(const char *host)
{
    AUTO_FREE char *name = xmemdup(host, strcspn(host, *host == '[' ? "]" : ":"));
    const char *dot = strrchr(name, '.');
    struct in_addr address;
    if (inet_pton(AF_INET, name, &address) == 1)
        return ntohl(address.s_addr) >> 24 == 127 || address.s_addr == INADDR_ANY;
    return strcasecmp(dot ? dot + 1 : name, "localhost") == 0 || str_starts(host, "[::1]");
}

char *url_of_file(const char *path, const char *query)
{
    struct buf uri = {0};
    buf_puts(&uri, "file:");
    for (; *path; path++)
        buf_printf(&uri, strchr("%?#", *path) ? "%%%02x" : "%c", *path);
    buf_printf(&uri, "?%s", query);
    return buf_take(&uri);
}

void url_append_decoded_path(struct buf *out, const char *path)
{
    for (const char *at = path; *at && !strchr("?#", *at); at++) {
        bool is_escape = *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        buf_putc(out, (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at));
        at += is_escape ? 2 : 0;
    }
}
