/* The turn loop: lock, take the prompt, then requests and tool calls until the model is done. */
#include <string.h>

#include "agent/commands.h"
#include "agent/compaction.h"
#include "agent/news.h"
#include "agent/settings.h"
#include "agent/state.h"
#include "base/secret.h"
#include "message/message.h"

static void run_step(void *ctx)
{
    struct conversation *c = ctx;
    struct error err;
    if (!c->turn.step(c, &err) && !retry_later(&c->turn.retry, c->agent->loop, &err, run_step, c))
        turn_end(c, NULL, &err);
}

bool turn_go(struct conversation *c, step_fn *step)
{
    retry_stop(&c->turn.retry);
    c->turn.step = step;
    run_step(c);
    return true;
}

bool turn_wait(struct conversation *c)
{
    c->turn.is_waiting = true;
    return true;
}

void turn_wake(struct conversation *c)
{
    if (!c->turn.is_waiting)
        return;
    c->turn.is_waiting = false;
    delay_soon(&c->turn.retry.delay, c->agent->loop, run_step, c);
}

void turn_say(struct conversation *c, const char *text)
{
    emit(c, (struct event){EVENT_TEXT, .message_id = id_ordered().text, .text = {text, strlen(text)}});
}

/* Prompts */

/* A key that was pasted or attached must reach neither the store nor the model. */
static json_t *without_keys(const json_t *content)
{
    json_t *blocks = json_shallow_copy(content);
    json_each(content, i, block) {
        const json_t *text =
            json_get(json_get(block, "resource") ? json_get(block, "resource") : block, "text");
        if (!secret_is_among(json_string_value(text), json_string_length(text)))
            continue;
        AUTO_BUF struct buf clean = {0};
        buf_add_json_text(&clean, text);
        secret_redact(&clean);
        json_t *copy = json_deep_copy(block), *resource = json_get(copy, "resource");
        json_put(resource ? resource : copy, "text", json_text_of(&clean));
        json_array_set_new(blocks, i, copy);
    }
    return blocks;
}

static json_t *prompt_message(const struct prompt *prompt)
{
    return json_pack("{s:s,s:o,s:s*}", "role", "user", "content", without_keys(prompt->content), "externalId",
                     prompt->external_id);
}

/* News goes first, so that the last word that the model reads is the user's. */
static bool save_with_news(struct conversation *c, const struct prompt *prompt, const json_t *expansion,
                           struct error *err)
{
    json_auto_t *tail = news_gather(c, prompt != NULL, err);
    if (!tail)
        return false;
    size_t prompt_at = json_array_size(tail);
    if (prompt)
        json_array_append_new(tail, prompt_message(prompt));
    if (expansion)
        json_array_append(tail, (json_t *)expansion);
    if (!json_array_size(tail))
        return true;
    json_auto_t *stored = conversation_save(c, tail, prompt ? "prompt" : "news", err);
    if (!stored)
        return false;
    const json_t *message = json_array_get(stored, prompt_at);
    if (prompt)
        emit(c, (struct event){EVENT_PROMPT, .ticket = prompt->ticket, .message_id = message_id(message),
                               .value = message});
    news_delivered(c, stored);
    return true;
}

static void show_held_notices(struct conversation *c)
{
    json_each(c->held_notices, i, notice)
        notify_user(c, "%s", json_string_value(notice));
    json_array_clear(c->held_notices);
}

bool turn_save_prompt(struct conversation *c, struct error *err)
{
    /* With no model the prompt is refused, not stored: the user will send it again. */
    AUTO_FREE char *model = settings_model(c->agent, c->session, err);
    if (!model && !agent_check_model(c->agent, err))
        return false;
    if (!str_equal(c->cwd, session_info(c->session)->cwd) &&
        !store_set_cwd(session_store(c->session), session_id(c->session), c->cwd, err))
        return false;
    if (!save_with_news(c, c->turn.prompts, c->turn.expansion, err))
        return false;
    show_held_notices(c);
    return turn_go(c, request_send);
}

static bool take_steering(struct conversation *c, struct prompt **link, struct error *err)
{
    struct prompt *prompt = *link;
    json_auto_t *twin = prompt_find_twin(c, prompt, err);
    if (!twin || (json_is_null(twin) && !save_with_news(c, prompt, NULL, err)))
        return false;
    *link = prompt->next;
    if (json_is_string(twin)) {
        prompt_finish(c, prompt, (struct event){EVENT_REPEAT, .message_id = json_string_value(twin)});
    } else {
        prompt->next = c->turn.prompts->next;
        c->turn.prompts->next = prompt;
    }
    return true;
}

bool turn_next_step(struct conversation *c, struct error *err)
{
    if (c->turn.requests >= c->agent->config->max_turn_requests)
        return turn_end(c, "max_turn_requests", NULL);
    for (struct prompt **link = &c->queue; *link;) {
        if (!(*link)->steers)
            link = &(*link)->next;
        else if (!take_steering(c, link, err))
            return false;
    }
    return save_with_news(c, NULL, NULL, err) && turn_go(c, request_send);
}

/* Beginning and end */

static void clear_turn(struct conversation *c)
{
    struct turn *turn = &c->turn;
    retry_stop(&turn->retry);
    if (turn->holds_lock) {
        c->pin_revision = session_info(c->session)->revision;
        session_unlock(c->session);
    }
    free(turn->model);
    json_decref(turn->expansion);
    json_decref(turn->outcome);
    json_decref(turn->suspects);
    *turn = (struct turn){0};
    conversation_continue(c);
}

static bool take_prompt(struct conversation *c, struct error *err)
{
    if (c->paused)
        return turn_wait(c);
    struct prompt *prompt = c->turn.prompts;
    if (!prompt->content)
        return turn_go(c, compaction_by_request);

    json_auto_t *twin = prompt_find_twin(c, prompt, err);
    if (json_is_string(twin)) {
        clear_turn(c);
        prompt_finish(c, prompt, (struct event){EVENT_REPEAT, .message_id = json_string_value(twin)});
        return true;
    }
    return twin && turn_go(c, c->parent || prompt->steers ? turn_save_prompt : command_or_prompt);
}

static bool take_lock(struct conversation *c, struct error *err)
{
    if (!draft_flush(c->draft, err) || !session_lock(c->session, err))
        return false;
    c->turn.holds_lock = true;
    /* Another process may have pinned anew, but only after saving a prompt. */
    if (session_info(c->session)->revision != c->pin_revision) {
        json_decref(c->pin);
        c->pin = NULL;
    }
    emit(c, (struct event){.kind = EVENT_LOCKED});
    return turn_go(c, take_prompt);
}

void turn_begin(struct conversation *c, struct prompt *prompt)
{
    c->turn = (struct turn){.prompts = prompt};
    turn_go(c, take_lock);
}

bool turn_end(struct conversation *c, const char *stop_reason, const struct error *err)
{
    compaction_stop(c);
    request_stop(c, err ? "error" : "cancelled");
    calls_stop(c);

    struct prompt *prompts = c->turn.prompts;
    json_auto_t *outcome = json_ref(c->turn.outcome);
    clear_turn(c);
    for (struct prompt *prompt = prompts, *next; prompt; prompt = next) {
        next = prompt->next;
        prompt_finish(c, prompt,
                      (struct event){EVENT_STOP, .status = stop_reason, .error = err,
                                     .value = prompt == prompts ? outcome : NULL});
    }
    return true;
}
