/* A server behind a streamable HTTP endpoint: one POST for each message. */
#include "base/delay.h"
#include "mcp/auth/grant.h"
#include "mcp/auth/refresh.h"
#include "mcp/headers.h"
#include "mcp/transport/stream.h"
#include "mcp/transport/transport.h"

enum { RESEND_LIMIT = 3 }; /* of one message, for a newer token */

struct mcp_post {
    LIST_ENTRY(mcp_post) link;
    struct http_transport *transport;
    json_t *message, *headers; /* no message: the stream of unasked messages */
    struct mcp_stream *stream; /* NULL while it is held back */
    int64_t id;                /* of the request whose answer has yet to arrive, or 0 */
    bool has_session;
    char *token; /* that it was sent with, or NULL */
    int resends;
    bool is_challenged, has_waited_for_refresh;
};

/* A message from the server, or the error that stands for an answer that will not come. */
struct mcp_arrival {
    STAILQ_ENTRY(mcp_arrival) link;
    json_t *message;
    enum mcp_failure_kind failure; /* if the message is an error */
};

struct http_transport {
    struct mcp_transport base;
    char *session;
    int64_t last_id;
    LIST_HEAD(, mcp_request) requests;
    LIST_HEAD(, mcp_post) posts;
    struct mcp_post *listener;
    struct mcp_post *barrier;    /* `initialized` on its way, which no later POST may overtake */
    struct mcp_refresh *refresh; /* for which every POST waits, or NULL */
    json_t *refresh_error;       /* {message} if the last one failed */
    /* Delivered one at a time from the loop, so that no stream is being read
     * when its reader cancels it or frees the transport. */
    STAILQ_HEAD(, mcp_arrival) inbox;
    struct delay delivery;
};

static struct http_transport *self(struct mcp_transport *t)
{
    return (struct http_transport *)t;
}

/* Incoming messages */

static struct mcp_request *take_request(struct http_transport *t, int64_t id)
{
    struct mcp_request *request;
    LIST_FOREACH(request, &t->requests, link) {
        if (request->id == id) {
            LIST_REMOVE(request, link);
            request->id = 0;
            return request;
        }
    }
    return NULL;
}

static void deliver(void *ctx)
{
    struct http_transport *t = ctx;
    AUTO_FREE struct mcp_arrival *arrival = STAILQ_FIRST(&t->inbox);
    STAILQ_REMOVE_HEAD(&t->inbox, link);
    if (!STAILQ_EMPTY(&t->inbox))
        delay_soon(&t->delivery, t->base.context->host.loop, deliver, t);

    json_auto_t *message = arrival->message;
    const json_t *result = json_get(message, "result");
    const char *method = json_get_string(message, "method");
    if (method) {
        t->base.events->call(t->base.ctx, json_get(message, "id"), method, json_get(message, "params"));
        return;
    }
    struct mcp_request *request = take_request(t, json_get_int(message, "id", 0));
    struct mcp_failure failure = {arrival->failure, json_get(message, "error")};
    if (request && failure.error)
        request->answer(request->ctx, NULL, &failure);
    else if (request)
        request->answer(request->ctx, result ? result : json_null(), NULL);
}

static void enqueue(struct http_transport *t, json_t *message, enum mcp_failure_kind failure)
{
    struct mcp_arrival *arrival = xmalloc(sizeof *arrival);
    *arrival = (struct mcp_arrival){.message = message, .failure = failure};
    STAILQ_INSERT_TAIL(&t->inbox, arrival, link);
    delay_soon(&t->delivery, t->base.context->host.loop, deliver, t);
}

static struct mcp_post *find_post(const struct http_transport *t, int64_t id)
{
    struct mcp_post *post;
    LIST_FOREACH(post, &t->posts, link)
        if (id && post->id == id)
            return post;
    return NULL;
}

static void on_message(void *ctx, const json_t *message)
{
    struct http_transport *t = ((struct mcp_post *)ctx)->transport;
    struct mcp_post *answered =
        json_get(message, "method") ? NULL : find_post(t, json_get_int(message, "id", 0));
    if (answered && answered->stream) {
        answered->id = 0;
        mcp_stream_finish(answered->stream);
    }
    enqueue(t, json_ref(message), MCP_FAILURE_REFUSED);
}

/* POSTs */

