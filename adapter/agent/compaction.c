#include "agent/compaction.h"

#include "agent/context.h"
#include "agent/pin.h"
#include "agent/summarizer.h"
#include "base/clock.h"
#include "message/message.h"
#include "message/repair.h"
#include "turn/history_text.h"

enum { DUE_PERCENT = 80, COOLDOWN_MS = 5 * 60 * 1000, OVERLOADS_BEFORE_FALLBACK = 3 };

struct compaction {
    const struct conversation *c;
    struct compaction_request request;
    struct id id;
    int64_t cut; /* the position of the first message to keep */
    struct summary_job job;
    json_t *messages, *previous;
    struct summarizer *summarizer;
    json_t *summary; /* {text, usage?, fallback?} */
    struct model_failure failure;
};

static int64_t window_of(const struct conversation *c, const char *model)
{
    return providers_model_info(c->agent->providers, model).context_window;
}

/* Failures count against the model that had them. */
static bool failures_apply(const struct conversation *c, const char *model)
{
    return json_member_is(session_info(c->session)->settings, "compactionModel", model);
}

bool compaction_is_due(const struct conversation *c, const char *model)
{
    struct error ignored; /* the request reads the context too, and reports it */
    const json_t *context = session_context(c->session, &ignored);
    int64_t window = window_of(c, model);
    if (context_tokens(c) < window / 100 * DUE_PERCENT ||
        (failures_apply(c, model) && clock_now() < session_info(c->session)->compaction_retry_at))
        return false;
    /* Where the system prompt and the tools fill most of the window, it would be due at every step. */
    size_t cut = context_choose_cut(context, window, true);
    return cut && (context_overhead(pin_value(c->pin)) < window / 2 ||
                   context_estimate(context, 0, cut) > window / 10);
}

static void report(const struct compaction *compaction, const char *status, const json_t *summary,
                   const struct error *err)
{
    runner_emit(compaction->c->runner, (struct event){EVENT_COMPACTION, .message_id = compaction->id.text,
                                                      .status = status, .value = summary, .error = err});
}

static void free_compaction(struct compaction *compaction)
{
    summarizer_abort(compaction->summarizer);
    json_decref(compaction->messages);
    json_decref(compaction->previous);
    json_decref(compaction->summary);
    free(compaction);
}

void compaction_stop(struct compaction *compaction)
{
    if (!compaction)
        return;
    report(compaction, "cancelled", NULL, NULL);
    free_compaction(compaction);
}

