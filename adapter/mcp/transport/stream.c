#include "mcp/transport/stream.h"

#include <string.h>
#include <strings.h>

#include "base/delay.h"
#include "base/sse.h"
#include "rpc/rpc.h"

enum { FAILED_RESUME_LIMIT = 3, DEFAULT_RETRY_MS = 1000, SHORTEST_RETRY_MS = 50 };

struct mcp_stream {
    const struct mcp_transport *transport;
    const struct mcp_stream_events *events;
    void *ctx;
    struct http_call *call;
    struct delay timer;
    struct buf body;
    struct sse sse;
    int status, failed_resumes;
    bool is_listener, is_sse, is_resumed, is_finishing;
};

static void send_http(struct mcp_stream *s, struct buf *body, const json_t *extra_headers);

static void end(struct mcp_stream *s, const char *why)
{
    json_auto_t *error = json_pack("{s:o}", "message", json_text(why));
    s->events->ended(s->ctx, 0, error);
}

static const char *status_advice(const struct mcp_stream *s)
{
    const int status = s->status;
    if ((status == 401 || status == 403) && !s->transport->auth)
        return "; give it a valid Authorization header, or none so that stet can sign in";
    if (status == 404 || status == 405)
        return "; check that the address is a streamable HTTP endpoint";
    return status / 100 == 3 ? "; stet follows no redirect, so give it the final address" : "";
}

static void end_refused(struct mcp_stream *s)
{
    json_auto_t *body = json_parse(buf_text(&s->body), s->body.length, NULL);
    const json_t *given = json_get(body, "error");
    const char *said = json_get_string(given, "message");
    json_t *message =
        json_textf("HTTP %d%s%s%s", s->status, said ? ", " : "", said ? said : "", status_advice(s));
    json_auto_t *error = json_pack("{s:o,s:O*,s:O*}", "message", message, "code", json_get(given, "code"),
                                   "data", json_get(given, "data"));
    s->events->ended(s->ctx, s->is_resumed ? 0 : s->status, error);
}

static void take_message(struct mcp_stream *s, const char *text, size_t length)
{
    json_auto_t *message = json_parse(text, length, NULL);
    if (json_is_object(message))
        s->events->message(s->ctx, message);
}

static void take_events(struct mcp_stream *s)
{
    for (struct sse_event event; sse_next(&s->sse, &event);)
        if (!*event.name || str_equal(event.name, "message"))
            take_message(s, event.data, event.length);
}

static void resume(void *ctx)
{
    struct mcp_stream *s = ctx;
    /* Half an event from the broken stream must not join the first of the next. */
    struct sse fresh = {.retry_ms = s->sse.retry_ms};
    buf_puts(&fresh.last_id, buf_text(&s->sse.last_id));
    sse_free(&s->sse);
    s->sse = fresh;
    s->is_resumed = true;
    s->failed_resumes++;
    json_auto_t *headers = json_array();
    if (fresh.last_id.length)
        json_array_append_new(headers, json_textf("Last-Event-ID: %s", buf_text(&fresh.last_id)));
    send_http(s, NULL, headers);
}

static bool resume_later(struct mcp_stream *s)
{
    if (s->is_finishing || s->failed_resumes >= FAILED_RESUME_LIMIT ||
        !(s->is_listener || s->sse.last_id.length))
        return false;
    int64_t wait_ms = s->sse.retry_ms ? s->sse.retry_ms : DEFAULT_RETRY_MS;
    delay_start(&s->timer, s->transport->context->host.loop,
                (double)(wait_ms < SHORTEST_RETRY_MS ? SHORTEST_RETRY_MS : wait_ms) / 1000, resume, s);
    return true;
}

static void on_head(void *ctx, int status)
{
    struct mcp_stream *s = ctx;
    const char *type = http_header(s->call, "Content-Type");
    s->status = status;
    s->is_sse = status == 200 && type && strncasecmp(type, "text/event-stream", 17) == 0;
    if (s->is_sse)
        s->failed_resumes = 0;
    s->events->head(s->ctx, status, s->call);
}

static void on_data(void *ctx, const char *bytes, size_t length)
{
    struct mcp_stream *s = ctx;
    struct error err;
    if (s->is_sse ? !sse_feed(&s->sse, bytes, length, &err) : s->body.length + length > RPC_LINE_LIMIT)
        end(s, "its answer is larger than 128 MiB");
    else if (s->is_sse)
        take_events(s);
    else
        buf_add(&s->body, bytes, length);
}

static void on_done(void *ctx, const struct error *err)
{
    struct mcp_stream *s = ctx;
    s->call = NULL;
    if (s->status >= 300) {
        end_refused(s);
        return;
    }
    if (!err && s->is_sse) {
        sse_finish(&s->sse);
        take_events(s);
    } else if (!err) {
        take_message(s, buf_text(&s->body), s->body.length);
    }
    if (!((err || s->is_sse) && resume_later(s)))
        end(s, err ? err->text : "its reply held no MCP answer");
}

static void send_http(struct mcp_stream *s, struct buf *body, const json_t *extra_headers)
{
    static const struct http_events events = {.head = on_head, .data = on_data, .done = on_done};
    json_auto_t *lines = s->events->headers(s->ctx);
    json_each(extra_headers, i, line)
        json_array_append(lines, line);
    json_array_append_new(
        lines, json_text(body ? "Accept: application/json, text/event-stream" : "Accept: text/event-stream"));
    if (body)
        json_array_append_new(lines, json_text("Content-Type: application/json"));
    AUTO_FREE const char **headers = mcp_spec_strings(lines);
    s->status = 0;
    s->is_sse = false;
    buf_clear(&s->body);
    s->call = http_start(
        s->transport->context->host.http,
        &(struct http_request){.url = s->transport->spec->url, .headers = headers, .body = body}, &events, s);
}

struct mcp_stream *mcp_stream_start(const struct mcp_transport *transport, const json_t *message,
                                    const json_t *headers, const struct mcp_stream_events *events, void *ctx)
{
    struct mcp_stream *s = xmalloc(sizeof *s);
    *s = (struct mcp_stream){.transport = transport, .events = events, .ctx = ctx, .is_listener = !message};
    AUTO_BUF struct buf body = {0};
    if (message)
        json_append(&body, message);
    send_http(s, message ? &body : NULL, headers);
    return s;
}

static void end_quietly(void *ctx)
{
    end(ctx, "nothing more was expected");
}

void mcp_stream_finish(struct mcp_stream *s)
{
    s->is_finishing = true;
    http_release(s->call);
    s->call = NULL;
    delay_soon(&s->timer, s->transport->context->host.loop, end_quietly, s);
}

void mcp_stream_free(struct mcp_stream *s)
{
    if (!s)
        return;
    http_abort(s->call);
    delay_stop(&s->timer);
    buf_free(&s->body);
    sse_free(&s->sse);
    free(s);
}
