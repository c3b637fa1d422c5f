/* Which URLs a sign-in may use, and where the documents about them are. */
#pragma once
#include "base/string_list.h"
#include "base/url.h"

/* Whether it is HTTPS, or plain HTTP that stays on this machine. */
bool mcp_address_is_private(const struct url *url);
/* Parses a URL that `server`, or its issuer, has named. It must be HTTPS, and only a server on this machine
 * may name this machine, where plain HTTP will do. `base` may be NULL. */
bool mcp_address_parse(struct url *url, const char *text, const struct url *base, const struct url *server,
                       struct error *err);
/* Whether `resource` is the server's URL, or a path above it. */
bool mcp_address_covers(const char *resource, const struct url *server);

/* These add the well-known locations in the order in which they are tried. */
void mcp_address_add_resource_documents(struct string_list *urls, const struct url *server);
void mcp_address_add_issuer_documents(struct string_list *urls, const struct url *issuer);
/* The caller frees it. */
char *mcp_address_origin(const struct url *url);
