/* One server: finds out which era it speaks, keeps its list of tools, and carries requests to it. */
#pragma once
#include <sys/queue.h>

#include "mcp/transport.h"

struct server;

enum server_state { SERVER_CONNECTING, SERVER_SERVING, SERVER_DOWN };

/* Something that depends on a server. The owner embeds it and fills the first three fields. */
struct server_user {
    /* The server began to serve, or went down and dropped `request`. It must not free the user. */
    void (*changed)(void *ctx);
    void (*progress)(void *ctx, const json_t *params);
    struct request request; /* its `ctx` is the one that the events get */
    int64_t progress_token;
    LIST_ENTRY(server_user) link;
};

struct server_options {
    struct ev_loop *loop;
    struct http *http;
    const char *name, *prefix, *cwd;
    const json_t *spec;
    double start_seconds;
    /* It began to serve, or went down. Runs from the loop, and must not free the server. */
    void (*changed)(void *ctx, const struct server *server);
    void *ctx;
};

/* Borrows what `options` points to, and connects from a later pass of the loop. */
struct server *server_new(const struct server_options *options);
void server_free(struct server *server);
/* Starts a server that is down, or a new session with one that has forgotten ours. */
void server_reconnect(struct server *server);

const struct server_options *server_options(const struct server *server);
enum server_state server_state(const struct server *server);
/* A sentence on why it is down. */
const char *server_problem(const struct server *server);
/* The last catalog that it listed (see catalog.h), or NULL. */
const json_t *server_catalog(const struct server *server);

void server_attach(struct server *server, struct server_user *user);
/* Also cancels its request, if that awaits an answer. */
void server_detach(struct server *server, struct server_user *user);
/* Only while it serves. Takes the reference to `params`. */
void server_call_tool(struct server *server, struct server_user *user, const json_t *tool, json_t *params);
/* Appends what went wrong as one line that is safe to show. */
void server_describe_failure(const struct server *server, const struct failure *failure, struct buf *out);
