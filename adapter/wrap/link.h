/* Inside the backend. A link joins one session that the editor has open to a session of the agent's. */
#pragma once
#include "acp/view.h"
#include "agent/command.h"
#include "session/draft.h"
#include "wrap/inner.h"
#include "wrap/recorder.h"
#include "wrap/wrap.h"

/* In place of the revision that the agent's session has seen. */
enum {
    SEEN_NOTHING = -1, /* it is new, and needs an account of whatever there is */
    SEEN_UNKNOWN = -2, /* it cannot be relied on, and must be replaced */
};

/* A line around one string. */
struct frame {
    struct buf before, after;
};

struct wrap {
    struct server *server; /* NULL until the editor has initialized */
    struct inner *inner;
    struct relay *relays;
    json_t *early;     /* [method, params] for each notification about a session that is still being opened */
    json_t *retired;   /* the agent's sessions that were let go, each with the revision that it had seen */
    json_t *closing;   /* those of them that it has yet to close, each with when to stop waiting for that */
    json_t *subagents; /* the sessions that it has announced as such */
    json_t *terminals; /* {sessionId, terminalId} for each that it holds in the editor */

    /* Output to the editor is held while any link waits for its draft. */
    int holds;
    size_t held_from;
    struct delay editor_check, rest;

    /* The agent's last line as it came in and went out, and its link if it was a chunk of text. */
    struct link *streaming;
    struct frame chunk_in, chunk_out;
    struct buf chunk_text;
};

struct link {
    struct wrap *wrap;
    struct view *view;
    json_t *setup; /* the params that open a session in the agent, less its id */

    /* opening.c */
    json_t *opening_id; /* of the editor's request, until it is answered */
    enum opening { OPENING_NEW, OPENING_FORK, OPENING_STORED } opening;
    struct delay opening_timer;

    /* attach.c */
    enum { DETACHED, ATTACHING, ATTACHED } attachment;
    char *agents_id; /* of its session, or NULL */
    int64_t seen;
    bool is_muted; /* until its next prompt, what it says is its own replay */
    bool has_replayed, replay_is_active;
    bool has_prompted, was_handed_over;
    bool seems_dead; /* its last prompt drew no word */
    struct delay attach_timer;

    /* choices.c and commands.c */
    json_t *described; /* the agent's modes and options, as in its answer to session/new */
    json_t *choices;   /* the editor's requests that changed them: {key: {method, params}} */
    json_t *unapplied; /* the keys of those that a new session of the agent's has yet to get */
    json_t *commands;  /* the agent's */

    /* recording.c */
    struct recorder *recorder;
    struct draft *draft;
    bool is_recording, is_holding;
    json_t *failure; /* the error of a draft that could not be written */
    char *title;     /* the agent's, until it is stored */
    json_t *usage;   /* its last usage_update */
    double unsaved_cost;
    struct retry late_save;

