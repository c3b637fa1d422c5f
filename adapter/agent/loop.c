/* What a running turn does: a request, the calls of its reply, and again until the model is done. A
 * compaction comes in between when the window is full. Each of the three reports back here, and only this
 * file decides what comes next. */
#include "agent/loop.h"

#include "agent/calls.h"
#include "agent/choices.h"
#include "agent/commands.h"
#include "agent/compaction.h"
#include "agent/context.h"
#include "agent/delegate.h"
#include "agent/memo.h"
#include "agent/news.h"
#include "agent/pin.h"
#include "agent/recovery.h"
#include "agent/request.h"
#include "agent/servers.h"
#include "base/child.h"
#include "base/utf8.h"
#include "message/message.h"

enum { MOST_UNUSABLE_REPLIES = 3 };
/* The model is warned at these many repeats, and the turn stops at twice as many. */
enum { FAILED_REPEATS = 3, FRUITLESS_REPEATS = 10 };

/* All but `c` lasts for one turn. */
struct loop {
    const struct conversation *c;
    const struct prompt *prompt;
    char *model;
    int64_t replies;
    json_t *usage;
    json_t *compacted;    /* the answer to a method that asked for a compaction */
    int unusable_replies; /* in a row */
    struct buf note;      /* for the model, until it is saved */
    /* Since the last reply. */
    struct recovery_attempts recovery;
    bool tried_compaction, awaited_facts;
    enum compaction_cause compaction_cause;

