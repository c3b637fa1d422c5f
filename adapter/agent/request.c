/* One exchange with the model: building the request, streaming the reply, and getting past a refusal. */
#include "agent/compaction.h"
#include "agent/context.h"
#include "agent/pin.h"
#include "agent/settings.h"
#include "agent/state.h"
#include "base/log.h"
#include "message/message.h"
#include "message/repair.h"

enum { MOST_OVERFLOW_ATTEMPTS = 3 };

/* Streaming */

static void stream(struct conversation *c, struct streamed *into, enum draft_part part, const char *text,
                   size_t length)
{
    buf_add(&into->text, text, length);
    draft_add(c->draft, c->turn.reply_id.text, part, text, length);
}

static void on_text(void *ctx, const char *text, size_t length)
{
    struct conversation *c = ctx;
    stream(c, &c->turn.text, DRAFT_TEXT, text, length);
}

static void on_thought(void *ctx, const char *text, size_t length)
{
    struct conversation *c = ctx;
    stream(c, &c->turn.reasoning, DRAFT_REASONING, text, length);
}

static void show(struct conversation *c, struct streamed *streamed, enum event_kind kind)
{
    struct span unshown = {buf_text(&streamed->text) + streamed->shown,
                           streamed->text.length - streamed->shown};
    streamed->shown = streamed->text.length;
    if (unshown.length)
        emit(c, (struct event){kind, .message_id = c->turn.reply_id.text, .text = unshown});
}

void request_show_written(struct conversation *c)
{
    show(c, &c->turn.reasoning, EVENT_THOUGHT);
    show(c, &c->turn.text, EVENT_TEXT);
}

json_t *conversation_unsaved_reply(const struct conversation *c)
{
    const struct streamed *text = &c->turn.text, *reasoning = &c->turn.reasoning;
    if (!text->shown && !reasoning->shown)
        return NULL;
    return json_pack("{s:s,s:s,s:[o*],s:o}", "id", c->turn.reply_id.text, "role", "assistant", "content",
                     text->shown ? content_text_block(json_textn(text->text.data, text->shown)) : NULL,
                     "reasoning", json_textn(buf_text(&reasoning->text), reasoning->shown));
}

static void close_reply(struct turn *turn)
{
    buf_free(&turn->text.text);
    buf_free(&turn->reasoning.text);
    turn->text.shown = turn->reasoning.shown = 0;
    json_decref(turn->reply);
    turn->reply = NULL;
    turn->reply_id = (struct id){0};
}

static bool has_streamed(const struct turn *turn)
{
    return turn->text.text.length || turn->reasoning.text.length;
}

void request_stop(struct conversation *c, const char *stop_reason)
{
    struct turn *turn = &c->turn;
    model_call_abort(turn->call);
    turn->call = NULL;
    if (has_streamed(turn)) {
        json_t *text = turn->text.text.length ? content_text_block(json_text_of(&turn->text.text)) : NULL;
        json_t *reasoning = turn->reasoning.text.length ? json_text_of(&turn->reasoning.text) : NULL;
        json_auto_t *tail = json_pack("[{s:s,s:s,s:[o*],s:o*,s:s,s:o}]", "id", turn->reply_id.text, "role",
                                      "assistant", "content", text, "reasoning", reasoning, "stopReason",
                                      stop_reason, "model", json_text(turn->model));
        struct error err;
        json_auto_t *stored = conversation_save(c, tail, "reply", &err);
        if (stored)
            request_show_written(c);
        else
            log_warn("A cut reply stays a draft until the next turn. %s", err.text);
    }
    close_reply(turn);
}

/* A finished reply */

static void count_usage(struct turn *turn, const json_t *usage)
{
    static const char *const counts[] = {"inputTokens", "outputTokens", "cachedReadTokens",
                                         "cachedWriteTokens"};
    if (!turn->outcome && usage)
        turn->outcome = json_object();
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (json_get(usage, counts[i]))
            json_put(
                turn->outcome, counts[i],
                json_integer(json_get_int(turn->outcome, counts[i], 0) + json_get_int(usage, counts[i], 0)));
}

