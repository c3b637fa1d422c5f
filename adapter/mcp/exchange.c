#include "mcp/exchange.h"

#include <string.h>
#include <strings.h>

#include "base/delay.h"
#include "base/sse.h"
#include "mcp/spec.h"
#include "rpc/rpc.h"

enum { FRUITLESS_RESUMES_LIMIT = 3, DEFAULT_RETRY_MS = 1000, SHORTEST_RETRY_MS = 50 };

struct exchange {
    struct ev_loop *loop;
    struct http *http;
    const char *url;
    const struct exchange_events *events;
    void *ctx;
    struct http_call *call;
    struct delay timer;
    struct buf body;
    struct sse sse;
    int status, fruitless_resumes;
    bool is_listener, is_stream, is_resumed, is_winding_down;
};

static void send_http(struct exchange *x, struct buf *body, const json_t *extra_headers);

static void end(struct exchange *x, const char *why)
{
    json_auto_t *error = json_pack("{s:o}", "message", json_text(why));
    x->events->ended(x->ctx, 0, error);
}

static const char *status_advice(int status)
{
    if (status == 401 || status == 403)
        return "; give it a valid Authorization header (stet does not sign in with OAuth)";
    if (status == 404 || status == 405)
        return "; check that the address is a streamable HTTP endpoint";
    return status / 100 == 3 ? "; stet follows no redirect, so give it the final address" : "";
}

static void end_refused(struct exchange *x)
{
    json_auto_t *body = json_parse(buf_text(&x->body), x->body.length, NULL);
    const json_t *given = json_get(body, "error");
    const char *said = json_get_string(given, "message");
    json_t *message =
        json_textf("HTTP %d%s%s%s", x->status, said ? ", " : "", said ? said : "", status_advice(x->status));
    json_auto_t *error = json_pack("{s:o,s:O*,s:O*}", "message", message, "code", json_get(given, "code"),
                                   "data", json_get(given, "data"));
    x->events->ended(x->ctx, x->is_resumed ? 0 : x->status, error);
}

static void take_message(struct exchange *x, const char *text, size_t length)
{
    json_auto_t *message = json_parse(text, length, NULL);
    if (json_is_object(message))
        x->events->message(x->ctx, message);
}

static void take_events(struct exchange *x)
{
    for (struct sse_event event; sse_next(&x->sse, &event);)
        if (!*event.name || str_equal(event.name, "message"))
            take_message(x, event.data, event.length);
}

static void resume(void *ctx)
{
    struct exchange *x = ctx;
    /* Half an event from the broken stream must not join the first of the next. */
    struct sse fresh = {.retry_ms = x->sse.retry_ms};
    buf_puts(&fresh.last_id, buf_text(&x->sse.last_id));
    sse_free(&x->sse);
    x->sse = fresh;
    x->is_resumed = true;
    x->fruitless_resumes++;
    json_auto_t *headers = json_array();
    if (fresh.last_id.length)
        json_array_append_new(headers, json_textf("Last-Event-ID: %s", buf_text(&fresh.last_id)));
    send_http(x, NULL, headers);
}

static bool resume_later(struct exchange *x)
{
    if (x->is_winding_down || x->fruitless_resumes >= FRUITLESS_RESUMES_LIMIT ||
        !(x->is_listener || x->sse.last_id.length))
        return false;
    int64_t wait_ms = x->sse.retry_ms ? x->sse.retry_ms : DEFAULT_RETRY_MS;
    delay_start(&x->timer, x->loop,
                (double)(wait_ms < SHORTEST_RETRY_MS ? SHORTEST_RETRY_MS : wait_ms) / 1000, resume, x);
    return true;
}

static void on_head(void *ctx, int status)
{
    struct exchange *x = ctx;
    const char *type = http_header(x->call, "Content-Type"),
               *session = http_header(x->call, "Mcp-Session-Id");
    x->status = status;
    x->is_stream = status == 200 && type && strncasecmp(type, "text/event-stream", 17) == 0;
    if (x->is_stream)
        x->fruitless_resumes = 0;
    if (status == 200 && session)
        x->events->session(x->ctx, session);
}

static void on_data(void *ctx, const char *bytes, size_t length)
{
    struct exchange *x = ctx;
    struct error err;
    if (x->is_stream ? !sse_feed(&x->sse, bytes, length, &err) : x->body.length + length > RPC_LINE_LIMIT)
        end(x, "its answer is larger than 128 MiB");
    else if (x->is_stream)
        take_events(x);
    else
        buf_add(&x->body, bytes, length);
}

static void on_done(void *ctx, const struct error *err)
{
    struct exchange *x = ctx;
    x->call = NULL;
    if (x->status >= 300) {
        end_refused(x);
        return;
    }
    if (!err && x->is_stream) {
        sse_finish(&x->sse);
        take_events(x);
    } else if (!err) {
        take_message(x, buf_text(&x->body), x->body.length);
    }
    if (!((err || x->is_stream) && resume_later(x)))
        end(x, err ? err->text : "its reply held no MCP answer");
}

static void send_http(struct exchange *x, struct buf *body, const json_t *extra_headers)
{
    static const struct http_events events = {.head = on_head, .data = on_data, .done = on_done};
    json_auto_t *lines = x->events->headers(x->ctx);
    json_each(extra_headers, i, line)
        json_array_append(lines, line);
    json_array_append_new(
        lines, json_text(body ? "Accept: application/json, text/event-stream" : "Accept: text/event-stream"));
    if (body)
        json_array_append_new(lines, json_text("Content-Type: application/json"));
    AUTO_FREE const char **headers = borrow_strings(lines);
    x->status = 0;
    x->is_stream = false;
    buf_clear(&x->body);
    x->call = http_start(x->http, &(struct http_request){.url = x->url, .headers = headers, .body = body},
                         &events, x);
}

struct exchange *exchange_start(struct ev_loop *loop, struct http *http, const char *url,
                                const json_t *message, const json_t *headers,
                                const struct exchange_events *events, void *ctx)
{
    struct exchange *x = xmalloc(sizeof *x);
    *x = (struct exchange){
        .loop = loop, .http = http, .url = url, .events = events, .ctx = ctx, .is_listener = !message};
    AUTO_BUF struct buf body = {0};
    if (message)
        json_append(&body, message);
    send_http(x, message ? &body : NULL, headers);
    return x;
}

static void end_quietly(void *ctx)
{
    end(ctx, "nothing more was expected");
}

void exchange_wind_down(struct exchange *x)
{
    x->is_winding_down = true;
    http_release(x->call);
    x->call = NULL;
    delay_soon(&x->timer, x->loop, end_quietly, x);
}

void exchange_free(struct exchange *x)
{
    if (!x)
        return;
    http_abort(x->call);
    delay_stop(&x->timer);
    buf_free(&x->body);
    sse_free(&x->sse);
    free(x);
}
