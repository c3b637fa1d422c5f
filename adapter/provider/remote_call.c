/* A model call over HTTP: sends the request, feeds the stream to its API's decoder, and tries again. */
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "provider/call.h"
#include "provider/optional.h"

enum { DOCUMENT_LIMIT = 16 << 20, STREAM_LIMIT = 512 << 20 };
/* In seconds. The user is told of a wait that is long enough to look like a hang. */
enum { LONGEST_WAIT = 120, LONGEST_BACKOFF = 8, NOTABLE_BACKOFF = 3, NOTABLE_SILENCE = 60 };

struct remote_call {
    struct model_call base;
    struct endpoint endpoint;
    const char *model;             /* as the provider names it; points into `base.model` */
    struct model_request asked;    /* a copy that owns its members */
    struct request_body *own_body; /* unless the caller lent one */
    int64_t retries;
    struct waitlist_entry key_wait;
    char *sent_token; /* from the key command */
    bool has_renewed_token;
    unsigned dropped_fields; /* which are remembered if the request then succeeds */

    /* The current attempt. */
    struct http_call *http;
    int status;
    bool is_stream;
    size_t received;
    struct sse sse;
    struct buf document; /* an answer that is no stream, which as a rule is an error */
};

static void begin_attempt(void *ctx);

static void clear_attempt(struct remote_call *call)
{
    http_abort(call->http);
    call->http = NULL;
    call->status = 0;
    call->received = 0;
    sse_free(&call->sse);
    buf_free(&call->document);
    delay_stop(&call->base.wait);
}

static void release(struct model_call *base)
{
    struct remote_call *call = (struct remote_call *)base;
    clear_attempt(call);
    waitlist_leave(&call->key_wait);
    endpoint_free(&call->endpoint);
    free((char *)call->asked.session_id);
    free((char *)call->asked.system);
    json_decref((json_t *)call->asked.tools);
    json_decref((json_t *)call->asked.messages);
    free(call->sent_token);
    request_body_free(call->own_body);
}

static void set_paused(struct model_call *base)
{
    struct remote_call *call = (struct remote_call *)base;
    if (call->http)
        http_set_paused(call->http, base->paused);
}

static void encode(const struct remote_call *call, unsigned dropped_fields, struct request_body *body)
{
    const json_t *settings = call->endpoint.settings;
    struct facts facts = call->base.facts;
    facts.refused_fields |= dropped_fields;
    request_body_write(
        body, call->endpoint.api,
        &(struct api_request){.asked = &call->asked,
                              .model = call->model,
                              .effort = dropped_fields & 1U << OPTIONAL_EFFORT ? NULL : call->asked.effort,
                              .dialect = call->endpoint.dialect,
                              .facts = &facts,
                              .provider_body = json_get(settings, "body"),
                              .model_body =
                                  json_get(json_get(json_get(settings, "models"), call->model), "body")});
}

/* After a failed attempt */

/* A token from a command may have expired. Bedrock then answers 403. */
static bool renew_token(struct remote_call *call)
{
    bool is_refused = call->base.reply.failure.error.kind == ERR_AUTH_REQUIRED || call->status == 403;
    if (!is_refused || !call->sent_token)
        return false;
    key_command_expire(call->endpoint.key_command, call->sent_token);
    bool is_first = !call->has_renewed_token;
    call->has_renewed_token = true;
    return is_first;
}

/* Leaves out the first optional field that the error names, and that the request held. */
static bool drop_named_field(struct remote_call *call)
{
    for (enum optional_field field = 0; field < OPTIONAL_COUNT; field++) {
        if (!(call->base.reply.failure.named_fields & 1U << field))
            continue;
        struct request_body *without = request_body_new();
        encode(call, call->dropped_fields | 1U << field, without);
        const bool was_held = !str_equal(request_body_bytes(without)->text.data,
                                         request_body_bytes(call->asked.body)->text.data);
        request_body_free(without);
        if (was_held) {
            call->dropped_fields |= 1U << field;
            return true;
        }
    }
    return false;
}

