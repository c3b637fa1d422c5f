#include "agent/compaction.h"

#include "agent/context.h"
#include "agent/history_text.h"
#include "agent/settings.h"
#include "agent/summarizer.h"
#include "base/clock.h"
#include "message/message.h"

enum { DUE_PERCENT = 80, COOLDOWN_MS = 5 * 60 * 1000, OVERLOADS_BEFORE_FALLBACK = 3 };

enum cause { NEAR_THE_END, OVERFLOW, REQUESTED };

struct compaction {
    enum cause cause;
    struct id id;
    int64_t cut; /* the position of the first message to keep */
    struct summary_job job;
    json_t *messages, *previous;
    struct summarizer *summarizer;
    json_t *summary; /* {text, usage?, fallback?} */
    struct model_failure failure;
};

static int64_t window_of(const struct conversation *c)
{
    return providers_model_info(c->agent->providers, c->turn.model).context_window;
}

/* Failures count against the model that had them. */
static bool failures_apply(const struct conversation *c)
{
    return json_member_is(session_info(c->session)->settings, "compactionModel", c->turn.model);
}

bool compaction_is_due(struct conversation *c)
{
    struct error ignored; /* the request reads the context too, and reports it */
    const json_t *context = session_context(c->session, &ignored);
    int64_t window = window_of(c);
    if (context_tokens(c->pin, context) < window / 100 * DUE_PERCENT ||
        (failures_apply(c) && clock_now() < session_info(c->session)->compaction_retry_at))
        return false;
    /* Where the system prompt and the tools fill most of the window, it would be due at every step. */
    size_t cut = context_choose_cut(context, window, true);
    return cut && (context_overhead(c->pin) < window / 2 || context_estimate(context, 0, cut) > window / 10);
}

static void report(struct conversation *c, const char *status, const json_t *summary, const struct error *err)
{
    emit(c, (struct event){EVENT_COMPACTION, .message_id = c->turn.compaction->id.text, .status = status,
                           .value = summary, .error = err});
}

static void free_compaction(struct conversation *c)
{
    struct compaction *compaction = c->turn.compaction;
    summarizer_abort(compaction->summarizer);
    json_decref(compaction->messages);
    json_decref(compaction->previous);
    json_decref(compaction->summary);
    free(compaction);
    c->turn.compaction = NULL;
}

void compaction_stop(struct conversation *c)
{
    if (!c->turn.compaction)
        return;
    report(c, "cancelled", NULL, NULL);
    free_compaction(c);
}

/* For a compaction that was asked for. Takes the reference to `outcome`. */
static bool answer(struct conversation *c, json_t *outcome, const char *text)
{
    if (c->turn.prompts->content) {
        turn_say(c, text);
        json_decref(outcome);
    } else {
        c->turn.outcome = outcome;
    }
    return turn_end(c, "end_turn", NULL);
}

/* Success */

static bool last_turn_was_refused(const json_t *context)
{
    for (size_t i = json_array_size(context); i-- && !message_is_prompt(json_array_get(context, i));)
        if (json_member_is(json_array_get(context, i), "stopReason", "refusal"))
            return true;
    return false;
}

/* Whatever the model made of them, the user's last request and the plan go on word for word. */
static bool append_anchors(struct buf *text, struct conversation *c, const json_t *context, struct error *err)
{
    const struct compaction *compaction = c->turn.compaction;
    struct store *store = session_store(c->session);
    json_auto_t *prompts = store_read_prompts(store, session_id(c->session), 1, err);
    json_auto_t *plan = prompts ? store_read_plan(store, session_id(c->session), err) : NULL;
    const json_t *last = json_array_get(prompts, 0);
    if (last && json_get_int(last, "position", 0) < compaction->cut && !last_turn_was_refused(context) &&
        message_is_for(json_get(last, "message"), "assistant")) {
        AUTO_BUF struct buf request = {0};
        content_append_text(&request, json_get(json_get(last, "message"), "content"));
        buf_puts(text, "\n\nThe user's latest request:\n");
        history_text_clip(text, buf_text(&request), request.length, (size_t)compaction->job.limit);
    }
    if (json_array_size(plan))
        buf_puts(text, "\n\nThe current plan:");
    json_each(plan, i, entry) {
        buf_printf(text, "\n- [%s] ", json_get_string(entry, "status"));
        buf_add_json_text(text, json_get(entry, "content"));
    }
    return plan != NULL;
}

static bool save_summary(struct conversation *c, struct error *err)
{
    struct compaction *compaction = c->turn.compaction;
    AUTO_BUF struct buf text = {0};
    buf_add_json_text(&text, json_get(compaction->summary, "text"));
    const json_t *context = session_context(c->session, err);
    if (!context || !append_anchors(&text, c, context, err))
        return false;

    /* By position, so that what was appended meanwhile is kept too. */
    size_t kept = (size_t)(session_info(c->session)->message_count - compaction->cut);
    const char *keep_from = message_id(json_array_get(context, json_array_size(context) - kept));
    bool is_fallback = json_get_bool(compaction->summary, "fallback");
    json_auto_t *tail =
        json_pack("[{s:s,s:s,s:[o],s:s*,s:s*,s:O*}]", "id", compaction->id.text, "role", "summary", "content",
                  content_text_block(json_text_of(&text)), "keepFrom", keep_from, "model",
                  is_fallback ? NULL : c->turn.model, "usage", json_get(compaction->summary, "usage"));
    json_auto_t *stored = conversation_save(c, tail, "compact", err);
    if (!stored)
        return false;

    const json_t *summary = json_array_get(stored, 0);
    enum cause cause = compaction->cause;
    report(c, "completed", summary, NULL);
    free_compaction(c);
    emit(c, (struct event){.kind = EVENT_USAGE});
    if (is_fallback)
        notify_user(c, "The provider was overloaded three times in a row, so a plain fallback summary was "
                       "made without a model.");
    /* The summary may have swallowed news that still holds, such as the mode. */
    if (cause != REQUESTED)
        return turn_go(c, turn_next_step);
    return answer(
        c,
        json_pack("{s:b,s:s,s:b}", "compacted", true, "messageId", message_id(summary), "fallback",
                  is_fallback),
        "Compacted. The model now sees a summary and the latest messages; the history is unchanged.");
}

