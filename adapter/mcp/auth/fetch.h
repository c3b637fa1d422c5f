/* One request to an OAuth endpoint, whose answer is a small JSON object. */
#pragma once
#include "base/http.h"
#include "base/json.h"

/* Everything in it is borrowed. */
struct mcp_fetch_result {
    int status;           /* 0 if no whole answer came */
    const json_t *body;   /* NULL unless it is JSON */
    const char *location; /* of a redirect, or NULL */
    const char *problem;  /* NULL for a success with an object; else one line that is safe to show */
};

/* It may free the fetch, or start it again. */
typedef void mcp_fetch_fn(void *ctx, const struct mcp_fetch_result *result);

/* The owner embeds it, zeroed, and stops it before it is freed. */
struct mcp_fetch {
    struct http_call *call;
    struct buf body;
    int status;
    mcp_fetch_fn *done;
    void *ctx;
};

/* A GET, or with a `body`, whose bytes it takes, a POST of that `type`. `authorization` is a header or NULL.
 */
struct mcp_fetch_request {
    const char *url, *type, *authorization;
    struct buf *body;
};

void mcp_fetch_start(struct mcp_fetch *fetch, struct http *http, struct mcp_fetch_request request,
                     mcp_fetch_fn *done, void *ctx);
void mcp_fetch_stop(struct mcp_fetch *fetch); /* safe when idle */
