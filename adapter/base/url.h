/* Whom a URL contacts, as read by libcurl, which also makes the request. And the path of a file's URI. */
#pragma once
#include "base/error.h"

#include "base/buf.h"

struct url {
    char *text; /* without its fragment, and safe to send */
    char *host; /* in lower case, with ":port" if it names one */
};

/* Takes http and https only. `base` may be NULL; with one, `reference` may be relative to it. */
bool url_parse(struct url *url, const char *reference, const struct url *base, struct error *err);
void url_free(struct url *url);

/* Whether a host, with or without its port, is this machine by its name alone. */
bool url_host_is_loopback(const char *host);

/* A `file:` URI as SQLite reads one, which the caller frees. */
char *url_of_file(const char *path, const char *query);
/* Appends a URI's path with its %XX escapes decoded, up to a query or a fragment. Loads no library. */
void url_append_decoded_path(struct buf *out, const char *path);