static bool store_suspects(struct conversation *c, struct error *err)
{
    if (!c->turn.suspects)
        return true;
    if (!store_add_refusals(session_store(c->session), session_id(c->session), c->turn.suspects, err))
        return false;
    bool images =
        json_integer_value(json_object_iter_value(json_object_iter(c->turn.suspects))) & REFUSED_IMAGES;
    c->turn.left_out = images ? "an image" : "earlier reasoning";
    json_decref(c->turn.suspects);
    c->turn.suspects = NULL;
    return true;
}

static bool has_steering(const struct conversation *c)
{
    for (const struct prompt *prompt = c->queue; prompt; prompt = prompt->next)
        if (prompt->steers)
            return true;
    return false;
}

static bool save_reply(struct conversation *c, struct error *err)
{
    struct turn *turn = &c->turn;
    json_auto_t *tail = json_pack("[O]", turn->reply);
    json_auto_t *stored = store_suspects(c, err) ? conversation_save(c, tail, "reply", err) : NULL;
    if (!stored)
        return false;
    const json_t *reply = json_array_get(stored, 0);
    retry_stop(&turn->retry);
    request_show_written(c);
    close_reply(turn);
    if (turn->left_out)
        notify_user(
            c, "The provider refused %s. It stays in the history, but is left out of requests from now on.",
            turn->left_out);
    turn->left_out = NULL;
    turn->requests++;
    turn->refusal_attempts = turn->overflow_attempts = 0;
    turn->tried_compaction = false;
    count_usage(turn, json_get(reply, "usage"));
    emit(c, (struct event){.kind = EVENT_USAGE});

    const char *stop = json_get_string(reply, "stopReason");
    if (json_array_size(json_get(reply, "toolCalls")))
        calls_start(c, reply);
    else if (has_steering(c))
        turn_go(c, turn_next_step);
    else
        turn_end(c, str_equal(stop, "max_tokens") || str_equal(stop, "refusal") ? stop : "end_turn", NULL);
    return true;
}

static json_t *with_id_and_displays(const struct conversation *c, const json_t *reply)
{
    json_t *message = json_deep_copy(reply);
    json_put(message, "id", json_string(c->turn.reply_id.text));
    json_each(json_get(message, "toolCalls"), i, call) {
        json_auto_t *display = tool_describe(c->toolbox, call);
        if (!display_problem(display))
            json_object_set(call, "display", display);
    }
    return message;
}

/* Refusals. Providers rarely say which part they mean, so likely parts are left out in turn. */

static const struct suspicion {
    enum model_fault fault; /* or any refusal that names nothing */
    enum refusal kind;
    bool newest_only;
} suspicions[] = {
    {MODEL_REFUSED_IMAGE, REFUSED_IMAGES, true},
    {MODEL_REFUSED_IMAGE, REFUSED_IMAGES, false},
    {MODEL_REFUSED_REASONING, REFUSED_REASONING, false},
};

static bool sends(const struct conversation *c, const json_t *message, enum refusal kind)
{
    if (kind == REFUSED_REASONING) {
        bool signed_call = false;
        json_each(json_get(message, "toolCalls"), i, call)
            signed_call |= json_get(call, "providerData") != NULL;
        return json_member_is(message, "model", c->turn.model) &&
               (signed_call || json_get(message, "providerData"));
    }
    json_each(json_get(message, "content"), i, block)
        if (json_member_is(block, "type", "image") || json_get(json_get(block, "resource"), "blob"))
            return true;
    return false;
}

static json_t *find_suspects(struct conversation *c, const struct suspicion *suspicion)
{
    struct error ignored; /* with no suspects, the provider's own error is reported */
    const json_t *context = session_context(c->session, &ignored);
    json_auto_t *refusals = store_read_refusals(session_store(c->session), session_id(c->session), &ignored);
    json_t *suspects = json_object();
    for (size_t i = json_array_size(context);
         i-- && !(suspicion->newest_only && json_object_size(suspects));) {
        const json_t *message = json_array_get(context, i);
        if (sends(c, message, suspicion->kind) &&
            !(json_get_int(refusals, message_id(message), 0) & suspicion->kind))
            json_put(suspects, message_id(message), json_integer(suspicion->kind));
    }
    return suspects;
}

