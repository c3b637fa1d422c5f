/* A model call over HTTP: sends the request, feeds the stream to its API's decoder, and tries again. */
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "provider/call.h"

enum { LONGEST_WAIT = 120, LONGEST_BACKOFF = 8, DOCUMENT_LIMIT = 16 << 20, STREAM_LIMIT = 512 << 20 };

struct remote_call {
    struct model_call base;
    const struct api *api;
    enum api_dialect dialect;
    char *url, **headers;
    struct buf body; /* with the HTTP call during an attempt */
    int64_t retries;

    /* The current attempt. */
    struct http_call *http;
    int status;
    bool is_stream;
    size_t received;
    struct sse sse;
    struct buf document; /* an answer that is no stream, which as a rule is an error */
};

static void send_request(void *ctx);

static void clear_attempt(struct remote_call *call)
{
    http_abort(call->http);
    call->http = NULL;
    call->status = 0;
    call->received = 0;
    sse_free(&call->sse);
    buf_free(&call->document);
}

static void release(struct model_call *base)
{
    struct remote_call *call = (struct remote_call *)base;
    clear_attempt(call);
    endpoint_free_headers(&call->headers);
    buf_free(&call->body);
    free(call->url);
}

static void set_paused(struct model_call *base)
{
    struct remote_call *call = (struct remote_call *)base;
    if (call->http)
        http_set_paused(call->http, base->paused);
}

static double backoff(int64_t retries)
{
    double jitter = fmod(clock_monotonic() * 1e4, 1); /* enough to part clients that failed together */
    return fmin(ldexp(0.5, (int)retries), LONGEST_BACKOFF) * (1 - jitter / 4);
}

/* The seconds until the next attempt, or a negative number if there is to be none. */
static double retry_wait(struct remote_call *call)
{
    struct model_failure *failure = &call->base.reply.failure;
    const char *advice = call->status >= 400 ? http_header(call->http, "x-should-retry") : NULL;
    bool may_retry = str_equal(advice, "true") || (failure->may_retry && !str_equal(advice, "false"));
    if (!may_retry || call->base.text_emitted || call->base.reasoning_emitted ||
        call->retries >= call->base.providers->config->max_retries)
        return -1;
    double asked = http_retry_after(call->http);
    if (asked <= LONGEST_WAIT)
        return asked >= 0 ? asked : backoff(call->retries);
    error_set(&failure->error, ERR_PROVIDER, "Try again in %.0f minutes. %s", ceil(asked / 60),
              failure->error.text);
    return -1;
}

static bool is_silent_overflow(const struct remote_call *call, const struct error *err)
{
    const struct reply *reply = &call->base.reply;
    if (reply->is_whole)
        return reply_is_silent_overflow(reply, &call->base.facts);
    /* LM Studio just ends the stream. */
    return call->dialect == DIALECT_LM_STUDIO && call->is_stream && !err && reply_is_empty(reply);
}

/* For a stream that has ended without an error of its own. `err` is the connection's, or NULL. */
static void check_ending(struct remote_call *call, const struct error *err)
{
    struct reply *reply = &call->base.reply;
    if (is_silent_overflow(call, err))
        reply_fail(reply, failure_new(MODEL_CONTEXT_OVERFLOW, false,
                                      "The conversation does not fit in the model's context window."));
    else if (reply->is_whole)
        return;
    else if (err)
        reply_fail(reply, failure_new(MODEL_FAILED, err->kind == ERR_SYSTEM, err->text));
    else if (call->is_stream)
        reply_fail(reply,
                   failure_new(MODEL_FAILED, true, "The provider's reply ended before it was complete."));
    else
        reply_fail(reply, failure_new(MODEL_FAILED, false,
                                      "The server's answer is not a model's reply. Check the base URL."));
}

static void learn_window(struct model_call *call)
{
    const char *model;
    const struct endpoint *endpoint = providers_find(call->providers, call->model, &model);
    if (endpoint && !call->facts.window_is_known)
        discovery_ask_for_window(call->providers->discovery, endpoint, model);
}