static double backoff(int64_t retries)
{
    double jitter = fmod(clock_monotonic() * 1e4, 1); /* enough to part clients that failed together */
    return fmin(ldexp(0.5, (int)retries), LONGEST_BACKOFF) * (1 - jitter / 4);
}

/* The seconds until the same request is sent again, or a negative number if it is not to be. */
static double retry_wait(struct remote_call *call, bool *is_notable)
{
    struct model_failure *failure = &call->base.reply.failure;
    const char *advice = call->status >= 400 ? http_header(call->http, "x-should-retry") : NULL;
    bool may_retry = str_equal(advice, "true") || (failure->may_retry && !str_equal(advice, "false"));
    if (!may_retry || call->retries >= call->base.providers->config->max_retries)
        return -1;
    double asked = http_retry_after(call->http);
    if (asked < 0 && failure->retry_after > 0)
        asked = failure->retry_after;
    if (asked > (double)LONGEST_WAIT) {
        error_set(&failure->error, ERR_PROVIDER, "Try again in %.0f minutes. %s", ceil(asked / 60),
                  failure->error.text);
        return -1;
    }
    double wait = asked >= 0 ? asked : backoff(call->retries);
    *is_notable = wait >= (asked >= 0 ? 1 : NOTABLE_BACKOFF);
    call->retries++;
    return wait;
}

/* False if there is to be no other attempt. Once text has been shown there is none, so that no text is
 * shown twice. Else the call may be gone. */
static bool try_again(struct remote_call *call)
{
    struct model_call *base = &call->base;
    if (base->text_emitted && base->events.text)
        return false;
    bool is_notable = false;
    const unsigned dropped_before = call->dropped_fields;
    double wait = renew_token(call) || drop_named_field(call) ? 0 : retry_wait(call, &is_notable);
    if (wait < 0)
        return false;
    const struct error why = base->reply.failure.error;
    log_warn("Trying again in %.1f seconds. %s", wait, why.text);
    clear_attempt(call);
    encode(call, call->dropped_fields, call->asked.body);
    reply_restart(&base->reply, base->reasoning_emitted);
    base->text_emitted = 0;
    delay_start(&base->wait, base->providers->loop, wait, begin_attempt, call);
    if (is_notable)
        model_call_notify(base, "Waiting %.0f second%s to try again. %s", ceil(wait), wait > 1 ? "s" : "",
                          why.text);
    else if ((call->dropped_fields ^ dropped_before) == 1U << OPTIONAL_EFFORT)
        model_call_notify(base, "Asking again at the default reasoning effort, in place of \"%s\". %s",
                          call->asked.effort, why.text);
    return true;
}

/* The end of an attempt */

