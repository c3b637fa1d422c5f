#include "mcp/auth/fetch.h"

#include <string.h>

#include "base/secret.h"
#include "base/utf8.h"

enum { BODY_LIMIT = 1 << 20, STALL_SECONDS = 30, REASON_LIMIT = 200 };

/* Figma's registration endpoint refuses in plain text, so a body that is no page is shown as it is. */
static void describe_refusal(struct buf *out, int status, const json_t *body, const char *text)
{
    const char *code = json_get_string(body, "error"), *words = json_get_string(body, "error_description");
    AUTO_BUF struct buf reason = {0};
    if (code)
        buf_printf(&reason, "%s%s%s", code, words ? ": " : "", words ? words : "");
    else if (status / 100 == 2)
        buf_puts(&reason, "not a JSON object");
    else if (text[strspn(text, " \t\r\n")] != '<')
        buf_puts(&reason, text);
    secret_redact(&reason);
    buf_printf(out, "HTTP %d%s", status, reason.length ? ", " : "");
    utf8_append_line(out, buf_text(&reason), reason.length, REASON_LIMIT);
}

static void on_done(void *ctx, const struct error *err)
{
    struct mcp_fetch *fetch = ctx;
    AUTO_BUF struct buf text = fetch->body, problem = {0};
    json_auto_t *body = err ? NULL : json_parse(buf_text(&text), text.length, NULL);
    if (err)
        buf_puts(&problem, err->text);
    else if (fetch->status / 100 != 2 || !json_is_object(body))
        describe_refusal(&problem, fetch->status, body, buf_text(&text));
    struct mcp_fetch_result result = {
        .status = err ? 0 : fetch->status,
        .body = body,
        .location = !err && fetch->status / 100 == 3 ? http_header(fetch->call, "Location") : NULL,
        .problem = problem.data,
    };
    fetch->call = NULL;
    fetch->body = (struct buf){0};
    fetch->done(fetch->ctx, &result);
}

static void on_head(void *ctx, int status)
{
    struct mcp_fetch *fetch = ctx;
    fetch->status = status;
}

static void on_data(void *ctx, const char *bytes, size_t length)
{
    struct mcp_fetch *fetch = ctx;
    if (fetch->body.length + length <= BODY_LIMIT) {
        buf_add(&fetch->body, bytes, length);
        return;
    }
    struct error err;
    error_set(&err, ERR_TOO_LARGE, "its answer is larger than 1 MiB");
    http_abort(fetch->call);
    on_done(fetch, &err);
}

void mcp_fetch_start(struct mcp_fetch *fetch, struct http *http, struct mcp_fetch_request request,
                     mcp_fetch_fn *done, void *ctx)
{
    static const struct http_events events = {.head = on_head, .data = on_data, .done = on_done};
    AUTO_FREE char *type = request.body ? xasprintf("Content-Type: %s", request.type) : NULL;
    const char *headers[] = {"Accept: application/json", type, request.authorization, NULL};
    struct http_request sent = {
        .url = request.url, .headers = headers, .body = request.body, .stall_seconds = STALL_SECONDS};
    *fetch = (struct mcp_fetch){.done = done, .ctx = ctx};
    fetch->call = http_start(http, &sent, &events, fetch);
}

void mcp_fetch_stop(struct mcp_fetch *fetch)
{
    http_abort(fetch->call);
    fetch->call = NULL;
    buf_free(&fetch->body);
}
