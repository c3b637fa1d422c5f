/* What a running turn does: a request, the calls of its reply, and again until the model is done. A
 * compaction comes in between when the window is full. Each of the three reports back here, and only this
 * file decides what comes next. */
#include "agent/loop.h"

#include "agent/calls.h"
#include "agent/choices.h"
#include "agent/commands.h"
#include "agent/compaction.h"
#include "agent/delegate.h"
#include "agent/news.h"
#include "agent/pin.h"
#include "agent/request.h"
#include "message/message.h"

enum { MOST_OVERFLOW_ATTEMPTS = 3 };

/* All but `c` lasts for one turn. */
struct loop {
    const struct conversation *c;
    const struct prompt *prompt;
    char *model;
    int64_t replies;
    json_t *usage;
    json_t *compacted; /* the answer to a method that asked for a compaction */
    /* Since the last reply. */
    int overflow_attempts;
    bool tried_compaction;
    enum compaction_cause compaction_cause;

    struct request *request;
    struct calls *calls;
    struct compaction *compaction;
};

static turn_step_fn take_news, send_request, start_compaction;

static bool go(struct loop *loop, turn_step_fn *step)
{
    return runner_step(loop->c->runner, step, loop);
}

static bool choose_model(struct loop *loop, struct error *err)
{
    free(loop->model);
    loop->model = choices_model(loop->c->choices, err);
    return loop->model != NULL;
}

/* Compaction */

static bool compact(struct loop *loop, enum compaction_cause cause)
{
    loop->compaction_cause = cause;
    return go(loop, start_compaction);
}

/* `summary` is NULL if there was nothing to compact. */
static bool answer_compaction(struct loop *loop, const json_t *summary)
{
    struct runner *runner = loop->c->runner;
    if (loop->prompt->content)
        runner_say(runner, summary ? "Compacted. The model now sees a summary and the latest messages; the "
                                     "history is unchanged."
                                   : "There is nothing to compact yet.");
    else
        loop->compacted =
            json_pack("{s:b,s:s*,s:o*,s:I}", "compacted", summary != NULL, "messageId", message_id(summary),
                      "fallback", summary ? json_boolean(!json_get(summary, "model")) : NULL, "revision",
                      (json_int_t)session_info(loop->c->session)->revision);
    return runner_end(runner, "end_turn", NULL);
}

static void on_compacted(void *ctx, const json_t *summary, const struct error *err)
{
    struct loop *loop = ctx;
    loop->compaction = NULL;
    if (err && loop->compaction_cause != COMPACTION_NEAR_THE_END) {
        runner_end(loop->c->runner, NULL, err);
    } else if (loop->compaction_cause == COMPACTION_REQUESTED) {
        answer_compaction(loop, summary);
    } else {
        if (err)
            runner_notify(loop->c->runner, "%s", err->text);
        go(loop, take_news); /* the summary may have swallowed news that still holds, such as the mode */
    }
}

static bool start_compaction(void *ctx, struct error *err)
{
    struct loop *loop = ctx;
    const bool is_requested = loop->compaction_cause == COMPACTION_REQUESTED;
    if (is_requested && !choose_model(loop, err))
        return false;
    struct compaction_request request = {.cause = loop->compaction_cause,
                                         .model = loop->model,
                                         .focus = loop->prompt->focus,
                                         .overflow_attempts = loop->overflow_attempts,
                                         .done = on_compacted,
                                         .ctx = loop};
    if (!compaction_start(loop->c, &request, &loop->compaction, err))
        return false;
    loop->tried_compaction = true;
    if (loop->compaction)
        return true;
    return is_requested
               ? answer_compaction(loop, NULL)
               : fail(err, ERR_PROVIDER,
                      "The request does not fit the model's window, and compaction cannot shrink it; "
                      "use a model with a larger window, or fewer MCP tools.");
}

/* Requests and calls */

static void count_usage(struct loop *loop, const json_t *usage)
{
    static const char *const counts[] = {"inputTokens", "outputTokens", "cachedReadTokens",
                                         "cachedWriteTokens"};
    if (!loop->usage && usage)
        loop->usage = json_object();
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (json_get(usage, counts[i]))
            json_put(
                loop->usage, counts[i],
                json_integer(json_get_int(loop->usage, counts[i], 0) + json_get_int(usage, counts[i], 0)));
}

static void on_calls_done(void *ctx)
{
    struct loop *loop = ctx;
    loop->calls = NULL;
    go(loop, take_news);
}

static void run_calls(struct loop *loop, const json_t *reply)
{
    loop->calls = calls_new(loop->c, reply, on_calls_done, loop);
    if (delegate_is_undone(loop->c))
        runner_end(loop->c->runner, "cancelled", NULL);
    else
        calls_start(loop->calls);
}

static void on_reply(void *ctx, const json_t *reply)
{
    struct loop *loop = ctx;
    struct runner *runner = loop->c->runner;
    loop->replies++;
    loop->overflow_attempts = 0;
    loop->tried_compaction = false;
    count_usage(loop, json_get(reply, "usage"));
    runner_emit(runner, (struct event){.kind = EVENT_USAGE});

    if (json_array_size(json_get(reply, "toolCalls")))
        run_calls(loop, reply);
    else if (runner_has_steering(runner))
        go(loop, take_news);
    else
        runner_end(runner,
                   json_member_is(reply, "stopReason", "max_tokens") ? "max_tokens"
                   : json_member_is(reply, "stopReason", "refusal")  ? "refusal"
                                                                     : "end_turn",
                   NULL);
}

