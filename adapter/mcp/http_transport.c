/* A server behind a streamable HTTP endpoint: one POST for each message. */
#include <sys/queue.h>

#include "base/delay.h"
#include "mcp/exchange.h"
#include "mcp/headers.h"
#include "mcp/spec.h"
#include "mcp/transport.h"

struct post {
    LIST_ENTRY(post) link;
    struct http_transport *transport;
    json_t *message, *headers; /* no message: the stream of unasked messages */
    struct exchange *exchange; /* NULL while it is held back */
    int64_t id;                /* of the request whose answer has yet to arrive, or 0 */
    bool has_session;
};

struct http_transport {
    struct transport base;
    struct transport_options options;
    const char *url;
    char *session;
    int64_t last_id;
    struct request *requests;
    LIST_HEAD(, post) posts;
    struct post *listener;
    struct post *gate; /* `initialized` on its way, which no later POST may overtake */
    /* [{message, failure?}]. Delivered one at a time from the loop, so that no stream is being read
     * when its reader cancels it or frees the transport. */
    json_t *inbox;
    struct delay delivery;
};

static struct http_transport *self(struct transport *t)
{
    return (struct http_transport *)t;
}

/* Incoming messages */

static struct request *take_request(struct http_transport *t, int64_t id)
{
    for (struct request **link = &t->requests; *link; link = &(*link)->next) {
        struct request *request = *link;
        if (request->id == id) {
            *link = request->next;
            request->id = 0;
            return request;
        }
    }
    return NULL;
}

static void deliver(void *ctx)
{
    struct http_transport *t = ctx;
    json_auto_t *entry = json_ref(json_array_get(t->inbox, 0));
    json_array_remove(t->inbox, 0);
    if (json_array_size(t->inbox))
        delay_soon(&t->delivery, t->options.loop, deliver, t);

    const json_t *message = json_get(entry, "message"), *result = json_get(message, "result");
    const char *method = json_get_string(message, "method");
    if (method) {
        t->options.events->call(t->options.ctx, json_get(message, "id"), method, json_get(message, "params"));
        return;
    }
    struct request *request = take_request(t, json_get_int(message, "id", 0));
    struct failure failure = {(enum failure_kind)json_get_int(entry, "failure", FAILURE_REFUSED),
                              json_get(message, "error")};
    if (request && failure.error)
        request->answer(request->ctx, NULL, &failure);
    else if (request)
        request->answer(request->ctx, result ? result : json_null(), NULL);
}

static void enqueue(struct http_transport *t, json_t *entry)
{
    json_array_append_new(t->inbox, entry);
    delay_soon(&t->delivery, t->options.loop, deliver, t);
}

static struct post *find_post(const struct http_transport *t, int64_t id)
{
    struct post *post;
    LIST_FOREACH(post, &t->posts, link)
        if (id && post->id == id)
            return post;
    return NULL;
}

static void on_message(void *ctx, const json_t *message)
{
    struct http_transport *t = ((struct post *)ctx)->transport;
    struct post *answered = json_get(message, "method") ? NULL : find_post(t, json_get_int(message, "id", 0));
    if (answered && answered->exchange) {
        answered->id = 0;
        exchange_wind_down(answered->exchange);
    }
    enqueue(t, json_pack("{s:O}", "message", message));
}

/* POSTs */

static json_t *session_headers(const struct http_transport *t)
{
    json_t *lines = json_array(), *value;
    const char *name;
    json_object_foreach(json_get(t->options.spec, "headers"), name, value)
        json_array_append_new(lines, json_textf("%s: %s", name, json_string_value(value)));
    if (t->base.version)
        json_array_append_new(lines, json_textf("MCP-Protocol-Version: %s", t->base.version));
    if (t->session)
        json_array_append_new(lines, json_textf("Mcp-Session-Id: %s", t->session));
    return lines;
}

static json_t *on_headers(void *ctx)
{
    return session_headers(((struct post *)ctx)->transport);
}

static void on_session(void *ctx, const char *id)
{
    struct post *post = ctx;
    if (json_member_is(post->message, "method", "initialize"))
        str_assign(&post->transport->session, id);
}

static void post_free(struct post *post)
{
    if (post->transport->listener == post)
        post->transport->listener = NULL;
    LIST_REMOVE(post, link);
    exchange_free(post->exchange);
    json_decref(post->message);
    json_decref(post->headers);
    free(post);
}

static void launch(struct post *post);

static void open_gate(struct http_transport *t)
{
    t->gate = NULL;
    struct post *post;
    LIST_FOREACH(post, &t->posts, link)
        if (!post->exchange)
            launch(post);
}

