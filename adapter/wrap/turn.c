/* A prompt's way through: lock, command, attach, save, forward, save again, answer. One runs at a time in
 * each session, and the others wait. */
#include <string.h>

#include "acp/params.h"
#include "base/digest.h"
#include "message/message.h"
#include "wrap/handover.h"
#include "wrap/link.h"

/* In order. The turn lock is held from STEP_COMMAND on, and the agent has the prompt from STEP_RUN on. */
enum step { STEP_LOCK, STEP_COMMAND, STEP_ATTACH, STEP_FORWARD, STEP_RUN, STEP_SAVE };

enum { NOT_FOUND_CODE = -32002 };

struct prompt {
    struct prompt *next;
    struct link *link;
    json_t *id, *params;
    enum step step;
    struct retry retry;
    struct id message_id;
    bool has_account, owes_account; /* it carries the hand-over, or leaves that to the next prompt */
    json_t *result, *error;         /* the agent's answer */
    bool was_cut_off;               /* by the end of the agent, or of its session */
};

static void advance(void *ctx);

static void advance_soon(struct prompt *prompt)
{
    delay_soon(&prompt->retry.delay, prompt->link->wrap->server->loop, advance, prompt);
}

static void finish(struct prompt *prompt, const json_t *result, const json_t *error)
{
    struct link *link = prompt->link;
    if (prompt->step > STEP_LOCK)
        recording_end(link);
    relay_answer(link->wrap->server->rpc, prompt->id, result, error);
    struct prompt **place = &link->prompts;
    while (*place != prompt)
        place = &(*place)->next;
    *place = prompt->next;
    if (link->prompts && place == &link->prompts)
        advance_soon(link->prompts);
    inner_forget(link->wrap->inner, prompt);
    retry_stop(&prompt->retry);
    json_decref(prompt->id);
    json_decref(prompt->params);
    json_decref(prompt->result);
    json_decref(prompt->error);
    free(prompt);
}

static void finish_with_reason(struct prompt *prompt, const char *stop_reason)
{
    json_auto_t *result = json_pack("{s:s}", "stopReason", stop_reason);
    finish(prompt, result, NULL);
}

static void finish_with_error(struct prompt *prompt, const struct error *err)
{
    json_auto_t *error = rpc_error_from(err);
    finish(prompt, NULL, error);
}

/* Steps. One that is done moves on or finishes the prompt, and one that fails can be run again. */

static bool move_to(struct prompt *prompt, enum step step)
{
    retry_stop(&prompt->retry);
    prompt->step = step;
    advance_soon(prompt);
    return true;
}

static bool lock(struct prompt *prompt, struct error *err)
{
    return recording_save_late(prompt->link, err) && recording_begin(prompt->link, err) &&
           move_to(prompt, STEP_COMMAND);
}

static bool run_command(struct prompt *prompt, struct error *err)
{
    struct link *link = prompt->link;
    struct view *view = link->view;
    CLEANUP(slash_line_free) struct slash_line line = slash_line_parse(json_get(prompt->params, "prompt"));
    const struct command *command = commands_find(link, line.name);
    if (!command)
        return move_to(prompt, STEP_ATTACH);

    int64_t revision = session_info(view->session)->revision,
            count = session_info(view->session)->message_count;
    CLEANUP(command_call_free)
    struct command_call call = {
        .session = view->session, .cwd = json_get_string(link->setup, "cwd"), .argument = line.argument};
    if (!command_run(command, &call, err))
        return false;
    if (session_info(view->session)->message_count < count)
        buf_puts(&call.reply, "\n\nFiles that a wrapped agent changed stay as they are.");
    buf_puts(&call.reply, call.prompt ? "\n\n" : "");
    view_changed_by_editor(view, revision);
    encode_text(&view->live, SPEAKER_AGENT, id_ordered().text,
                (struct span){call.reply.data, call.reply.length});
    if (!call.prompt) {
        finish_with_reason(prompt, "end_turn");
        return true;
    }
    json_put(prompt->params, "prompt", json_ref(call.prompt));
    return move_to(prompt, STEP_ATTACH);
}