static json_t *session_headers(const struct http_transport *t, const json_t *grant)
{
    json_t *lines = json_array(), *value;
    const char *name;
    json_object_foreach((json_t *)t->base.spec->values, name, value)
        json_array_append_new(lines, json_textf("%s: %s", name, json_string_value(value)));
    if (mcp_grant_token(grant))
        json_array_append_new(lines, json_textf("Authorization: Bearer %s", mcp_grant_token(grant)));
    if (t->base.version)
        json_array_append_new(lines, json_textf("MCP-Protocol-Version: %s", t->base.version));
    if (t->session)
        json_array_append_new(lines, json_textf("Mcp-Session-Id: %s", t->session));
    return lines;
}

static json_t *on_headers(void *ctx)
{
    struct mcp_post *post = ctx;
    struct mcp_auth *auth = post->transport->base.auth;
    json_auto_t *grant = mcp_auth_grant(auth);
    str_assign(&post->token, mcp_grant_token(grant));
    if (auth)
        str_assign(&auth->sent_grant_id, json_get_string(grant, "id"));
    return session_headers(post->transport, grant);
}

static void on_head(void *ctx, int status, const struct http_call *call)
{
    struct mcp_post *post = ctx;
    post->is_challenged = mcp_auth_note_response(post->transport->base.auth, status, call);
    if (status == 200 && json_member_is(post->message, "method", "initialize"))
        str_assign(&post->transport->session, http_header(call, "Mcp-Session-Id"));
}

static void post_free(struct mcp_post *post)
{
    if (post->transport->listener == post)
        post->transport->listener = NULL;
    LIST_REMOVE(post, link);
    mcp_stream_free(post->stream);
    json_decref(post->message);
    json_decref(post->headers);
    free(post->token);
    free(post);
}

static void launch(struct mcp_post *post);

static void launch_held(struct http_transport *t)
{
    struct mcp_post *post;
    LIST_FOREACH(post, &t->posts, link)
        if (!post->stream)
            launch(post);
}

static void on_refreshed(void *ctx, const struct error *err)
{
    struct http_transport *t = ctx;
    t->refresh = NULL;
    json_decref(t->refresh_error);
    t->refresh_error =
        err ? json_pack("{s:o}", "message", json_textf("its token could not be renewed: %s", err->text))
            : NULL;
    struct mcp_post *post;
    LIST_FOREACH(post, &t->posts, link)
        post->has_waited_for_refresh |= !post->stream;
    launch_held(t);
}

static void start_refresh(struct http_transport *t, const json_t *grant)
{
    if (!t->refresh)
        t->refresh = mcp_refresh_start(t->base.auth, mcp_grant_token(grant), on_refreshed, t);
}

/* After a 401: with the token that another process has stored meanwhile, or else with a refreshed one. */
static bool resend_with_newer_token(struct mcp_post *post)
{
    json_auto_t *grant = mcp_auth_grant(post->transport->base.auth);
    const char *stored = mcp_grant_token(grant);
    const bool is_same = str_equal(stored, post->token);
    if (!stored || post->resends++ == RESEND_LIMIT ||
        (is_same && (post->has_waited_for_refresh || !json_get(grant, "refreshToken"))))
        return false;
    mcp_stream_free(post->stream);
    post->stream = NULL;
    if (is_same)
        start_refresh(post->transport, grant);
    launch(post);
    return true;
}

static enum mcp_failure_kind failure_of(const struct mcp_post *post, int refusal)
{
    if (refusal && post->is_challenged)
        return MCP_FAILURE_UNAUTHORIZED;
    /* The specification says 404; @modelcontextprotocol/server-everything says 400. */
    if (post->has_session && (refusal == 404 || refusal == 400))
        return MCP_FAILURE_EXPIRED;
    return refusal ? MCP_FAILURE_REFUSED : MCP_FAILURE_LOST;
}

static void on_ended(void *ctx, int refusal, const json_t *error)
{
    struct mcp_post *post = ctx;
    struct http_transport *t = post->transport;
    if (refusal == 401 && resend_with_newer_token(post))
        return;
    /* An issuer that is out of reach is no reason to sign in again. */
    const bool awaits_issuer = refusal == 401 && post->has_waited_for_refresh && t->refresh_error;
    if (post->id)
        enqueue(t,
                json_pack("{s:I,s:O}", "id", (json_int_t)post->id, "error",
                          awaits_issuer ? t->refresh_error : error),
                awaits_issuer ? MCP_FAILURE_REFUSED : failure_of(post, refusal));
    if (t->barrier == post)
        t->barrier = NULL;
    post_free(post);
    launch_held(t);
}

