/* Inside the backend. A link joins one session that the editor has open to a session of the agent's. It is
 * the view's `engine`. engine.c sets its members, and each part keeps its own state. */
#pragma once
#include "acp/view.h"
#include "wrap/inner.h"
#include "wrap/wrap.h"

struct link {
    struct wrap *wrap;
    struct view *view;
    json_t *setup; /* the params that open a session in the agent, less its id */
    struct binding *binding;
    struct picks *picks;
    struct wrap_commands *commands;
    struct recording *recording;
    struct wrapped_turn *turn;
};

/* A line around one string. */
struct frame {
    struct buf before, after;
};

/* What the links of one connection share. */
struct wrap {
    struct server *server; /* NULL until the editor has initialized */
    struct inner *inner;
    struct delay editor_check; /* link.c's */

    TAILQ_HEAD(, relay) relays; /* relay.c's */
    json_t *terminals; /* relay.c's: {sessionId, terminalId} for each that the agent holds in the editor */
    LIST_HEAD(, retired_session) retired; /* native/retired.c's */
    LIST_HEAD(, subagent) subagents;      /* subagents.c's */
    struct { /* recording.c's: output to the editor is held while any link waits for its draft */
        int count;
        size_t from;
    } holds;

    json_t *titles; /* sessions.c's: id -> title, for each of the agent's own sessions that was listed */

    /* from_agent.c's. Others end a run of chunks by clearing `streaming`. */
    json_t *early; /* [method, params] for each notification about a session that is still being opened */

    uint64_t actions;       /* counts what the agent has said or asked that may go with a change to a file */
    struct link *streaming; /* whose chunk of text the agent's last line was */
    struct frame chunk_in, chunk_out;
    struct buf chunk_text;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared */
#define for_each_link(name, wrap)                                                                            \
    for (struct link *name = link_after(wrap, NULL); name; name = link_after(wrap, name))
/* NOLINTEND(bugprone-macro-parentheses) */

struct link *link_after(const struct wrap *wrap, const struct link *link);
/* The link of the session that `params` names, or NULL. */
struct link *link_of(const struct wrap *wrap, const json_t *params);
/* What the store remembers of the agent's side, or NULL if that was another agent. */
const json_t *link_memory(const struct link *link);
/* The editor has named a session of the agent's own, of which nothing is stored yet. It keeps that id. */
bool link_is_adopting(const struct link *link);
/* Whether the agent is working on a prompt. */
bool link_is_running(const struct link *link);

/* Stops reading from either side while the other cannot keep up. */
void link_check_pressure(struct wrap *wrap);
