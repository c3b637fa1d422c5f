/* What the runner asks of an engine, and what it offers one. stet's own agent (agent/loop.c) and a wrapped
 * agent (wrap/engine.c) are the two. */
#pragma once
#include "session/draft.h"
#include "turn/command.h"
#include "turn/files/watch.h"
#include "turn/prompt.h"
#include "turn/runner.h"

enum turn_state {
    TURN_QUEUED, /* no turn has begun */
    TURN_LOCKING,
    TURN_COMMAND,
    TURN_RESTORING,
    TURN_SAVING_PROMPT,
    TURN_SCANNING,
    TURN_RUNNING,
    TURN_RECORDING,
    TURN_SAVING,
    TURN_DONE,
};

/* What an engine has committed together with a prompt. The runner owns the members. */
struct intake {
    json_t *before, *after;      /* arrays of hidden messages */
    json_t *settings;            /* changes to the session's */
    const struct native *native; /* the engine's own */
};

/* In the order of a turn. A function that fails with ERR_STORE_BUSY is called again from a timer, so it does
 * nothing before its save that it cannot do twice. Any other failure ends the turn. */
struct engine {
    /* The turn has the lock. */
    bool (*begin)(void *self, struct error *err);
    /* The command of stet's that a line means, or NULL for a prompt. */
    const struct command *(*find_command)(void *self, const struct slash_line *line);
    /* Optional: that command has moved the transcript, and the files are about to follow. */
    void (*rewound)(void *self);
    /* Gets ready for a prompt, which is saved if this succeeds without a call of runner_wait. */
    bool (*prepare)(void *self, const struct prompt *prompt, struct intake *intake, struct error *err);
    /* Works until it calls runner_end. `stored` is what the prompt's commit added; NULL for a compaction. */
    void (*run)(void *self, const struct prompt *prompt, const json_t *stored);
    /* For an engine whose tools stet does not run. The workspace is then scanned before each turn, and again
     * after it if this is true. Any other engine uses runner_watch around its commands. */
    bool (*may_have_changed_files)(void *self);
    /* Stops what still runs, and saves what was said. It may add to `outcome`, or fill its answer. */
    bool (*save)(void *self, struct outcome *outcome, struct error *err);
    /* The turn is over, saved or not. Follows each `begin`, and each command that ran without the lock. */
    void (*end)(void *self);

    /* Stops its work, in a turn or not. A running turn ends by runner_end, now or later. */
    void (*cancel)(void *self, const json_t *rpc_params);
    void (*pause)(void *self, bool paused);
    draft_release_fn *show;    /* what it has added to the draft */
    void (*close)(void *self); /* frees it, with no turn running */
};

struct runner_options {
    struct ev_loop *loop;
    struct session *session; /* outlives the runner */
    const char *cwd;
    const struct observer *observer;
    void *ctx;
    const struct engine *engine;
    void *self;
    bool takes_snapshots;
    bool is_unseen; /* nobody reads its text, so closing never waits for a busy store */
};

/* Writes nothing. The runner owns the engine from here on. */
struct runner *runner_new(const struct runner_options *options);
void runner_set_cwd(struct runner *runner, const char *cwd);
enum turn_state runner_state(const struct runner *runner);
/* The id of the message of the prompt that the engine is working on, or NULL. */
const char *runner_prompt_id(const struct runner *runner);
bool runner_is_paused(const struct runner *runner);
struct draft *runner_draft(const struct runner *runner);
struct watch *runner_watch(const struct runner *runner);

/* Steps. Each of these is true, so that a step can end with it. */

/* Is true once it has begun what comes next. A failure is handled as in struct engine. */
typedef bool turn_step_fn(void *ctx, struct error *err);
/* Runs `step` now, as the turn's next. */
bool runner_step(struct runner *runner, turn_step_fn *step, void *ctx);
/* The step cannot go on yet. It runs again after runner_wake, or when a pause ends. */
bool runner_wait(struct runner *runner);
void runner_wake(struct runner *runner);
/* Ends the turn with a stop reason, which must be a constant, or with an error. */
bool runner_end(struct runner *runner, const char *stop_reason, const struct error *err);
/* The same with a JSON-RPC result or error, which it borrows. */
bool runner_answer(struct runner *runner, const json_t *rpc_result, const json_t *rpc_error);

/* Saving */

/* session_lock, for an engine that records between turns: the editor is shown what others have added. */
bool runner_lock(struct runner *runner, struct error *err);
/* session_commit, after which the drafts of its messages are dropped and the observer is told. */
json_t *runner_commit(struct runner *runner, const struct session_change *change, struct error *err);
/* The same, to append one message. Returns it as stored. */
json_t *runner_append(struct runner *runner, const json_t *message, const char *cause, struct error *err);
bool runner_has_steering(const struct runner *runner);
/* Saves the first prompt that steers as a part of the running turn. Returns what the commit added. */
json_t *runner_take_steering(struct runner *runner, struct error *err);

/* The observer */

void runner_emit(struct runner *runner, struct event event);
/* Says something as the agent that is not part of the history, such as a command's reply. */
void runner_say(struct runner *runner, const char *text);
/* A notice. Between turns it waits for the next one, since Neovim's CodeCompanion drops what comes then. */
void runner_notify(struct runner *runner, const char *format, ...) PRINTF_LIKE(2, 3);
void runner_ask(struct runner *runner, struct question *question);
void runner_withdraw(struct runner *runner, struct question *question);