static void on_request_failed(void *ctx, const struct model_failure *failure, bool has_streamed)
{
    struct loop *loop = ctx;
    struct error err = failure->error;
    if (failure->fault == MODEL_CONTEXT_OVERFLOW) {
        if (!has_streamed && loop->overflow_attempts++ < MOST_OVERFLOW_ATTEMPTS) {
            compact(loop, COMPACTION_OVERFLOW);
            return;
        }
        error_set(&err, ERR_PROVIDER,
                  "The conversation does not fit the model's window; use /reset, /undo or a larger model. %s",
                  failure->error.text);
    } else if (!has_streamed && request_leave_out_more(loop->request, failure->fault)) {
        go(loop, send_request);
        return;
    }
    runner_end(loop->c->runner, NULL, &err);
}

static bool send_request(void *ctx, struct error *err)
{
    static const struct request_events events = {.replied = on_reply, .failed = on_request_failed};
    struct loop *loop = ctx;
    const struct conversation *c = loop->c;
    if (runner_is_paused(c->runner) || !mcp_is_ready(c->mcp))
        return runner_wait(c->runner);
    if (!choose_model(loop, err) || !pin_prepare(c->pin, err))
        return false;
    if (!loop->tried_compaction && compaction_is_due(c, loop->model))
        return compact(loop, COMPACTION_NEAR_THE_END);
    if (!loop->request)
        loop->request = request_new(c, &events, loop);
    return request_send(loop->request, loop->model, err);
}

/* Between two requests: steering, and what else the model must be told. */
static bool take_news(void *ctx, struct error *err)
{
    struct loop *loop = ctx;
    const struct conversation *c = loop->c;
    if (loop->replies >= c->agent->config->max_turn_requests)
        return runner_end(c->runner, "max_turn_requests", NULL);
    while (runner_has_steering(c->runner)) {
        json_auto_t *stored = runner_take_steering(c->runner, err);
        if (!stored)
            return false;
        news_delivered(c, stored);
    }
    return news_save(c, err) && go(loop, send_request);
}

/* The engine */

static struct loop *loop_of(void *self)
{
    const struct conversation *c = self;
    return c->loop;
}

bool loop_begin(void *self, struct error *err)
{
    (void)err;
    const struct conversation *c = self;
    pin_check(c->pin);
    AUTO_BUF struct buf changes = {0};
    if (!c->parent && choices_follow(c->choices, &changes))
        runner_emit(c->runner, (struct event){.kind = EVENT_OPTIONS});
    if (changes.length)
        runner_notify(c->runner, "%s", changes.data);
    return true;
}

bool loop_prepare(void *self, const struct prompt *prompt, struct intake *intake, struct error *err)
{
    const struct conversation *c = self;
    /* With no model the prompt is refused, not stored: the user will send it again. */
    if (!choices_check_model(c->choices, err))
        return false;
    if (!c->parent)
        choices_note_use(c->choices, intake->settings);
    /* News goes first, so that the last word that the model reads is the user's. */
    return news_gather(c, true, intake->before, err) && agent_commands_expand(c, prompt, intake->after, err);
}

void loop_run(void *self, const struct prompt *prompt, const json_t *stored)
{
    struct loop *loop = loop_of(self);
    loop->prompt = prompt;
    if (!stored) {
        compact(loop, COMPACTION_REQUESTED);
        return;
    }
    news_delivered(loop->c, stored);
    go(loop, send_request);
}

/* It never waits for a busy store: the drafts hold what was shown, and a cancel must be answered at once. */
bool loop_save(void *self, struct outcome *outcome, struct error *err)
{
    (void)err;
    struct loop *loop = loop_of(self);
    compaction_stop(loop->compaction);
    request_stop(loop->request, outcome->error ? "error" : "cancelled");
    calls_stop(loop->calls);
    outcome->usage = json_ref(loop->usage);
    outcome->rpc_result = json_ref(loop->compacted);
    return true;
}

void loop_end(void *self)
{
    struct loop *loop = loop_of(self);
    const struct conversation *c = loop->c;
    if (!loop->prompt) /* it was a command, perhaps an undo */
        delegates_cancel_undone(c->delegates);
    if (session_is_locked(c->session))
        pin_note_current(c->pin);
    free(loop->model);
    json_decref(loop->usage);
    json_decref(loop->compacted);
    *loop = (struct loop){.c = c};
}

void loop_cancel(void *self, const json_t *rpc_params)
{
    (void)rpc_params;
    const struct conversation *c = self;
    if (runner_state(c->runner) == TURN_RUNNING)
        runner_end(c->runner, "cancelled", NULL);
    delegates_cancel(c->delegates);
}

void loop_pause(void *self, bool paused)
{
    request_set_paused(loop_of(self)->request, paused);
}

void loop_show(void *self, const struct error *err)
{
    struct loop *loop = loop_of(self);
    if (!request_is_open(loop->request) && !loop->calls)
        return;
    if (err) {
        runner_end(loop->c->runner, NULL, err);
        return;
    }
    request_show_written(loop->request);
    calls_show_written(loop->calls);
}

struct loop *loop_new(const struct conversation *c)
{
    struct loop *loop = xmalloc(sizeof *loop);
    *loop = (struct loop){.c = c};
    return loop;
}

void loop_free(struct loop *loop)
{
    free(loop);
}

bool loop_is_compacting(const struct loop *loop)
{
    return loop->compaction != NULL;
}

json_t *loop_unsaved_reply(const struct loop *loop)
{
    return request_unsaved_reply(loop->request);
}
