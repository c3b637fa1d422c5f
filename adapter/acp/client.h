/* What the editor said of itself in `initialize`. */
#pragma once
#include "base/json.h"

enum { LATEST_PROTOCOL = 2 };

struct client {
    int version; /* 0 until it has initialized */
    bool reads_buffers, writes_buffers;
    bool runs_terminals;  /* it should run commands for us */
    bool draws_terminals; /* Zed's terminal for a command that we run, through `_meta` */
    bool shows_notices, shows_compaction, shows_plan_updates;
    bool shows_forms, shows_links; /* the two modes of elicitation */
    bool has_terminal_auth, has_older_terminal_auth;
    bool knows_stet; /* wants `_stet/session/changed` */
    /* CodeCompanion's ways. */
    bool joins_messages;      /* whatever their ids */
    bool hides_option_names;  /* so of a permission's options it can offer one of each kind */
    bool sends_context_first; /* rules and diffs, as text blocks before the user's words */
    /* Zed's. */
    bool prints_error_data; /* as JSON, after the message */
    bool hides_auth_errors; /* of a prompt, behind its own "Authentication required" */
};

/* Picks the highest version up to `highest` that is not above the one asked for. A malformed version is
 * ERR_INVALID. If there is none to pick, the result has version 0. */
bool client_from_initialize(struct client *client, const json_t *params, int highest, struct error *err);
/* The JSON-RPC error object for `err`, as this client shows it best. */
json_t *client_error(const struct client *client, const struct error *err);
/* The same for an error object. A wrapped agent's keeps its `data`, which may be all that it says. */
json_t *client_relayed_error(const struct client *client, const json_t *rpc_error);