static bool attach(struct prompt *prompt, struct error *err)
{
    (void)err;
    struct link *link = prompt->link;
    if (link->attachment == ATTACHED) {
        if (link->seen == SEEN_NOTHING || link->seen == session_info(link->view->session)->revision)
            return move_to(prompt, STEP_FORWARD);
        link->seen = SEEN_UNKNOWN;
        link_detach(link);
    }
    link_attach(link);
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
    struct prompt *prompt = ctx;
    struct link *link = prompt->link;
    bool is_lost =
        json_get_int(error, "code", 0) == NOT_FOUND_CODE && !json_get(json_get(error, "data"), "uri");
    prompt->result = json_ref(result);
    prompt->error = is_lost ? lost_session_error(link, error) : json_ref(error);
    prompt->was_cut_off = is_lost || !link->agents_id;
    link->seems_dead =
        recorder_is_empty(link->recorder) && !json_member_is(result, "stopReason", "cancelled");
    prompt->step = STEP_SAVE;
    advance(prompt); /* at once, so that the answer keeps its place among the agent's lines */
}

/* An agent looks for its own command at the very start, so the account then waits for the next prompt. */
static bool is_agents_command(const struct prompt *prompt)
{
    CLEANUP(slash_line_free) struct slash_line line = slash_line_parse(json_get(prompt->params, "prompt"));
    return line.name && commands_has_agents(prompt->link, line.name);
}

static void hand_over(struct prompt *prompt, json_t *params, const struct buf *account)
{
    struct link *link = prompt->link;
    json_t *content = json_pack("[o]", content_text_block(json_text_of(account)));
    json_array_extend(content, json_get(params, "prompt"));
    json_put(params, "prompt", content);
    prompt->has_account = link->was_handed_over = true;
    AUTO_FREE char *notice = xasprintf(
        "stet has handed this conversation over to a new session of %s, with an account of what came before.",
        inner_name(link->wrap->inner));
    encode_notice(&link->view->live, notice);
}

static json_t *known_blocks(const json_t *content)
{
    json_t *known = json_array();
    json_each(content, i, block)
        if (!content_block_problem(block))
            json_array_append(known, block);
    return known;
}

static bool forward(struct prompt *prompt, struct error *err)
{
    struct link *link = prompt->link;
    if (link->attachment != ATTACHED) /* it ended while the store was busy */
        return move_to(prompt, STEP_ATTACH);
    AUTO_BUF struct buf account = {0};
    if (link->seen == SEEN_NOTHING && !handover_write(&account, link->view->session, err))
        return false;
    prompt->message_id = id_ordered();
    json_auto_t *message = json_pack("{s:s,s:s,s:o}", "id", prompt->message_id.text, "role", "user",
                                     "content", known_blocks(json_get(prompt->params, "prompt")));
    if (!session_add(link->view->session, message, "prompt", err))
        return false;
    view_saved(link->view);

    json_t *params = link_params(link, prompt->params);
    prompt->owes_account = account.length && is_agents_command(prompt);
    if (account.length && !prompt->owes_account)
        hand_over(prompt, params, &account);
    retry_stop(&prompt->retry);
    prompt->step = STEP_RUN;
    link_listen(link);
    inner_send(link->wrap->inner,
               (struct inner_request){"session/prompt", params, prompt->id, on_answer, prompt});
    wrap_check_pressure(link->wrap);
    return true;
}

/* An account that drew no word from the agent may never have reached its model. */
static bool agent_has_seen_all(const struct prompt *prompt)
{
    const struct link *link = prompt->link;
    bool fell_short = prompt->error || json_member_is(prompt->result, "stopReason", "cancelled");
    return !prompt->was_cut_off && !link->failure && !prompt->owes_account &&
           !(prompt->has_account && fell_short && recorder_is_empty(link->recorder));
}

