/* The MCP servers of one session. */
#pragma once
#include "base/http.h"
#include "base/json.h"

struct mcp;
struct mcp_call;
struct mcp_server;

/* A form or a link for the user. Its asker keeps it until it is answered or withdrawn. */
struct mcp_question {
    json_t *request; /* the parameters of ACP's elicitation/create, less the session */
    /* Runs once, from the loop, with {action, content?}, or NULL if the editor failed. */
    void (*answer)(void *ctx, const json_t *answer);
    void *ctx;
    void *pending; /* the host's */
};

struct mcp_events {
    /* These two run from the loop, never inside an mcp_ function. Only `changed` may free the servers. */
    void (*changed)(void *ctx); /* the state of a server, its lists, its sign-in, or mcp_is_ready */
    void (*notice)(void *ctx, const char *text); /* a sentence for the user, which names its server */

    /* These are needed only with `shows_forms` or `shows_links`, and may run inside an mcp_ function. */
    void (*ask)(void *ctx, struct mcp_question *question);
    void (*withdraw)(void *ctx, struct mcp_question *question);
    void (*link_done)(void *ctx, const char *elicitation_id);
};

struct mcp_options {
    struct ev_loop *loop;
    struct http *http;
    const json_t *servers;    /* passed by mcp_check_servers, or NULL */
    const json_t *configured; /* config.mcp_servers, or NULL; a name in `servers` wins */
    const char *cwd, *config_dir;
    bool shows_forms, shows_links;
    bool is_sign_in_command; /* a failed sign-in needs no advice on how to start one */
    const struct mcp_events *events;
    void *ctx;
};

/* Checks ACP's `mcpServers` (v1 or v2; NULL is none). A wrong shape, a repeated name or an unsupported
 * transport is ERR_INVALID, whose text never holds the value of a variable or a header. */
bool mcp_check_servers(const json_t *servers, struct error *err);

/* Starts the servers side by side, from a later pass of the loop. Copies what it needs. With no server it
 * costs nothing. */
struct mcp *mcp_new(const struct mcp_options *options);
void mcp_free(struct mcp *mcp); /* stops the servers; accepts NULL; no call may be running */

/* Whether each server has listed its tools, failed, asked for a sign-in, or used up the short time that a
 * prompt waits. It is false again for a moment after a sign-in. */
bool mcp_is_ready(const struct mcp *mcp);
/* For mcp/server.h. NULL past the last, or if there is no such name. */
struct mcp_server *mcp_at(const struct mcp *mcp, size_t index);
struct mcp_server *mcp_named(const struct mcp *mcp, const char *name);

/* The next three are new references, in an order that is the same from run to run. */

/* [{name: "mcp__SERVER__TOOL", description, parameters}], valid for every model API. */
json_t *mcp_tools(const struct mcp *mcp);
/* [{name: "mcp:SERVER:PROMPT", description, hint?}] */
json_t *mcp_prompts(const struct mcp *mcp);
/* {"mcp__SERVER__": text}: what servers say about using them. */
json_t *mcp_instructions(const struct mcp *mcp);
/* Whether `name` belongs to a server of this session that is not serving now. Its tools stay pinned. */
bool mcp_is_unavailable(const struct mcp *mcp, const char *name);

/* These run from the loop. */
struct mcp_call_events {
    void (*progress)(void *ctx, const char *text); /* optional */
    /* The last event; the call is freed when it returns. `content` is valid ACP content blocks. */
    void (*done)(void *ctx, const json_t *content, bool is_error);
};

/* Every failure, an unknown name too, is reported through `done`. */
struct mcp_call *mcp_call_start(struct mcp *mcp, const char *name, const json_t *arguments,
                                const struct mcp_call_events *events, void *ctx);
/* Gets the prompt of that name, in any case, with the `words` that the user typed as its arguments. NULL if
 * there is no such prompt, or the words do not fit. */
struct mcp_call *mcp_call_prompt(struct mcp *mcp, const char *name, const char *words,
                                 const struct mcp_call_events *events, void *ctx, struct error *err);
/* Tells the server and frees the call, and no event follows. Accepts NULL. */
void mcp_call_abort(struct mcp_call *call);