    /* turn.c */
    struct prompt *prompts; /* the one that is being worked on, and those that wait */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared */
#define for_each_link(name, wrap)                                                                            \
    for (struct link *name = link_after(wrap, NULL); name; name = link_after(wrap, name))
/* NOLINTEND(bugprone-macro-parentheses) */

/* wrap.c */
struct link *link_after(const struct wrap *wrap, const struct link *link);
/* The link of the session that `params` names, or NULL. */
struct link *link_of(const struct wrap *wrap, const json_t *params);
/* Stops reading from either side while the other cannot keep up. */
void wrap_check_pressure(struct wrap *wrap);
/* After a save: gives memory back, unless another follows soon. */
void wrap_rest_soon(struct wrap *wrap);

/* handshake.c */
method_fn wrap_initialize;

/* opening.c */
method_fn wrap_new_session, wrap_load, wrap_resume, wrap_fork;
void opening_attached(struct link *link, const json_t *error); /* may close the view */
void link_free(struct view *view);

/* attach.c: opens the agent's side, unless that is under way. When it ends, the three _attached functions
 * are told, with a JSON-RPC error or NULL. */
void link_attach(struct link *link);
void link_detach(struct link *link);
void link_lose_agent(struct link *link);
void link_cancel(struct link *link); /* the agent's turn */
/* What the agent says from now on is new, and part of the conversation. */
void link_listen(struct link *link);
/* A copy of `params` that names the agent's session, and its call. */
json_t *link_params(const struct link *link, const json_t *params);
/* What the store remembers of the agent's side, or NULL if that was another agent. */
const json_t *link_memory(const struct link *link);

/* choices.c: what the editor has picked carries over to each session of the agent's. */
/* False unless the method is one that picks. */
bool choices_note_request(struct link *link, const char *method, const json_t *params, const json_t *result);
void choices_note_update(struct link *link, const json_t *update);
void choices_show(struct link *link);
void choices_store(struct link *link);
/* False for one from the store that could not have been noted here, as an imported file might hold. */
bool choice_is_sound(const json_t *choice);

/* commands.c */
/* Keeps the agent's list from an update, and adds stet's to it. */
void commands_merge(struct link *link, json_t *update);
void commands_show(struct link *link);
/* The command of stet's that `name` means here, or NULL. */
const struct command *commands_find(const struct link *link, const char *name);
bool commands_has_agents(const struct link *link, const char *name);

/* recording.c: from begin to save, the link holds the turn lock and all that is said goes into drafts. */
void recording_init(struct link *link);
bool recording_begin(struct link *link, struct error *err);
/* Whether what the agent says now can be recorded. Between turns it begins a recording that ends by itself.
 */
bool recording_is_ready(struct link *link);
/* Saves what was said, and ends the recording unless the store is busy. `was_seen` tells that the agent's
 * session holds the whole transcript. */
bool recording_save(struct link *link, const char *stop_reason, const json_t *counts, bool was_seen,
                    struct error *err);
/* The same, for one between turns. */
bool recording_save_late(struct link *link, struct error *err);
/* Whatever it holds that was not saved stays in drafts, which whoever locks the session next commits. */
void recording_end(struct link *link);
/* The same after a save has failed, so that the agent knows more than the transcript does. */
void recording_abandon(struct link *link);
void recording_note_title(struct link *link, json_t *update);
void recording_note_usage(struct link *link, const json_t *update);
void recording_recall_usage(struct link *link, const json_t *usage);

/* turn.c */
method_fn wrap_prompt;
void turn_attached(struct link *link, const json_t *error);
void turn_continue(struct link *link); /* after a replay */
/* Answers the prompts that the agent does not have yet: one by its `id`, or all for NULL. */
void turn_cancel_waiting(struct link *link, const json_t *id);
void turn_close(struct link *link);
/* The id of the prompt that the agent is working on, or NULL. */
const char *turn_prompt_id(const struct link *link);
bool turn_has_lock(const struct link *link);

/* from_agent.c */
bool from_agent_line(void *ctx, const char *line, size_t length);
void from_agent_call(void *ctx, const json_t *id, const char *method, const json_t *params);
void from_agent_release_early(struct wrap *wrap);

/* relay.c: requests that pass through, in either direction. */
method_fn relay_to_agent;
void relay_to_editor(struct wrap *wrap, const json_t *id, const char *method,
                     json_t *params); /* takes params */
void relay_cancel_in_editor(struct wrap *wrap, const json_t *agents_id);
void relay_attached(struct link *link, const json_t *error);
/* Withdraws the agent's requests and releases its terminals: those of one session, or all for NULL. */
void relay_let_go(struct wrap *wrap, const char *session_id);
/* Answers a request of the agent's about a session that was let go. */
void relay_turn_away(struct wrap *wrap, const json_t *id, const char *method);
/* Passes on one of the two. */
void relay_answer(struct rpc *rpc, const json_t *id, const json_t *result, const json_t *error);