static bool choose_suspects(struct conversation *c, enum model_fault fault)
{
    struct turn *turn = &c->turn;
    while (turn->refusal_attempts < (int)COUNT_OF(suspicions)) {
        const struct suspicion *suspicion = &suspicions[turn->refusal_attempts++];
        if (fault != suspicion->fault && fault != MODEL_REFUSED_REQUEST)
            continue;
        json_auto_t *suspects = find_suspects(c, suspicion);
        if (json_object_size(suspects) && !json_equal(suspects, turn->suspects)) {
            json_decref(turn->suspects);
            turn->suspects = json_incref(suspects);
            return true;
        }
    }
    return false;
}

static void on_done(void *ctx, const json_t *reply, const struct model_failure *failure)
{
    struct conversation *c = ctx;
    struct turn *turn = &c->turn;
    turn->call = NULL;
    if (reply) {
        turn->reply = with_id_and_displays(c, reply);
        turn_go(c, save_reply);
        return;
    }
    bool may_ask_again = !has_streamed(turn);
    bool is_refusal = failure->fault == MODEL_REFUSED_IMAGE || failure->fault == MODEL_REFUSED_REASONING ||
                      failure->fault == MODEL_REFUSED_REQUEST;
    if (may_ask_again && failure->fault == MODEL_CONTEXT_OVERFLOW &&
        turn->overflow_attempts++ < MOST_OVERFLOW_ATTEMPTS) {
        close_reply(turn);
        turn_go(c, compaction_after_overflow);
    } else if (failure->fault == MODEL_CONTEXT_OVERFLOW) {
        struct error err;
        error_set(&err, ERR_PROVIDER,
                  "The conversation does not fit the model's window; use /reset, /undo or a larger model. %s",
                  failure->error.text);
        turn_end(c, NULL, &err);
    } else if (may_ask_again && is_refusal && choose_suspects(c, failure->fault)) {
        turn_go(c, request_send);
    } else {
        turn_end(c, NULL, &failure->error);
    }
}

/* The request */

static json_t *read_history(struct conversation *c, struct error *err)
{
    const json_t *context = session_context(c->session, err);
    json_auto_t *refusals =
        context ? store_read_refusals(session_store(c->session), session_id(c->session), err) : NULL;
    if (!refusals)
        return NULL;
    const char *id;
    json_t *kind;
    json_object_foreach(c->turn.suspects, id, kind)
        json_put(refusals, id, json_integer(json_get_int(refusals, id, 0) | json_integer_value(kind)));
    json_auto_t *sent = context_without_refused(context, SIZE_MAX);
    return repair_context(sent, refusals, c->turn.model);
}

bool request_send(struct conversation *c, struct error *err)
{
    static const struct model_events events = {.text = on_text, .thought = on_thought, .done = on_done};
    struct turn *turn = &c->turn;
    if (c->paused || !mcp_is_ready(c->mcp))
        return turn_wait(c);

    const struct session *chooser = c->parent ? c->parent->session : c->session;
    free(turn->model);
    turn->model = settings_model(c->agent, chooser, err);
    if (!turn->model || !pin_prepare(c, err))
        return false;
    if (!turn->tried_compaction && compaction_is_due(c))
        return turn_go(c, compaction_before_request);

    json_auto_t *messages = read_history(c, err);
    if (!messages)
        return false;
    /* What was appended during a compaction may end with an assistant's message, which models refuse. */
    if (!json_array_size(messages) || message_role(json_array_last(messages)) == ROLE_ASSISTANT)
        json_array_append_new(messages, message_new(ROLE_USER, "Go on with my latest request."));

    struct model_request request = {
        .model = turn->model,
        .effort = settings_effort(c->agent, chooser, turn->model),
        .session_id = session_id(c->session),
        .system = json_get_string(c->pin, "system"),
        .tools = json_get(c->pin, "tools"),
        .messages = messages,
    };
    retry_stop(&turn->retry);
    turn->reply_id = id_ordered();
    turn->call = model_call_start(c->agent->providers, &request, &events, c);
    return true;
}