static bool save(struct prompt *prompt, struct error *err)
{
    struct link *link = prompt->link;
    bool was_seen = agent_has_seen_all(prompt);
    const char *stop_reason = prompt->was_cut_off ? "interrupted"
                              : prompt->error || link->failure
                                  ? "error"
                                  : json_get_string(prompt->result, "stopReason");
    json_auto_t *failure = json_ref(link->failure);
    if (!recording_save(link, stop_reason, json_get(prompt->result, "usage"), was_seen, err))
        return false;
    if (!was_seen && (prompt->was_cut_off || !prompt->owes_account))
        link->seen = SEEN_UNKNOWN;
    finish(prompt, prompt->result, failure ? failure : prompt->error);
    return true;
}

static void advance(void *ctx)
{
    static bool (*const steps[])(struct prompt *, struct error *) = {[STEP_LOCK] = lock,
                                                                     [STEP_COMMAND] = run_command,
                                                                     [STEP_ATTACH] = attach,
                                                                     [STEP_FORWARD] = forward,
                                                                     [STEP_SAVE] = save};
    struct prompt *prompt = ctx;
    struct link *link = prompt->link;
    struct error err;
    if (prompt->step < STEP_RUN && view_is_replaying(link->view))
        return;
    if (steps[prompt->step](prompt, &err) ||
        retry_later(&prompt->retry, link->wrap->server->loop, &err, advance, prompt))
        return;
    if (prompt->step == STEP_SAVE)
        recording_abandon(link);
    finish_with_error(prompt, &err);
}

/* From outside */

bool wrap_prompt(const struct call *call, struct error *err)
{
    struct view *view = view_of_call(call, err);
    if (!view || !param_prompt_for_another(call->params, err))
        return false;
    struct link *link = view->worker;
    struct prompt *prompt = xmalloc(sizeof *prompt), **end = &link->prompts;
    *prompt =
        (struct prompt){.link = link, .id = json_ref(call->id), .params = json_shallow_copy(call->params)};
    while (*end)
        end = &(*end)->next;
    *end = prompt;
    /* Without a pause, so that a cancel right behind it finds the prompt saved and with the agent. */
    for (enum step step = STEP_LOCK; step < STEP_RUN && link->prompts == prompt && prompt->step == step;
         step++) {
        delay_stop(&prompt->retry.delay);
        advance(prompt);
    }
    return true;
}

void turn_attached(struct link *link, const json_t *error)
{
    struct prompt *prompt = link->prompts;
    if (!prompt || prompt->step != STEP_ATTACH)
        return;
    if (error)
        finish(prompt, NULL, error);
    else
        advance_soon(prompt);
}

void turn_continue(struct link *link)
{
    struct prompt *prompt = link->prompts;
    if (prompt && prompt->step < STEP_RUN && !delay_is_waiting(&prompt->retry.delay))
        advance_soon(prompt);
}

void turn_cancel_waiting(struct link *link, const json_t *id)
{
    for (struct prompt *prompt = link->prompts, *next; prompt; prompt = next) {
        next = prompt->next;
        if (prompt->step < STEP_RUN && (!id || json_equal(id, prompt->id)))
            finish_with_reason(prompt, "cancelled");
    }
}

void turn_close(struct link *link)
{
    struct error err;
    draft_drain(link->draft);
    turn_cancel_waiting(link, NULL);
    struct prompt *prompt = link->prompts;
    if (!prompt) {
        if (!recording_save_late(link, &err))
            recording_abandon(link);
        return;
    }
    if (prompt->step == STEP_RUN) {
        link_cancel(link);
        prompt->result = json_pack("{s:s}", "stopReason", "cancelled");
    }
    /* The agent has not finished with this turn, so there is no telling what it keeps of it. */
    link->seen = SEEN_UNKNOWN;
    bool is_saved = recording_save(link, json_get_string(prompt->result, "stopReason"), NULL, false, &err);
    if (!is_saved)
        recording_abandon(link);
    if (is_saved || (prompt->step == STEP_RUN && err.kind == ERR_STORE_BUSY)) /* its drafts will do */
        finish(prompt, prompt->result, prompt->error);
    else
        finish_with_error(prompt, &err);
}

const char *turn_prompt_id(const struct link *link)
{
    return link->prompts && link->prompts->step >= STEP_RUN ? link->prompts->message_id.text : NULL;
}

bool turn_has_lock(const struct link *link)
{
    return link->prompts && link->prompts->step > STEP_LOCK;
}
