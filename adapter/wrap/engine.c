#include "wrap/engine.h"

#include "acp/live.h"
#include "base/log.h"
#include "message/message.h"
#include "turn/engine.h"
#include "wrap/commands.h"
#include "wrap/from_agent.h"
#include "wrap/native/binding.h"
#include "wrap/native/handover.h"
#include "wrap/picks.h"
#include "wrap/recording.h"
#include "wrap/relay.h"
#include "wrap/subagents.h"

enum { NOT_FOUND_CODE = -32002 };

/* A hand-over takes about half of what is free of the window, at four bytes a token. Codex refuses a message
 * of more than a million characters. */
enum { HANDOVER_BYTES_PER_TOKEN = 2, SMALLEST_HANDOVER = 8 * 1024, LARGEST_HANDOVER = 768 * 1024 };

/* How long the load of a stored session waits for the agent. */
static const double patience_seconds = 10, replay_check_seconds = 0.005;

struct wrapped_turn {
    int64_t first_revision;
    int64_t shared;         /* the messages that the agent's session held before it */
    bool was_blank;         /* that session */
    json_t *handover;       /* the blocks that go before the prompt */
    struct holding holding; /* as it is stored with the prompt; it borrows its members */
    struct native row;
    uint64_t actions; /* the connection's count when it began */
    bool has_run, is_unsaved;
    bool was_cut_off; /* by the end of the agent, or of its session */
    bool is_lost;     /* the agent no longer knows the session */

    /* These outlast a turn. */
    struct link *link;
    bool seems_dead;
    unsigned
        refused_handovers; /* in a row. Each halves the next, as the window may be smaller than thought */
    struct delay patience;
};

/* A turn */

static bool begin(void *self, struct error *err)
{
    struct link *link = self;
    const bool is_saved = recording_save_late(link->recording, err);
    link->turn->first_revision = session_info(link->view->session)->revision;
    return is_saved;
}

static const struct command *find_command(void *self, const struct slash_line *line)
{
    const struct link *link = self;
    return wrap_commands_find(link->commands, line->name);
}

static size_t handover_bytes(const struct link *link)
{
    const int64_t used = json_get_int(binding_holding(link->binding)->usage, "used", 0);
    const int64_t free_tokens = holding_window(link) - (used > 0 ? used : 0);
    int64_t bytes = free_tokens < LARGEST_HANDOVER / HANDOVER_BYTES_PER_TOKEN
                        ? free_tokens * HANDOVER_BYTES_PER_TOKEN
                        : LARGEST_HANDOVER;
    for (unsigned i = 0; i < link->turn->refused_handovers; i++)
        bytes /= 2;
    return (size_t)(bytes > SMALLEST_HANDOVER ? bytes : SMALLEST_HANDOVER);
}

static json_t *write_handover(const struct link *link, struct error *err)
{
    struct session *session = link->view->session;
    if (link->turn->shared == session_info(session)->message_count)
        return json_array();
    AUTO_FREE char *lookup = xasprintf("To read what is left out, use the tools search_history and "
                                       "read_history of the MCP server stet-history. "
                                       "If you lack them, run `stet sessions show %s`.",
                                       session_id(session));
    const json_t *takes = json_get(inner_capabilities(link->wrap->inner), "promptCapabilities");
    return handover_write(session,
                          &(struct handover_request){.from = link->turn->shared,
                                                     .is_to_new_session = link->turn->was_blank,
                                                     .bytes = handover_bytes(link),
                                                     .takes_images = json_get_bool(takes, "image") &&
                                                                     !link->turn->refused_handovers,
                                                     .lookup = lookup},
                          err);
}

