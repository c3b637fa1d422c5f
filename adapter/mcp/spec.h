/* How to reach one server, decoded from ACP's shape or the configuration's. */
#pragma once
#include "base/json.h"

/* The configuration's `oauth`. Each member may be NULL or 0. */
struct mcp_oauth {
    const char *client_id, *client_secret, *client_metadata_url;
    const json_t *scopes;
    int callback_port;
};

struct mcp_spec {
    const char *name, *cwd;
    const char *prefix;        /* of the names of its tools */
    const char *command, *url; /* exactly one is set */
    const json_t *args;
    const json_t *values; /* {name: text}: a command's variables, or the headers for a URL */
    struct mcp_oauth oauth;
    bool is_configured; /* the configuration has this name for this URL */
};

/* {name: entry}, in the configuration's shape, for ACP's checked `servers` and the others of `configured`. */
json_t *mcp_spec_merge(const json_t *servers, const json_t *configured);
/* Borrows its arguments, and leaves `cwd` and `prefix` to the caller. An editor cannot pass `oauth`, so that
 * comes from the configured server with the same URL. */
struct mcp_spec mcp_spec_decode(const char *name, const json_t *entry, const json_t *configured);
/* The strings of a JSON array, ending in NULL, as exec and HTTP take them. The caller frees the list. */
const char **mcp_spec_strings(const json_t *array);