/* Unless it must be held back. */
static void launch(struct mcp_post *post)
{
    static const struct mcp_stream_events events = {
        .headers = on_headers, .head = on_head, .message = on_message, .ended = on_ended};
    struct http_transport *t = post->transport;
    json_auto_t *grant = mcp_auth_grant(t->base.auth);
    if (mcp_grant_is_due(grant) && !post->has_waited_for_refresh)
        start_refresh(t, grant);
    if (t->refresh || (t->barrier && t->barrier != post))
        return;
    post->has_session = t->session != NULL;
    post->stream = mcp_stream_start(&t->base, post->message, post->headers, &events, post);
}

/* Takes the reference to `message`. */
static struct mcp_post *post_start(struct http_transport *t, json_t *message, const json_t *headers)
{
    struct mcp_post *post = xmalloc(sizeof *post);
    *post = (struct mcp_post){.transport = t, .message = message, .headers = json_array()};
    json_each(headers, i, line)
        json_array_append(post->headers, line);
    if (str_equal(t->base.version, MCP_MODERN_VERSION))
        mcp_headers_add_standard(post->headers, message);
    LIST_INSERT_HEAD(&t->posts, post, link);
    launch(post);
    return post;
}

/* The transport's functions */

static void send_request(struct mcp_transport *base, struct mcp_request *request, const char *method,
                         json_t *params, const json_t *headers)
{
    struct http_transport *t = self(base);
    if (str_equal(method, "initialize"))
        str_assign(&t->session, NULL);
    request->id = ++t->last_id;
    LIST_INSERT_HEAD(&t->requests, request, link);
    json_t *message = json_pack("{s:s,s:I,s:s,s:o*}", "jsonrpc", "2.0", "id", (json_int_t)request->id,
                                "method", method, "params", params);
    post_start(t, message, headers)->id = request->id;
}

static void forget(struct mcp_transport *t, struct mcp_request *request)
{
    struct mcp_post *post = find_post(self(t), request->id);
    if (post)
        post_free(post);
    take_request(self(t), request->id);
}

static void notify(struct mcp_transport *t, const char *method, json_t *params)
{
    json_t *message = json_pack("{s:s,s:s,s:o*}", "jsonrpc", "2.0", "method", method, "params", params);
    struct mcp_post *post = post_start(self(t), message, NULL);
    if (!self(t)->barrier && str_equal(method, "notifications/initialized"))
        self(t)->barrier = post;
}

static void reply(struct mcp_transport *t, const json_t *id, json_t *result, json_t *error)
{
    post_start(self(t),
               json_pack("{s:s,s:O,s:o*,s:o*}", "jsonrpc", "2.0", "id", id, "result", result, "error", error),
               NULL);
}

static void start_listening(struct mcp_transport *base)
{
    struct http_transport *t = self(base);
    if (t->listener)
        post_free(t->listener);
    t->listener = post_start(t, NULL, NULL);
}

/* Lets the server free the session. Nothing waits for its answer. */
static void end_session(const struct http_transport *t)
{
    json_auto_t *grant = mcp_auth_grant(t->base.auth);
    json_auto_t *lines = session_headers(t, grant);
    AUTO_FREE const char **headers = mcp_spec_strings(lines);
    struct http_request request = {.method = "DELETE", .url = t->base.spec->url, .headers = headers};
    http_release(http_start(t->base.context->host.http, &request, &(struct http_events){0}, NULL));
}

static void destroy(struct mcp_transport *base)
{
    struct http_transport *t = self(base);
    for (struct mcp_post *post = LIST_FIRST(&t->posts), *next; post; post = next) {
        next = LIST_NEXT(post, link);
        post_free(post);
    }
    if (t->session)
        end_session(t);
    mcp_refresh_abandon(t->refresh);
    json_decref(t->refresh_error);
    delay_stop(&t->delivery);
    for (struct mcp_arrival *arrival; (arrival = STAILQ_FIRST(&t->inbox)); free(arrival)) {
        STAILQ_REMOVE_HEAD(&t->inbox, link);
        json_decref(arrival->message);
    }
    free(t->session);
    free(t);
}

struct mcp_transport *mcp_transport_new_http(const struct mcp_transport *base)
{
    static const struct mcp_transport_type type = {.request = send_request,
                                                   .forget = forget,
                                                   .notify = notify,
                                                   .reply = reply,
                                                   .listen = start_listening,
                                                   .free = destroy,
                                                   .forgetting_cancels = true};
    struct http_transport *t = xmalloc(sizeof *t);
    *t = (struct http_transport){.base = *base, .inbox = STAILQ_HEAD_INITIALIZER(t->inbox)};
    t->base.type = &type;
    return &t->base;
}
