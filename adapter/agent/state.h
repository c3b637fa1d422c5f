/* Inside the agent: a conversation and its turn, as the files of this folder share them. */
#pragma once
#include "agent/conversation.h"
#include "base/digest.h"
#include "session/draft.h"
#include "store/retry.h"
#include "tool/tool.h"

/* A prompt or a compaction, from when it arrives until its EVENT_STOP. */
struct prompt {
    struct prompt *next;
    void *ticket;
    json_t *content;   /* NULL for a compaction */
    char *focus;       /* of a compaction */
    char *external_id; /* from its key */
    bool steers;       /* joins the running turn instead of waiting for its own */
};

struct conversation;

/* A step of a turn. It returns true once it has begun what comes next. On false it is run again if the
 * store was busy, so it must do nothing before a save that it cannot do twice. Else the turn ends. */
typedef bool step_fn(struct conversation *c, struct error *err);

/* Text of the reply being streamed, and how much of it the observer has been given. */
struct streamed {
    struct buf text;
    size_t shown;
};

struct turn {
    struct prompt *prompts; /* its own first, then those that steered it; NULL when idle */
    step_fn *step;
    struct retry retry;
    bool holds_lock;
    bool is_waiting; /* for the observer or for MCP servers, after which `step` runs again */
    char *model;
    json_t *expansion; /* what a skill's command stands for */

    int64_t requests;
    json_t *outcome; /* the usage so far, or what a requested compaction did */
    struct model_call *call;
    struct id reply_id; /* "" when no reply is open */
    struct streamed text, reasoning;
    json_t *reply;

    /* For the request in hand. */
    json_t *suspects;     /* refusals being tried, which are stored only if they help */
    int refusal_attempts; /* how far down the list of suspects it is */
    const char *left_out; /* what the suspects turned out to be, until the user is told */
    int overflow_attempts;
    bool tried_compaction;

    struct compaction *compaction;
    struct calls *calls;
};

struct conversation {
    struct agent *agent;
    struct session *session;
    const struct observer *observer;
    void *ctx;
    struct conversation *parent; /* of a delegate, whose permissions and servers it uses */

    char *cwd;
    json_t *directories;
    struct tool_policy editor; /* only what the editor can do */
    json_t *skills;
    struct mcp *mcp;
    struct toolbox *toolbox;
    struct draft *draft;
    json_t *pin;
    int64_t pin_revision; /* the last at which `pin` was known to be the stored one */

    struct prompt *queue;
    struct turn turn;
    struct delay next_turn;
    bool paused;
    json_t *held_notices; /* some editors drop what comes between turns */
    json_t *command_keys; /* external id -> message id, for commands, which are not stored */
    struct delegate *delegates;
    bool has_delegate_news;
};

/* conversation.c */
struct conversation *conversation_new_delegate(struct conversation *parent, struct session *session,
                                               const struct observer *observer, void *ctx);
void emit(struct conversation *c, struct event event);
void notify_user(struct conversation *c, const char *format, ...) PRINTF_LIKE(2, 3);
/* Appends to the transcript and returns the messages as stored. */
json_t *conversation_save(struct conversation *c, const json_t *tail, const char *cause, struct error *err);
/* Gives a prompt its last event, and frees it. */
void prompt_finish(struct conversation *c, struct prompt *prompt, struct event last);
/* The id of the message that this prompt's key was used for, or JSON null. */
json_t *prompt_find_twin(struct conversation *c, const struct prompt *prompt, struct error *err);
void conversation_continue(struct conversation *c); /* with the queue, soon */

/* turn.c */
void turn_begin(struct conversation *c, struct prompt *prompt);
/* Runs `step` as the turn's next. Returns true, so that a step can end with it. */
bool turn_go(struct conversation *c, step_fn *step);
/* For a step that cannot go on yet, and for whatever it waited for. */
bool turn_wait(struct conversation *c);
void turn_wake(struct conversation *c);
/* Stops whatever runs, saves what was said, and answers. Takes a stop reason or an error. Returns true. */
bool turn_end(struct conversation *c, const char *stop_reason, const struct error *err);
/* Says something as the agent that is not part of the history, such as a command's reply. */
void turn_say(struct conversation *c, const char *text);
/* Takes the turn's prompt as an ordinary one, and goes on to the model. */
bool turn_save_prompt(struct conversation *c, struct error *err);
/* Between two requests: takes in steering and news, and goes on to the model. */
bool turn_next_step(struct conversation *c, struct error *err);

/* request.c: one exchange with the model. */
bool request_send(struct conversation *c, struct error *err);
void request_show_written(struct conversation *c);
/* Ends the exchange, if any, and saves its text with this stop reason. */
void request_stop(struct conversation *c, const char *stop_reason);

/* calls.c: the tool calls of one reply. */
void calls_start(struct conversation *c, const json_t *reply);
void calls_show_written(struct conversation *c);
void calls_stop(struct conversation *c);
