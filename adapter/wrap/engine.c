#include "wrap/engine.h"

#include "acp/live.h"
#include "base/log.h"
#include "message/message.h"
#include "turn/engine.h"
#include "wrap/attachment.h"
#include "wrap/commands.h"
#include "wrap/from_agent.h"
#include "wrap/handover.h"
#include "wrap/picks.h"
#include "wrap/recording.h"
#include "wrap/relay.h"
#include "wrap/subagents.h"

enum { NOT_FOUND_CODE = -32002 };

/* How long the load of a stored session waits for the agent. */
static const double patience_seconds = 10;

struct wrapped_turn {
    json_t *handover;  /* the blocks that must go before the prompt, if any */
    bool has_handover; /* the prompt carried it */
    bool is_unsaved;   /* the agent has had the prompt */
    bool was_cut_off;  /* by the end of the agent, or of its session */

    /* These outlast a turn. */
    struct link *link;
    bool seems_dead;
    struct delay patience;
};

/* A turn */

static bool begin(void *self, struct error *err)
{
    struct link *link = self;
    return recording_save_late(link->recording, err);
}

static const struct command *find_command(void *self, const struct slash_line *line)
{
    const struct link *link = self;
    return wrap_commands_find(link->commands, line->name);
}

static bool prepare(void *self, const struct prompt *prompt, struct intake *intake, struct error *err)
{
    (void)prompt, (void)intake;
    struct link *link = self;
    struct attachment *attachment = link->attachment;
    if (!recording_save_late(link->recording, err)) /* it may have spoken again while the turn waited */
        return false;
    if (attachment_state(attachment) == ATTACHED && attachment_seen(attachment) == SEEN_OTHER) {
        attachment_note_seen(attachment, SEEN_OTHER);
        relay_let_go(link->wrap, session_id(link->view->session));
        attachment_close(attachment);
    }
    if (attachment_state(attachment) != ATTACHED) {
        attachment_open(attachment);
        return runner_wait(link->view->runner);
    }
    json_decref(link->turn->handover);
    link->turn->handover =
        attachment_seen(attachment) != SEEN_NOTHING
            ? json_array()
            : handover_write(link->view->session, &(struct handover_request){.bytes = 65536, .lookup = ""},
                             err);
    return link->turn->handover != NULL;
}

/* The agent's own error would tell the editor that stet's session is gone. */
static json_t *lost_session_error(const struct link *link, const json_t *error)
{
    const char *reason = json_get_string(error, "message");
    struct error err;
    error_set(&err, ERR_AGENT,
              "The agent %.300s has lost this session (%.200s). The next prompt hands the conversation over "
              "to a new one.",
              inner_name(link->wrap->inner), reason ? reason : "not found");
    return rpc_error_from(&err);
}

static void on_answer(void *ctx, const json_t *result, const json_t *error)
{
    const struct wrapped_turn *turn = ctx;
    struct link *link = turn->link;
    bool is_lost =
        json_get_int(error, "code", 0) == NOT_FOUND_CODE && !json_get(json_get(error, "data"), "uri");
    json_auto_t *shown = is_lost ? lost_session_error(link, error) : json_ref(error);
    link->turn->was_cut_off = is_lost || !attachment_id(link->attachment);
    link->turn->seems_dead = recorder_is_empty(recording_recorder(link->recording)) &&
                             !json_member_is(result, "stopReason", "cancelled");
    runner_answer(link->view->runner, result,
                  shown); /* at once, so that it keeps its place among the agent's lines */
}

static void hand_over(struct link *link, json_t *params)
{
    json_t *content = json_shallow_copy(link->turn->handover);
    json_array_extend(content, json_get(params, "prompt"));
    json_put(params, "prompt", content);
    link->turn->has_handover = true;
    attachment_note_handover(link->attachment);
    runner_notify(
        link->view->runner,
        "stet has handed this conversation over to a new session of %s, with an account of what came before.",
        inner_name(link->wrap->inner));
}

static void run(void *self, const struct prompt *prompt, const json_t *stored)
{
    (void)stored;
    struct link *link = self;
    json_t *params = attachment_params(link->attachment, prompt->rpc_params);
    json_put(params, "prompt", json_ref(prompt->content));
    /* An agent looks for its own command at the very start, so the hand-over then waits for the next prompt.
     */
    CLEANUP(slash_line_free) struct slash_line line = prompt_slash_line(prompt);
    if (json_array_size(link->turn->handover) && !wrap_commands_is_agents(link->commands, line.name))
        hand_over(link, params);
    link->turn->is_unsaved = true;
    recorder_set_prompt(recording_recorder(link->recording), prompt->id.text);
    attachment_listen(link->attachment);
    inner_send(link->wrap->inner,
               (struct inner_request){"session/prompt", params, prompt->rpc_id, on_answer, link->turn});
    link_check_pressure(link->wrap);
}

static enum attachment_seen seen_after(const struct link *link, const struct outcome *outcome)
{
    const struct wrapped_turn *turn = link->turn;
    /* Without an answer the agent has not finished, and there is no telling what it keeps of the turn. */
    if (turn->was_cut_off || !(outcome->rpc_result || outcome->rpc_error))
        return SEEN_OTHER;
    if (json_array_size(turn->handover) && !turn->has_handover)
        return SEEN_NOTHING;
    /* A hand-over that drew no word from the agent may never have reached its model. */
    bool fell_short = outcome->rpc_error || json_member_is(outcome->rpc_result, "stopReason", "cancelled");
    bool is_in_doubt =
        turn->has_handover && fell_short && recorder_is_empty(recording_recorder(link->recording));
    return is_in_doubt || recording_failure(link->recording) ? SEEN_OTHER : SEEN_ALL;
}