/* The agent's session is stored with the prompt, so that it is taken up again after a crash in mid-turn. */
static bool prepare(void *self, const struct prompt *prompt, struct intake *intake, struct error *err)
{
    struct link *link = self;
    struct wrapped_turn *turn = link->turn;
    /* It may have spoken again while the turn waited. */
    if (!recording_save_late(link->recording, err) || !binding_fit(link->binding, err))
        return false;
    if (binding_state(link->binding) != BOUND)
        return runner_wait(link->view->runner);
    turn->holding = *binding_holding(link->binding);
    turn->shared = turn->holding.length;
    turn->was_blank = binding_is_blank(link->binding);
    json_decref(turn->handover);
    if (!(turn->handover = write_handover(link, err)))
        return false;

    /* An agent looks for its own command at the very start, so the hand-over then waits for the next prompt.
     */
    CLEANUP(slash_line_free) struct slash_line line = prompt_slash_line(prompt);
    if (json_array_size(turn->handover) && wrap_commands_is_agents(link->commands, line.name))
        json_array_clear(turn->handover);
    else
        turn->holding.length = HOLDING_ALL;
    turn->holding.awaits_reply = json_array_size(turn->handover) > 0;
    turn->holding.was_handed_over |= turn->holding.awaits_reply;
    holding_row_free(&turn->row);
    turn->row = holding_row(link, &turn->holding);
    intake->native = &turn->row;
    return true;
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
    link->turn->is_lost = is_lost;
    link->turn->was_cut_off = is_lost || !binding_id(link->binding);
    link->turn->seems_dead = recorder_is_empty(recording_recorder(link->recording)) &&
                             !json_member_is(result, "stopReason", "cancelled");
    /* At once, so that it keeps its place among the agent's lines. */
    runner_answer(link->view->runner, result, shown);
    link_check_pressure(link->wrap);
}

static void hand_over(struct link *link, json_t *params)
{
    json_t *content = json_shallow_copy(link->turn->handover);
    json_array_extend(content, json_get(params, "prompt"));
    json_put(params, "prompt", content);
    const char *agent = inner_name(link->wrap->inner);
    if (link->turn->was_blank)
        runner_notify(link->view->runner,
                      "stet has handed this conversation over to a new session of %s, as text.", agent);
    else
        runner_notify(link->view->runner,
                      "stet has handed this conversation over to %s: only the turns that it had missed.",
                      agent);
}

/* The hidden messages that the runner saved before the prompt. An agent's own command must come first. */
static json_t *with_news(const struct link *link, const struct prompt *prompt, const json_t *stored)
{
    CLEANUP(slash_line_free) struct slash_line line = prompt_slash_line(prompt);
    const bool is_command = wrap_commands_is_agents(link->commands, line.name);
    json_t *content = json_array();
    json_each(stored, i, message)
        if (!is_command && !message_is_prompt(message))
            json_array_extend(content, json_get(message, "content"));
    json_array_extend(content, prompt->content);
    return content;
}

static void run(void *self, const struct prompt *prompt, const json_t *stored)
{
    struct link *link = self;
    struct wrapped_turn *turn = link->turn;
    struct recorder *recorder = recording_recorder(link->recording);
    const bool is_told_all = turn->holding.length == HOLDING_ALL;
    binding_note_stored(link->binding, &turn->holding);
    binding_note_prompt(link->binding, is_told_all);
    binding_listen(link->binding);
    /* A session that still waits for its hand-over is no place to fork at. */
    recorder_set_session(recorder, is_told_all ? binding_id(link->binding) : NULL);
    recorder_set_prompt(recorder, prompt->id.text);
    turn->has_run = turn->is_unsaved = true;
    turn->actions = link->wrap->actions;

    json_t *params = binding_params(link->binding, prompt->rpc_params);
    json_put(params, "prompt", with_news(link, prompt, stored));
    if (json_array_size(turn->handover))
        hand_over(link, params);
    inner_send(link->wrap->inner,
               (struct inner_request){"session/prompt", params, prompt->rpc_id, on_answer, turn});
    link_check_pressure(link->wrap);
}

/* Otherwise what changed meanwhile is the user's work. A subagent's calls come under another session. */
static bool may_have_changed_files(void *self)
{
    const struct link *link = self;
    return link->wrap->actions != link->turn->actions;
}

/* A hand-over that drew no word from the agent may never have reached its model. */
static bool is_handover_in_doubt(const struct link *link, const struct outcome *outcome)
{
    return json_array_size(link->turn->handover) && recorder_is_empty(recording_recorder(link->recording)) &&
           (!outcome->rpc_result || json_member_is(outcome->rpc_result, "stopReason", "cancelled"));
}

static struct holding holding_after(const struct link *link, bool is_in_doubt)
{
    const struct wrapped_turn *turn = link->turn;
    struct holding holding = *binding_holding(link->binding);
    holding.awaits_reply = false;
    if (is_in_doubt)
        holding.length = turn->shared;
    /* What could not be written was not shown either, so the agent knows more than the user does. */
    if (turn->is_lost || recording_failure(link->recording) || (is_in_doubt && turn->was_blank))
        holding.revision = HOLDING_UNKNOWN;
    return holding;
}