static bool finish(struct compaction *compaction, const json_t *summary, const struct error *err)
{
    const struct compaction_request request = compaction->request;
    free_compaction(compaction);
    request.done(request.ctx, summary, err);
    return true;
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
static bool append_anchors(struct buf *text, const struct compaction *compaction, const json_t *context,
                           struct error *err)
{
    const struct conversation *c = compaction->c;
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

/* It goes where the report of the compaction does, unless an image was lost altogether. */
static void tell_of_swallowed_prompt(const struct compaction *compaction, const json_t *prompt)
{
    static const char text[] =
        "Your message did not fit the model's window, so the model gets only a summary and "
        "parts of its text.";
    if (json_array_find(json_get(prompt, "content"), "type", "image"))
        runner_notify(compaction->c->runner, "%s", text);
    else
        runner_emit(compaction->c->runner, (struct event){EVENT_THOUGHT, .message_id = id_ordered().text,
                                                          .text = {text, sizeof text - 1}});
}

static bool save_summary(void *ctx, struct error *err)
{
    struct compaction *compaction = ctx;
    const struct conversation *c = compaction->c;
    AUTO_BUF struct buf text = {0};
    buf_add_json_text(&text, json_get(compaction->summary, "text"));
    const json_t *context = session_context(c->session, err);
    if (!context || !append_anchors(&text, compaction, context, err))
        return false;

    /* By position, so that what was appended meanwhile is kept too. */
    size_t kept = (size_t)(session_info(c->session)->message_count - compaction->cut);
    const char *keep_from = message_id(json_array_get(context, json_array_size(context) - kept));
    bool is_fallback = json_get_bool(compaction->summary, "fallback");
    json_auto_t *message = json_pack(
        "{s:s,s:s,s:[o],s:s*,s:s*,s:O*}", "id", compaction->id.text, "role", "summary", "content",
        content_text_block(json_text_of(&text)), "keepFrom", keep_from, "model",
        is_fallback ? NULL : compaction->request.model, "usage", json_get(compaction->summary, "usage"));
    const json_t *last = json_array_last(context);
    json_auto_t *swallowed = !kept && message_is_prompt(last) ? json_ref(last) : NULL;
    json_auto_t *summary = runner_append(c->runner, message, "compact", err);
    if (!summary)
        return false;

    report(compaction, "completed", summary, NULL);
    runner_emit(c->runner, (struct event){.kind = EVENT_USAGE});
    if (swallowed)
        tell_of_swallowed_prompt(compaction, swallowed);
    if (is_fallback)
        runner_notify(c->runner,
                      "The provider was overloaded three times in a row, so a plain fallback summary was "
                      "made without a model.");
    return finish(compaction, summary, NULL);
}

/* Failure */

static bool handle_failure(void *ctx, struct error *err)
{
    struct compaction *compaction = ctx;
    const struct conversation *c = compaction->c;
    json_auto_t *blame = json_pack("{s:s}", "compactionModel", compaction->request.model);
    struct session_change failure = {.settings = blame,
                                     .resets_compaction = !failures_apply(c, compaction->request.model),
                                     .compaction_retry_at = clock_now() + COOLDOWN_MS,
                                     .compaction_was_overloaded =
                                         compaction->failure.fault == MODEL_OVERLOADED};
    json_auto_t *stored = session_commit(c->session, &failure, err);
    if (!stored)
        return false;
    if (session_info(c->session)->compaction_failures >= OVERLOADS_BEFORE_FALLBACK) {
        AUTO_BUF struct buf text = {0};
        summary_append_fallback(&text, &compaction->job);
        compaction->summary = json_pack("{s:o,s:b}", "text", json_text_of(&text), "fallback", true);
        return runner_step(c->runner, save_summary, compaction);
    }

    struct error why;
    error_set(&why, ERR_PROVIDER, "%sompaction failed, and nothing was changed; /compact tries again. %s",
              compaction->request.cause == COMPACTION_OVERFLOW
                  ? "The conversation does not fit the model's window. C"
                  : "C",
              compaction->failure.error.text);
    report(compaction, "failed", NULL, &why);
    return finish(compaction, NULL, &why);
}

static void on_summary(void *ctx, const json_t *summary, const struct model_failure *failure)
{
    struct compaction *compaction = ctx;
    compaction->summarizer = NULL;
    compaction->summary = json_ref(summary);
    if (failure)
        compaction->failure = *failure;
    runner_step(compaction->c->runner, failure ? handle_failure : save_summary, compaction);
}

/* Beginning */

/* After an overflow the true limit is unknown, but below what was sent. */
static int64_t limit_of(const struct conversation *c, const struct compaction_request *request)
{
    int64_t window = window_of(c, request->model), sent = context_tokens(c) * 3 / 4;
    if (request->cause != COMPACTION_OVERFLOW)
        return window;
    return (sent < window ? sent : window) >>
           (request->overflow_attempts > 1 ? request->overflow_attempts - 1 : 0);
}

size_t compaction_cut(const struct conversation *c, const struct compaction_request *request,
                      const json_t *context)
{
    const bool overflowed = request->cause == COMPACTION_OVERFLOW;
    int64_t limit = limit_of(c, request);
    size_t cut = context_choose_cut(context, limit, !overflowed || request->keeps_prompt);
    /* The summary itself may be too long: it quotes dense text, or was made for a larger model. */
    if (!cut && overflowed && !request->keeps_prompt &&
        message_estimate_tokens(context_summary(context)) > limit / 8)
        cut = json_array_size(context);
    return cut;
}

static void on_notice(void *ctx, const char *text)
{
    const struct compaction *compaction = ctx;
    runner_notify(compaction->c->runner, "%s", text);
}

bool compaction_start(const struct conversation *c, const struct compaction_request *request,
                      struct compaction **started, struct error *err)
{
    const json_t *context = session_context(c->session, err);
    if (!context)
        return false;
    size_t cut = compaction_cut(c, request, context);
    if (!cut)
        return true;

    struct compaction *compaction = xmalloc(sizeof *compaction);
    *compaction = (struct compaction){
        .c = c,
        .request = *request,
        .id = id_ordered(),
        .cut = session_info(c->session)->message_count - (int64_t)(json_array_size(context) - cut),
        .messages = json_array(),
        .previous = json_ref(context_summary(context)),
    };
    json_auto_t *earlier = repair_without_refused(context, cut);
    json_each(earlier, i, message)
        if (context_estimate(earlier, i, i + 1))
            json_array_append(compaction->messages, message);
    compaction->job = (struct summary_job){c->agent->providers,  request->model,       session_id(c->session),
                                           compaction->messages, compaction->previous, request->focus,
                                           limit_of(c, request)};
    *started = compaction;
    report(compaction, "in_progress", NULL, NULL);
    compaction->summarizer = summarizer_start(&compaction->job, on_summary, on_notice, compaction);
    return true;
}