static bool save(void *self, struct outcome *outcome, struct error *err)
{
    struct link *link = self;
    json_auto_t *failure = json_ref(recording_failure(link->recording));
    enum attachment_seen seen = seen_after(link, outcome);
    const char *stop_reason = link->turn->was_cut_off         ? "interrupted"
                              : outcome->rpc_error || failure ? "error"
                              : outcome->rpc_result ? json_get_string(outcome->rpc_result, "stopReason")
                                                    : outcome->stop_reason;
    if (!recording_save(link->recording, stop_reason, json_get(outcome->rpc_result, "usage"),
                        seen == SEEN_ALL, err))
        return false;
    attachment_note_seen(link->attachment, seen);
    link->turn->is_unsaved = false;
    subagents_save(link);
    if (failure) {
        json_decref(outcome->rpc_error);
        outcome->rpc_error = json_incref(failure);
    }
    return true;
}

static void end(void *self)
{
    struct link *link = self;
    struct wrapped_turn *turn = link->turn;
    inner_forget(link->wrap->inner, turn);
    if (turn->is_unsaved)
        recording_abandon(link->recording);

    json_decref(turn->handover);
    turn->handover = NULL;
    turn->has_handover = turn->is_unsaved = turn->was_cut_off = false;
}

static void cancel(void *self, const json_t *rpc_params)
{
    const struct link *link = self;
    if (!json_get(rpc_params, "requestId")) /* wrap.c passes each $/cancel_request on */
        attachment_cancel(link->attachment, rpc_params);
}

static void pause_agent(void *self, bool paused)
{
    (void)paused;
    const struct link *link = self;
    link_check_pressure(link->wrap);
}

static void show(void *self, const struct error *err)
{
    const struct link *link = self;
    recording_show(link->recording, err);
}

/* Opening and closing */

static void answer_opening(void *ctx)
{
    struct link *link = ctx;
    delay_stop(&link->turn->patience);
    opening_answer(link->view, picks_describe(link->picks));
}

void wrap_engine_describe(struct view *view)
{
    struct link *link = view->engine;
    if (attachment_state(link->attachment) == ATTACHED) {
        answer_opening(link);
        return;
    }
    if (view->opening.kind != OPENING_NEW)
        delay_start(&link->turn->patience, view->server->loop, patience_seconds, answer_opening, link);
    attachment_open(link->attachment);
}

static void on_attached(struct link *link, const json_t *error)
{
    struct wrap *wrap = link->wrap;
    struct view *view = link->view;
    if (error && opening_request(view) && view->opening.kind == OPENING_NEW) {
        struct error ignored; /* a session that never held a message is not listed anyway */
        opening_refuse(view, error);
        session_delete(view->session, &ignored);
        view_close(view);
        from_agent_release_early(wrap);
        return;
    }
    link->turn->seems_dead = false;
    recording_restart(link->recording, attachment_seen(link->attachment) == SEEN_ALL
                                           ? json_get(link_memory(link), "usage")
                                           : NULL);
    /* Editors start a new session when a load fails. The next prompt tries again, and gets the error. */
    if (json_get_string(error, "message") && opening_request(view))
        log_warn("The session is open without its agent. %s", json_get_string(error, "message"));
    if (opening_request(view))
        answer_opening(link);
    else if (!error)
        picks_show(link->picks);
    from_agent_release_early(wrap);
    relay_attached(link, error);
    if (runner_state(view->runner) != TURN_SAVING_PROMPT)
        return;
    if (error)
        runner_answer(view->runner, NULL, error);
    else
        runner_wake(view->runner);
}

static void close_link(void *self)
{
    struct link *link = self;
    struct error err;
    if (!recording_save_late(link->recording, &err))
        recording_abandon(link->recording);
    error_set(&err, ERR_CANCELLED, "The session was closed.");
    json_auto_t *closed = rpc_error_from(&err);
    opening_refuse(link->view, closed);
    relay_attached(link, closed);
    relay_let_go(link->wrap, session_id(link->view->session));
    subagents_end(link);
    attachment_free(link->attachment);
    recording_free(link->recording);
    picks_free(link->picks);
    wrap_commands_free(link->commands);
    delay_stop(&link->turn->patience);
    json_decref(link->setup);
    link->view->engine = NULL;
    free(link->turn);
    free(link);
}

void wrap_engine_open(struct view *view, const char *cwd, json_t *setup, const struct link *source)
{
    static const struct engine engine = {.begin = begin,
                                         .find_command = find_command,
                                         .prepare = prepare,
                                         .run = run,
                                         .save = save,
                                         .end = end,
                                         .cancel = cancel,
                                         .pause = pause_agent,
                                         .show = show,
                                         .close = close_link};
    struct link *link = xmalloc(sizeof *link);
    *link = (struct link){.wrap = view->server->backend_state,
                          .view = view,
                          .setup = setup,
                          .attachment = attachment_new(link, on_attached),
                          .picks = picks_new(link, source ? source->picks : NULL),
                          .commands = wrap_commands_new(),
                          .recording = recording_new(link),
                          .turn = xzalloc(sizeof *link->turn)};
    link->turn->link = link;
    view->engine = link;
    view->runner = runner_new(&(struct runner_options){.loop = view->server->loop,
                                                       .session = view->session,
                                                       .cwd = cwd,
                                                       .observer = &live_observer,
                                                       .ctx = view,
                                                       .engine = &engine,
                                                       .self = link});
}

bool wrap_engine_seems_dead(const struct link *link)
{
    return link->turn->seems_dead;
}