static void end_attempt(struct remote_call *call, const struct error *err)
{
    struct model_call *base = &call->base;
    struct reply *reply = &base->reply;
    if (call->api->finish)
        call->api->finish(reply);
    if (!reply->failure.error.kind)
        check_ending(call, err);
    double wait = retry_wait(call);
    if (wait >= 0) {
        call->body = http_take_body(call->http);
    } else if (reply->is_whole) {
        http_release(call->http);
        call->http = NULL;
        learn_window(base);
    }
    clear_attempt(call);
    if (wait < 0) {
        if (model_call_emit_all(base))
            model_call_end(base);
        return;
    }
    log_warn("Trying again in %.1f seconds. %s", wait, reply->failure.error.text);
    call->retries++;
    reply_free(reply);
    delay_start(&base->wait, base->providers->loop, wait, send_request, call);
}

/* Text that came together goes out together, but never past a change between text and reasoning.
 * False if the call is gone. */
static bool read_events(struct remote_call *call)
{
    struct model_call *base = &call->base;
    struct reply *reply = &base->reply;
    for (struct sse_event event; !reply->has_ended && sse_next(&call->sse, &event);) {
        bool text_was_waiting = reply->text.length > base->text_emitted;
        call->api->decode(reply, &event);
        if (reply->text.length > base->text_emitted && reply->reasoning.length > base->reasoning_emitted &&
            !(text_was_waiting ? model_call_emit_text(base) : model_call_emit_reasoning(base)))
            return false;
    }
    return model_call_emit_all(base);
}

static void on_head(void *ctx, int status)
{
    struct remote_call *call = ctx;
    const char *type = http_header(call->http, "content-type");
    call->status = status;
    call->is_stream = status < 300 && !str_starts(type, "text/html");
}

static void on_data(void *ctx, const char *bytes, size_t length)
{
    struct remote_call *call = ctx;
    struct reply *reply = &call->base.reply;
    if (!call->received && (*bytes == '{' || *bytes == '[')) /* JSON, whatever the content type says */
        call->is_stream = false;
    call->received += length;

    struct error err;
    if (call->received > (call->is_stream ? STREAM_LIMIT : DOCUMENT_LIMIT))
        reply_fail(reply, failure_new(MODEL_FAILED, false, "The provider's reply is too large."));
    else if (!call->is_stream)
        buf_add(&call->document, bytes, length);
    else if (!sse_feed(&call->sse, bytes, length, &err))
        reply_fail(reply, failure_new(MODEL_FAILED, false, err.text));
    else if (!read_events(call))
        return;
    if (reply->has_ended)
        end_attempt(call, NULL);
}

static void on_done(void *ctx, const struct error *err)
{
    struct remote_call *call = ctx;
    const struct sse_event whole = {"", buf_text(&call->document), call->document.length};
    if (call->status >= 300) {
        reply_fail(&call->base.reply, failure_classify(call->status, whole.data, whole.length));
    } else if (whole.length) {
        call->api->decode(&call->base.reply, &whole);
    } else if (!err) {
        sse_finish(&call->sse);
        if (!read_events(call))
            return;
    }
    end_attempt(call, err);
}

static void send_request(void *ctx)
{
    static const struct http_events events = {on_head, on_data, on_done};
    struct remote_call *call = ctx;
    const struct providers *providers = call->base.providers;
    const struct http_request request = {.url = call->url,
                                         .headers = (const char *const *)call->headers,
                                         .body = &call->body,
                                         .stall_seconds = providers->config->stall_seconds};
    call->http = http_start(providers->http, &request, &events, call);
    set_paused(&call->base);
}

struct model_call *remote_call_start(const struct model_call *base, const struct endpoint *endpoint,
                                     const char *model, const struct model_request *request)
{
    static const struct model_call_kind kind = {set_paused, release};
    const struct api *api = endpoint->kind->api;
    struct remote_call *call = xmalloc(sizeof *call);
    *call = (struct remote_call){.base = *base,
                                 .api = api,
                                 .dialect = endpoint->dialect,
                                 .url = xasprintf("%s%s", endpoint->base_url, api->path),
                                 .headers = endpoint_headers(endpoint)};
    call->base.kind = &kind;
    api->encode(&call->body,
                &(struct api_request){request, model, facts_accepted_effort(&base->facts, request->effort),
                                      endpoint->dialect, &base->facts});
    log_debug("Asking %s, in %zu bytes.", base->model, call->body.length);
    send_request(call);
    return &call->base;
}