    struct waitlist_entry facts_wait;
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

/* Ends the turn with the provider's refusal. */
static bool give_up(struct loop *loop)
{
    const struct error err = loop->recovery.error; /* the end of the turn clears that */
    return runner_end(loop->c->runner, NULL, &err);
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
    if (err && loop->recovery.is_guessing) {
        give_up(loop);
    } else if (err && loop->compaction_cause != COMPACTION_NEAR_THE_END) {
        runner_end(loop->c->runner, NULL, err);
    } else if (loop->compaction_cause == COMPACTION_REQUESTED) {
        answer_compaction(loop, summary);
    } else {
        if (err)
            runner_notify(loop->c->runner, "%s", err->text);
        go(loop, take_news); /* the summary may have swallowed news that still holds, such as the mode */
    }
}

static struct compaction_request compaction_request_of(struct loop *loop)
{
    return (struct compaction_request){.cause = loop->compaction_cause,
                                       .model = loop->model,
                                       .focus = loop->prompt->focus,
                                       .overflow_attempts = loop->recovery.overflows,
                                       .keeps_prompt = loop->recovery.keeps_prompt,
                                       .done = on_compacted,
                                       .ctx = loop};
}

static bool start_compaction(void *ctx, struct error *err)
{
    struct loop *loop = ctx;
    const bool is_requested = loop->compaction_cause == COMPACTION_REQUESTED;
    if (is_requested && !choose_model(loop, err))
        return false;
    const struct compaction_request request = compaction_request_of(loop);
    if (!compaction_start(loop->c, &request, &loop->compaction, err))
        return false;
    loop->tried_compaction = true;
    if (loop->compaction)
        return true;
    if (loop->recovery.keeps_prompt) {
        loop->recovery.keeps_prompt = false;
        return go(loop, start_compaction);
    }
    if (loop->recovery.is_guessing)
        return give_up(loop);
    return is_requested
               ? answer_compaction(loop, NULL)
               : fail(err, ERR_PROVIDER,
                      "The request does not fit the model's window, and compaction cannot shrink it; "
                      "use a model with a larger window, or fewer MCP tools.");
}

/* Refusals */

static void recover(struct loop *loop, const struct model_failure *failure, bool has_streamed);

static void on_probed(void *ctx, bool was_accepted)
{
    struct loop *loop = ctx;
    if (!was_accepted) {
        recover(loop, NULL, false);
        return;
    }
    loop->recovery.overflows++;
    compact(loop, COMPACTION_OVERFLOW);
}

static bool send_probe(void *ctx, struct error *err)
{
    struct loop *loop = ctx;
    const json_t *context = session_context(loop->c->session, err);
    if (!context)
        return false;
    loop->compaction_cause = COMPACTION_OVERFLOW;
    const struct compaction_request request = compaction_request_of(loop);
    size_t cut = compaction_cut(loop->c, &request, context);
    if (cut)
        return request_probe(loop->request, loop->model, cut, err);
    recover(loop, NULL, false);
    return true;
}

static void recover(struct loop *loop, const struct model_failure *failure, bool has_streamed)
{
    switch (recovery_next(&loop->recovery, loop->c, loop->model, failure, has_streamed)) {
    case REMEDY_RESEND:
        go(loop, send_request);
        break;
    case REMEDY_PROBE:
        go(loop, send_probe);
        break;
    case REMEDY_COMPACT:
        compact(loop, COMPACTION_OVERFLOW);
        break;
    case REMEDY_NONE:
        give_up(loop);
    }
}

/* Replies that lead nowhere */

static bool save_note(void *ctx, struct error *err)
{
    struct loop *loop = ctx;
    json_auto_t *message = message_new_hidden(&loop->note, NULL);
    json_auto_t *stored = runner_append(loop->c->runner, message, "news", err);
    if (!stored)
        return false;
    buf_free(&loop->note);
    return go(loop, take_news);
}

/* `why` is a sentence for the model and, if it keeps happening, for the user. */
static void ask_again(struct loop *loop, const char *why)
{
    if (++loop->unusable_replies < MOST_UNUSABLE_REPLIES) {
        buf_printf(&loop->note,
                   "[From stet: nothing came of your last reply. %s Go on with the task, or tell the user "
                   "where it stands.]",
                   why);
        go(loop, save_note);
        return;
    }
    struct error err;
    error_set(&err, ERR_PROVIDER, "The model gave no usable reply in %d tries. %s", MOST_UNUSABLE_REPLIES,
              why);
    runner_end(loop->c->runner, NULL, &err);
}

static bool check_repeats(void *ctx, struct error *err)
{
    struct loop *loop = ctx;
    const json_t *context = session_context(loop->c->session, err);
    if (!context)
        return false;
    bool has_failed;
    const size_t count = context_count_repeats(context, &has_failed);
    const size_t warned_at = has_failed ? FAILED_REPEATS : FRUITLESS_REPEATS;
    const char *outcome = has_failed ? "it failed every time" : "the result was always the same";
    if (count >= 2 * warned_at && !runner_has_steering(loop->c->runner)) {
        runner_notify(loop->c->runner,
                      "The turn was stopped: the model repeated the same call %zu times, and %s.", count,
                      outcome);
        return runner_end(loop->c->runner, "max_turn_requests", NULL);
    }
    if (count != warned_at)
        return go(loop, take_news);
    buf_printf(&loop->note,
               "[From stet: you have repeated the same call %zu times, and %s. Try something else, or tell "
               "the user what is in the way. If you go on repeating it, the turn will be stopped.]",
               count, outcome);
    return go(loop, save_note);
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
    go(loop, check_repeats);
}

static void run_calls(struct loop *loop, const json_t *reply)
{
    loop->calls = calls_new(loop->c, reply, on_calls_done, loop);
    if (delegate_is_undone(loop->c))
        runner_end(loop->c->runner, "cancelled", NULL);
    else
        calls_start(loop->calls);
}

static bool has_words(const json_t *reply)
{
    const json_t *text = json_get(json_array_get(json_get(reply, "content"), 0), "text");
    return !utf8_is_blank(json_string_value(text), json_string_length(text));
}

/* For a reply without calls. */
static void end_with(struct loop *loop, const json_t *reply)
{
    struct runner *runner = loop->c->runner;
    const char *detail = json_c_string(json_get_stet_meta(reply, "stopDetail"));
    const bool is_refusal = json_member_is(reply, "stopReason", "refusal");
    const bool is_cut = json_member_is(reply, "stopReason", "max_tokens");
    if (!is_refusal && !is_cut && (!has_words(reply) || json_member_is(reply, "stopReason", "pause_turn"))) {
        AUTO_FREE char *why =
            detail ? xasprintf("It was empty, and the provider gave the reason \"%s\".", detail)
                   : xstrdup(has_words(reply) ? "The provider paused it." : "It was empty.");
        ask_again(loop, why);
        return;
    }
    if (is_refusal && (detail || !has_words(reply)))
        runner_notify(runner, "The provider declined this turn, which is left out of later requests.%s%s",
                      detail ? " Its reason: " : "", detail ? detail : "");
    else if (detail)
        runner_notify(runner, "The provider ended the reply with the reason \"%s\", so it may be incomplete.",
                      detail);
    else if (is_cut && !has_words(reply))
        runner_notify(runner, "The model reached its limit on output tokens before it gave an answer.");
    runner_end(runner, is_cut ? "max_tokens" : is_refusal ? "refusal" : "end_turn", NULL);
}

static void on_reply(void *ctx, const json_t *reply)
{
    struct loop *loop = ctx;
    struct runner *runner = loop->c->runner;
    loop->replies++;
    loop->tried_compaction = loop->awaited_facts = false;
    recovery_finish(&loop->recovery, loop->c);
    pin_end_trial(loop->c->pin, true);
    count_usage(loop, json_get(reply, "usage"));
    runner_emit(runner, (struct event){.kind = EVENT_USAGE});

    if (json_array_size(json_get(reply, "toolCalls"))) {
        loop->unusable_replies = 0;
        run_calls(loop, reply);
    } else if (runner_has_steering(runner)) {
        go(loop, take_news);
    } else {
        end_with(loop, reply);
    }
}

static void on_request_failed(void *ctx, const struct model_failure *failure, bool has_streamed)
{
    struct loop *loop = ctx;
    if (failure->fault == MODEL_BAD_REPLY) {
        request_stop(loop->request, "error");
        loop->request = NULL;
        ask_again(loop, failure->error.text);
    } else {
        recover(loop, failure, has_streamed);
    }
}

static void on_facts(void *loop)
{
    go(loop, send_request);
}

static bool send_request(void *ctx, struct error *err)
{
    static const struct request_events events = {on_reply, on_request_failed, on_probed};
    struct loop *loop = ctx;
    const struct conversation *c = loop->c;
    if (runner_is_paused(c->runner) || !servers_are_ready(c->servers))
        return runner_wait(c->runner);
    if (!choose_model(loop, err) || !pin_prepare(c->pin, loop->model, err))
        return false;
    const bool is_full = !loop->tried_compaction && compaction_is_due(c, loop->model);
    if (!loop->awaited_facts) {
        loop->awaited_facts = true;
        if (providers_await_facts(c->agent->providers, loop->model, is_full, &loop->facts_wait, on_facts,
                                  loop))
            return true;
    }
    if (is_full)
        return compact(loop, COMPACTION_NEAR_THE_END);
    const char *unmet = c->parent ? NULL : choices_take_unmet_effort(c->choices, loop->model);
    if (unmet)
        runner_notify(c->runner,
                      "%s is not known to take the reasoning effort \"%s\", so it runs at its default.",
                      loop->model, unmet);
    if (!loop->request)
        loop->request = request_new(c, &events, loop);
    return request_send(loop->request, loop->model, loop->recovery.left_out, err);
}

/* Between two requests: steering, and what else the model must be told. */
static bool take_news(void *ctx, struct error *err)
{
    struct loop *loop = ctx;
    const struct conversation *c = loop->c;
    if (loop->replies >= c->agent->config->max_turn_requests) {
        runner_notify(
            c->runner, /* not every editor shows a stop reason */
            "The turn was stopped at its limit on requests, `maxTurnRequests`. A new prompt goes on "
            "from here.");
        return runner_end(c->runner, "max_turn_requests", NULL);
    }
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
    memo_drop_outdated(c->memo);
    AUTO_BUF struct buf changes = {0};
    if (!c->parent && choices_follow(c->choices, &changes))
        runner_emit(c->runner, (struct event){.kind = EVENT_OPTIONS});
    if (changes.length)
        runner_notify(c->runner, "%s", changes.data);
    return true;
}

void loop_rewound(void *self)
{
    const struct conversation *c = self;
    delegates_cancel_undone(c->delegates);
    memo_drop_outdated(c->memo);
}

bool loop_prepare(void *self, const struct prompt *prompt, struct intake *intake, struct error *err)
{
    const struct conversation *c = self;
    /* With no model the prompt is refused, not stored: the user will send it again. */
    if (!choices_check_model(c->choices, err))
        return false;
    if (!c->parent)
        choices_note_use(c->choices, intake->settings);
    news_gather_attachments(c, prompt->content, intake->after);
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
    waitlist_leave(&loop->facts_wait);
    compaction_stop(loop->compaction);
    request_stop(loop->request, outcome->error ? "error" : "cancelled");
    loop->request = NULL; /* what the calls show may fill the editor's pipe, which pauses the request */
    calls_stop(loop->calls);
    outcome->usage = json_ref(loop->usage);
    outcome->rpc_result = json_ref(loop->compacted);
    return true;
}

void loop_end(void *self)
{
    struct loop *loop = loop_of(self);
    const struct conversation *c = loop->c;
    servers_end_turn(c->servers);
    child_release_spare_watchdog();
    pin_end_trial(c->pin, false);

    if (session_is_locked(c->session))
        pin_note_current(c->pin);
    free(loop->model);
    buf_free(&loop->note);
    recovery_clear(&loop->recovery);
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