/* Failure */

static bool count_failure(struct conversation *c, int64_t *overloads, struct error *err)
{
    struct store *store = session_store(c->session);
    const char *id = session_id(c->session);
    json_auto_t *blame = json_pack("{s:s}", "compactionModel", c->turn.model);
    bool overloaded = c->turn.compaction->failure.fault == MODEL_OVERLOADED;
    if (!store_begin(store, STORE_WRITE, err))
        return false;
    bool ok = (failures_apply(c) ||
               (store_reset_compaction(store, id, err) && store_change_settings(store, id, blame, err))) &&
              store_note_compaction_failure(store, id, overloaded, clock_now() + COOLDOWN_MS, overloads, err);
    return store_end(store, ok, err) && session_refresh(c->session, err);
}

static bool handle_failure(struct conversation *c, struct error *err)
{
    struct compaction *compaction = c->turn.compaction;
    int64_t overloads = 0;
    if (!count_failure(c, &overloads, err))
        return false;
    if (overloads >= OVERLOADS_BEFORE_FALLBACK) {
        AUTO_BUF struct buf text = {0};
        summary_append_fallback(&text, &compaction->job);
        compaction->summary = json_pack("{s:o,s:b}", "text", json_text_of(&text), "fallback", true);
        return turn_go(c, save_summary);
    }

    struct error why;
    enum cause cause = compaction->cause;
    error_set(&why, ERR_PROVIDER, "%sompaction failed, and nothing was changed; /compact tries again. %s",
              cause == OVERFLOW ? "The conversation does not fit the model's window. C" : "C",
              compaction->failure.error.text);
    report(c, "failed", NULL, &why);
    free_compaction(c);
    if (cause != NEAR_THE_END)
        return turn_end(c, NULL, &why);
    notify_user(c, "%s", why.text);
    return turn_go(c, turn_next_step);
}

static void on_summary(void *ctx, const json_t *summary, const struct model_failure *failure)
{
    struct conversation *c = ctx;
    struct compaction *compaction = c->turn.compaction;
    compaction->summarizer = NULL;
    compaction->summary = json_ref(summary);
    if (failure)
        compaction->failure = *failure;
    turn_go(c, failure ? handle_failure : save_summary);
}

/* Beginning */

static bool begin(struct conversation *c, enum cause cause, struct error *err)
{
    const json_t *context = session_context(c->session, err);
    if (!context)
        return false;
    /* After an overflow the true limit is unknown, but below what was sent. */
    int64_t limit = window_of(c), sent = context_tokens(c->pin, context) * 3 / 4;
    if (cause == OVERFLOW)
        limit = (sent < limit ? sent : limit) >> (c->turn.overflow_attempts - 1);
    size_t cut = context_choose_cut(context, limit, cause != OVERFLOW);
    /* The summary itself may be too long: it quotes dense text, or was made for a larger model. */
    if (!cut && cause == OVERFLOW && message_estimate_tokens(context_summary(context)) > limit / 8)
        cut = json_array_size(context);
    if (!cut && cause == REQUESTED)
        return answer(c, json_pack("{s:b}", "compacted", false), "There is nothing to compact yet.");
    if (!cut)
        return fail(err, ERR_PROVIDER,
                    "The request does not fit the model's window, and compaction cannot shrink it; "
                    "use a model with a larger window, or fewer MCP tools.");

    struct compaction *compaction = xmalloc(sizeof *compaction);
    *compaction = (struct compaction){
        .cause = cause,
        .id = id_ordered(),
        .cut = session_info(c->session)->message_count - (int64_t)(json_array_size(context) - cut),
        .messages = json_array(),
        .previous = json_ref(context_summary(context)),
    };
    json_auto_t *earlier = context_without_refused(context, cut);
    json_each(earlier, i, message)
        if (context_estimate(earlier, i, i + 1))
            json_array_append(compaction->messages, message);
    compaction->job = (struct summary_job){c->agent->providers,
                                           c->turn.model,
                                           session_id(c->session),
                                           compaction->messages,
                                           compaction->previous,
                                           c->turn.prompts->focus,
                                           limit};
    c->turn.compaction = compaction;
    c->turn.tried_compaction = true;
    report(c, "in_progress", NULL, NULL);
    compaction->summarizer = summarizer_start(&compaction->job, on_summary, c);
    return true;
}

bool compaction_before_request(struct conversation *c, struct error *err)
{
    return begin(c, NEAR_THE_END, err);
}

bool compaction_after_overflow(struct conversation *c, struct error *err)
{
    return begin(c, OVERFLOW, err);
}

bool compaction_by_request(struct conversation *c, struct error *err)
{
    free(c->turn.model);
    c->turn.model = settings_model(c->agent, c->session, err);
    return c->turn.model && begin(c, REQUESTED, err);
}