static bool save(void *self, struct outcome *outcome, struct error *err)
{
    struct link *link = self;
    json_auto_t *failure = json_ref(recording_failure(link->recording));
    const bool is_in_doubt = is_handover_in_doubt(link, outcome);
    const char *stop_reason = link->turn->was_cut_off         ? "interrupted"
                              : outcome->rpc_error || failure ? "error"
                              : outcome->rpc_result ? json_get_string(outcome->rpc_result, "stopReason")
                                                    : outcome->stop_reason;
    if (!recording_save(link->recording, stop_reason, json_get(outcome->rpc_result, "usage"),
                        holding_after(link, is_in_doubt), err))
        return false;
    link->turn->refused_handovers =
        is_in_doubt ? link->turn->refused_handovers + (outcome->rpc_error != NULL) : 0;
    link->turn->is_unsaved = false;
    subagents_save(link);
    if (failure) {
        json_decref(outcome->rpc_error);
        outcome->rpc_error = json_incref(failure);
    }
    return true;
}

static void warn_of_handover(struct link *link, const char *why)
{
    AUTO_FREE char *warning =
        xasprintf("%s %s, so your next prompt hands the conversation over as text, which costs context.",
                  inner_name(link->wrap->inner), why);
    encoder_send_notice(&link->view->encoder, warning);
}

static void end(void *self)
{
    struct link *link = self;
    struct wrapped_turn *turn = link->turn;
    inner_forget(link->wrap->inner, turn);
    if (turn->is_unsaved)
        recording_abandon(link->recording);

    /* Until the next prompt the command can be reversed, and then nothing is lost. */
    if (!turn->has_run && session_is_locked(link->view->session) &&
        session_info(link->view->session)->revision != turn->first_revision &&
        binding_needs_handover(link->binding))
        warn_of_handover(link, "cannot take its own session to this point");
    json_decref(turn->handover);
    turn->handover = NULL;
    holding_row_free(&turn->row);
    turn->has_run = turn->is_unsaved = turn->was_cut_off = turn->is_lost = false;
    link_check_pressure(link->wrap);
}

static void cancel(void *self, const json_t *rpc_params)
{
    const struct link *link = self;
    if (!json_get(rpc_params, "requestId")) /* wrap.c passes each $/cancel_request on */
        binding_cancel(link->binding, rpc_params);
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
    if (view_is_replaying(link->view)) { /* the turns that were caught up belong before the answer */
        delay_start(&link->turn->patience, link->wrap->server->loop, replay_check_seconds, answer_opening,
                    link);
        return;
    }
    delay_stop(&link->turn->patience);
    opening_answer(link->view, picks_describe(link->picks));
    if (binding_state(link->binding) == BOUND && !runner_is_working(link->view->runner) &&
        binding_needs_handover(link->binding))
        warn_of_handover(link, "has no session of its own for this");
}

void wrap_engine_describe(struct view *view)
{
    struct link *link = view->engine;
    if (binding_state(link->binding) == BOUND) {
        answer_opening(link);
        return;
    }
    if (view->opening.kind != OPENING_NEW && !link_is_adopting(link))
        delay_start(&link->turn->patience, view->server->loop, patience_seconds, answer_opening, link);
    binding_open(link->binding);
}

static void on_bound(struct link *link, const json_t *error)
{
    struct wrap *wrap = link->wrap;
    struct view *view = link->view;
    struct error ignored; /* a session that never held a message is not listed anyway */
    const bool is_empty =
        error && opening_request(view) && session_refresh(view->session, &ignored) && link_is_adopting(link);
    if (is_empty || (error && opening_request(view) && view->opening.kind == OPENING_NEW)) {
        opening_refuse(view, error);
        session_delete(view->session, &ignored);
        view_close(view);
        from_agent_release_early(wrap);
        return;
    }
    link->turn->seems_dead = false;
    recording_restart(link->recording, binding_holding(link->binding)->usage);
    /* Editors start a new session when a load fails. The next prompt tries again, and gets the error. */
    if (json_get_string(error, "message") && opening_request(view))
        log_warn("The session is open without its agent. %s", json_get_string(error, "message"));
    if (opening_request(view))
        answer_opening(link);
    else if (!error)
        picks_show(link->picks);
    from_agent_release_early(wrap);
    relay_bound(link, error);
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
    relay_bound(link, closed);
    relay_let_go(link->wrap, link->view->id);
    subagents_end(link);
    binding_free(link->binding);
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
                                         .may_have_changed_files = may_have_changed_files,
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
                          .binding = binding_new(link, on_bound),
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
                                                       .self = link,
                                                       .takes_snapshots = view->server->config->snapshots});
}

bool wrap_engine_seems_dead(const struct link *link)
{
    return link->turn->seems_dead;
}
