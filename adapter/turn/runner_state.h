/* Inside the runner: its state, as its three files share it. runner.c moves the turn, intake.c takes prompts
 * in and lets them go, and engine.c has the plain services that an engine calls. */
#pragma once
#include "store/retry.h"
#include "turn/engine.h"
#include "turn/files/restore.h"
#include "turn/unsent.h"

/* Only runner.c changes it. */
struct turn {
    enum turn_state state;
    turn_step_fn *step;
    void *step_ctx;
    struct retry retry;
    bool is_waiting, holds_lock, has_begun;
    bool is_cancelled; /* in a state that must run to its end first */

    struct command_args command; /* that has run */
    struct restore *restore;
    bool has_resumed_restore;
    json_t *stored; /* by the prompt's commit */

    struct outcome outcome;
    struct error error; /* what `outcome.error` points to */
};

struct runner {
    struct runner_options options;
    char *cwd;
    struct draft *draft;
    struct unsent *unsent;
    struct watch *watch; /* NULL with snapshots off */
    struct prompt_list queue;
    struct prompt_list taken; /* the turn's own prompt, then those that steered it */
    struct turn turn;
    struct delay next_turn;
    bool is_paused, is_closing;
    json_t *held_notices;
    json_t *command_ids; /* external id -> message id, for commands, which are not stored */
};

/* intake.c */

/* The id of the message that this prompt's key was used for before, or JSON null. */
json_t *intake_find_duplicate(const struct runner *runner, const struct prompt *prompt, struct error *err);
/* Saves a prompt. Returns what the commit added, or JSON null if the engine is not ready. */
json_t *intake_commit(struct runner *runner, const struct prompt *prompt, struct error *err);
/* A command is not stored, but it is a message that the user sent, and gets an id like any other. */
void intake_acknowledge_command(struct runner *runner, const struct prompt *prompt);
/* Gives a prompt that is in no list its last event, and frees it. */
void intake_release(struct runner *runner, struct prompt *prompt, struct event last);
struct event intake_repeat_of(const json_t *duplicate);
/* Cancels the queued prompt with this tag, or for NULL all of them. */
void intake_drop(struct runner *runner, const void *tag);
/* Cancels those that were meant only for the turn that has ended. */
void intake_drop_late_steering(struct runner *runner);
