/* Inside the backend: what stands behind one view. */
#pragma once
#include "acp/own/own.h"
#include "acp/view.h"
#include "agent/conversation.h"

/* A request that a conversation is working on. */
struct ticket {
    struct ticket *next;
    json_t *id;
    bool is_compaction;
    bool is_taken;    /* its prompt is in the running turn */
    bool is_answered; /* as v2 does at that point */
};

struct worker {
    struct view *view;
    struct conversation *conversation;
    char *cwd;
    struct ticket *tickets;
    int permissions_open;
    const char *state; /* v2's, as last sent */
    struct delay announcement;
};

struct agent *agent_of(const struct server *server);

/* live.c: events as updates and answers. */
extern const struct observer worker_observer;
struct ticket *ticket_new(struct worker *worker, const json_t *id, bool is_compaction);
void worker_show_usage(struct worker *worker);
/* Under v2, tells the client if the state has changed. With `force`, in any case. */
void worker_show_state(struct worker *worker, bool force);

/* questions.c */
void worker_ask(void *worker, struct question *question);
void worker_withdraw(void *worker, struct question *question);

/* options.c: the pickers. */
json_t *options_of(const struct view *view);
/* The part of an answer to new, load, resume and fork that describes the session. */
json_t *options_describe_session(const struct view *view);
void options_show(struct view *view, bool with_mode);
method_fn on_set_config_option, on_set_mode, on_set_model;

/* handshake.c */
method_fn on_initialize, on_authenticate, on_logout;

/* opening.c */
method_fn on_new, on_load, on_resume, on_fork, on_compact;
void worker_free(struct view *view);