static enum failure_kind failure_of(const struct post *post, int refusal)
{
    /* The specification says 404; the reference server says 400. */
    if (post->has_session && (refusal == 404 || refusal == 400))
        return FAILURE_EXPIRED;
    return refusal ? FAILURE_REFUSED : FAILURE_LOST;
}

static void on_ended(void *ctx, int refusal, const json_t *error)
{
    struct post *post = ctx;
    struct http_transport *t = post->transport;
    if (post->id)
        enqueue(t, json_pack("{s:{s:I,s:O},s:i}", "message", "id", (json_int_t)post->id, "error", error,
                             "failure", (int)failure_of(post, refusal)));
    if (t->gate == post)
        open_gate(t);
    post_free(post);
}

static void launch(struct post *post)
{
    static const struct exchange_events events = {
        .headers = on_headers, .session = on_session, .message = on_message, .ended = on_ended};
    const struct http_transport *t = post->transport;
    post->has_session = t->session != NULL;
    post->exchange =
        exchange_start(t->options.loop, t->options.http, t->url, post->message, post->headers, &events, post);
}

/* Takes the reference to `message`. */
static struct post *post_start(struct http_transport *t, json_t *message, const json_t *headers)
{
    struct post *post = xmalloc(sizeof *post);
    *post = (struct post){.transport = t, .message = message, .headers = json_array()};
    json_each(headers, i, line)
        json_array_append(post->headers, line);
    if (str_equal(t->base.version, MCP_MODERN_VERSION))
        headers_add_standard(post->headers, message);
    LIST_INSERT_HEAD(&t->posts, post, link);
    if (!t->gate)
        launch(post);
    return post;
}

/* The transport's functions */

static void send_request(struct transport *base, struct request *request, const char *method, json_t *params,
                         const json_t *headers)
{
    struct http_transport *t = self(base);
    if (str_equal(method, "initialize"))
        str_assign(&t->session, NULL);
    request->id = ++t->last_id;
    request->next = t->requests;
    t->requests = request;
    json_t *message = json_pack("{s:s,s:I,s:s,s:o*}", "jsonrpc", "2.0", "id", (json_int_t)request->id,
                                "method", method, "params", params);
    post_start(t, message, headers)->id = request->id;
}

static void forget(struct transport *t, struct request *request)
{
    struct post *post = find_post(self(t), request->id);
    if (post)
        post_free(post);
    take_request(self(t), request->id);
}

static void notify(struct transport *t, const char *method, json_t *params)
{
    json_t *message = json_pack("{s:s,s:s,s:o*}", "jsonrpc", "2.0", "method", method, "params", params);
    struct post *post = post_start(self(t), message, NULL);
    if (!self(t)->gate && str_equal(method, "notifications/initialized"))
        self(t)->gate = post;
}

static void reply(struct transport *t, const json_t *id, json_t *result, json_t *error)
{
    post_start(self(t),
               json_pack("{s:s,s:O,s:o*,s:o*}", "jsonrpc", "2.0", "id", id, "result", result, "error", error),
               NULL);
}

static void start_listening(struct transport *base)
{
    struct http_transport *t = self(base);
    if (t->listener)
        post_free(t->listener);
    t->listener = post_start(t, NULL, NULL);
}

/* A courtesy, for which nothing waits. */
static void end_session(const struct http_transport *t)
{
    json_auto_t *lines = session_headers(t);
    AUTO_FREE const char **headers = borrow_strings(lines);
    struct http_request request = {.method = "DELETE", .url = t->url, .headers = headers};
    http_release(http_start(t->options.http, &request, &(struct http_events){0}, NULL));
}

static void destroy(struct transport *base)
{
    struct http_transport *t = self(base);
    for (struct post *post = LIST_FIRST(&t->posts), *next; post; post = next) {
        next = LIST_NEXT(post, link);
        post_free(post);
    }
    if (t->session)
        end_session(t);
    delay_stop(&t->delivery);
    json_decref(t->inbox);
    free(t->session);
    free(t);
}

struct transport *http_transport_new(const struct transport_options *options)
{
    static const struct transport_type type = {.request = send_request,
                                               .forget = forget,
                                               .notify = notify,
                                               .reply = reply,
                                               .listen = start_listening,
                                               .free = destroy,
                                               .forgetting_cancels = true};
    struct http_transport *t = xmalloc(sizeof *t);
    *t = (struct http_transport){.base.type = &type,
                                 .options = *options,
                                 .url = json_get_string(options->spec, "url"),
                                 .inbox = json_array()};
    return &t->base;
}