static bool is_silent_overflow(const struct remote_call *call, const struct error *err)
{
    const struct reply *reply = &call->base.reply;
    if (reply->is_whole)
        return reply_is_silent_overflow(reply, &call->base.facts);
    /* LM Studio just ends the stream. */
    return call->endpoint.dialect == DIALECT_LM_STUDIO && call->is_stream && !err && reply_is_empty(reply);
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

static void learn_from_success(struct remote_call *call)
{
    struct discovery *discovery = call->base.providers->discovery;
    if (!call->base.facts.window_is_known)
        discovery_ask_for_window(discovery, &call->endpoint, call->model);
    for (enum optional_field field = 0; field < OPTIONAL_COUNT; field++)
        if (call->dropped_fields & 1U << field)
            discovery_note_refusal(discovery, &call->endpoint, call->model,
                                   field == OPTIONAL_EFFORT ? call->asked.effort : optional_name(field));
}

static void end_attempt(struct remote_call *call, const struct error *err)
{
    struct model_call *base = &call->base;
    struct reply *reply = &base->reply;
    if (call->endpoint.api->finish)
        call->endpoint.api->finish(reply);
    if (!reply->failure.error.kind)
        check_ending(call, err);
    if (!reply->failure.error.kind) {
        http_release(call->http);
        call->http = NULL;
        learn_from_success(call);
    } else if (try_again(call)) {
        return;
    }
    clear_attempt(call);
    if (model_call_emit_all(base))
        model_call_end(base);
}

/* The stream */

/* Text that came together goes out together, but never past a change between text and reasoning.
 * False if the call is gone. */
static bool read_events(struct remote_call *call)
{
    struct model_call *base = &call->base;
    struct reply *reply = &base->reply;
    for (struct sse_event event; !reply->has_ended && sse_next(&call->sse, &event);) {
        bool text_was_waiting = reply->text.length > base->text_emitted;
        call->endpoint.api->decode(reply, &event);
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
        call->endpoint.api->decode(&call->base.reply, &whole);
    } else if (!err) {
        sse_finish(&call->sse);
        if (!read_events(call))
            return;
    }
    end_attempt(call, err);
}

/* The request */

static void on_long_silence(void *ctx)
{
    struct remote_call *call = ctx;
    if (reply_is_empty(&call->base.reply) && !call->base.paused)
        model_call_notify(&call->base, "Still waiting for %s, which has said nothing for a minute.",
                          call->base.model);
}

static void on_slow_key(void *ctx)
{
    model_call_notify(ctx, "Waiting for apiKeyCommand to print a key.");
}

static void send_request(void *ctx)
{
    static const struct http_events events = {on_head, on_data, on_done};
    struct remote_call *call = ctx;
    const struct providers *providers = call->base.providers;
    struct error *err = &call->base.reply.failure.error;
    CLEANUP(endpoint_free_headers) char **headers = endpoint_headers(&call->endpoint, err);
    if (!headers) {
        model_call_end(&call->base);
        return;
    }
    if (call->endpoint.key_command)
        str_assign(&call->sent_token, key_command_key(call->endpoint.key_command, err));
    AUTO_FREE char *url = endpoint_url(&call->endpoint, call->endpoint.api->path);
    const struct http_request request = {.url = url,
                                         .headers = (const char *const *)headers,
                                         .borrowed_body = request_body_bytes(call->asked.body),
                                         .stall_seconds = providers->config->stall_seconds};
    call->http = http_start(providers->http, &request, &events, call);
    set_paused(&call->base);
    delay_start(&call->base.wait, providers->loop, NOTABLE_SILENCE, on_long_silence, call);
}

static void begin_attempt(void *ctx)
{
    struct remote_call *call = ctx;
    if (key_command_await(call->endpoint.key_command, &call->key_wait, send_request, call))
        delay_start(&call->base.wait, call->base.providers->loop, LONGEST_BACKOFF, on_slow_key, &call->base);
    else
        send_request(call);
}

struct model_call *remote_call_start(const struct model_call *base, const struct endpoint *endpoint,
                                     const char *model, const struct model_request *request)
{
    static const struct model_call_kind kind = {set_paused, release};
    struct remote_call *call = xmalloc(sizeof *call);
    *call = (struct remote_call){.base = *base,
                                 .endpoint = endpoint_copy(endpoint),
                                 .model = base->model + (model - request->model),
                                 .asked = {.model = base->model,
                                           .effort = facts_accepted_effort(&base->facts, request->effort),
                                           .session_id = xstrdup(request->session_id),
                                           .system = xstrdup(request->system),
                                           .tools = json_ref(request->tools),
                                           .messages = json_ref(request->messages),
                                           .is_summary = request->is_summary,
                                           .body = request->body}};
    if (!request->body)
        call->asked.body = call->own_body = request_body_new();
    call->base.kind = &kind;
    encode(call, 0, call->asked.body);
    log_debug("Asking %s, in %zu bytes.", base->model, rope_length(request_body_bytes(call->asked.body)));
    begin_attempt(call);
    return &call->base;
}
