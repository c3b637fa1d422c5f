/* A server that is a child process. */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/delay.h"
#include "base/file.h"
#include "base/log.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "mcp/redact.h"
#include "mcp/transport/transport.h"
#include "rpc/rpc.h"

enum { LOG_READ_SIZE = 16 * 1024, LOG_LINE_LIMIT = 64 * 1024 };
static const double STOP_GRACE_SECONDS = 2;
/* The exit, the end of stdout and the end of stderr come in any order, and one may never come: a server
 * can close its stdout and live on, or leave a child behind that holds the pipes. */
static const double CLOSE_WAIT_SECONDS = 0.25;

extern char **environ; /* NOLINT(readability-redundant-declaration): not every unistd.h has it */

struct stdio_transport {
    struct mcp_transport base;
    struct child *child;
    struct rpc *rpc;
    ev_io log_reader;
    struct buf log, last_line;
    struct delay closing;
    int status;
    bool exited, output_ended;
};

static struct stdio_transport *self(struct mcp_transport *t)
{
    return (struct stdio_transport *)t;
}

/* Noticing that the server is gone */

static void report_closed(void *ctx)
{
    struct stdio_transport *t = ctx;
    AUTO_BUF struct buf why = {0};
    if (!t->exited)
        buf_puts(&why, "closed its connection");
    else if (WIFSIGNALED(t->status))
        buf_printf(&why, "was ended by signal %d", WTERMSIG(t->status));
    else
        buf_printf(&why, "exited with status %d", WEXITSTATUS(t->status));
    if (t->last_line.length)
        buf_printf(&why, " after saying \"%s\"", buf_text(&t->last_line));
    t->base.events->closed(t->base.ctx, buf_text(&why));
}

static void close_soon(struct stdio_transport *t)
{
    if (t->exited && t->output_ended && !ev_is_active(&t->log_reader))
        delay_soon(&t->closing, t->base.context->host.loop, report_closed, t);
    else if (!delay_is_waiting(&t->closing))
        delay_start(&t->closing, t->base.context->host.loop, CLOSE_WAIT_SECONDS, report_closed, t);
}

static void on_exited(void *ctx, int status)
{
    struct stdio_transport *t = ctx;
    t->exited = true;
    t->status = status;
    close_soon(t);
}

static void on_ended(void *ctx)
{
    struct stdio_transport *t = ctx;
    t->output_ended = true;
    close_soon(t);
}

static void on_broken(void *ctx)
{
    close_soon(ctx);
}

/* The server's log */

static void log_line(struct stdio_transport *t, const char *line, size_t length)
{
    if (utf8_is_blank(line, length))
        return;
    buf_clear(&t->last_line);
    mcp_redact_diagnostic(&t->last_line, t->base.spec, line, length);
    log_debug("mcp %s: %s", t->base.spec->name, buf_text(&t->last_line));
}

static void log_whole_lines(struct stdio_transport *t)
{
    const char *start = buf_text(&t->log), *at = start, *end = start + t->log.length;
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1)
        log_line(t, at, (size_t)(newline - at));
    buf_drop_front(&t->log, (size_t)(at - start));
    /* Only the start of a long line is shown, so its end can go. */
    if (t->log.length > LOG_LINE_LIMIT)
        buf_truncate(&t->log, LOG_LINE_LIMIT);
}

static void on_log_readable(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)events;
    struct stdio_transport *t = reader->data;
    ssize_t count = file_read_some(reader->fd, &t->log, LOG_READ_SIZE);
    if (count == 0 || (count < 0 && errno != EAGAIN)) {
        buf_putc(&t->log, '\n');
        ev_io_stop(loop, reader);
        if (t->exited)
            close_soon(t);
    }
    log_whole_lines(t);
}

static void on_garbage(void *ctx, const char *line, size_t length, const struct error *why)
{
    (void)why;
    log_line(ctx, line, length < LOG_LINE_LIMIT ? length : LOG_LINE_LIMIT);
}

/* Messages */

static void on_call(void *ctx, const json_t *id, const char *method, const json_t *params)
{
    struct stdio_transport *t = ctx;
    t->base.events->call(t->base.ctx, id, method, params);
}

static void on_answer(void *ctx, const json_t *result, const json_t *error)
{
    struct mcp_request *request = ctx;
    /* rpc.c made this error up because the input ended. `closed` follows, with a better reason. */
    if (rpc_has_ended(self(request->transport)->rpc))
        return;
    request->id = 0;
    request->answer(request->ctx, result, error ? &(struct mcp_failure){MCP_FAILURE_REFUSED, error} : NULL);
}

static void send_request(struct mcp_transport *t, struct mcp_request *request, const char *method,
                         json_t *params, const json_t *headers)
{
    (void)headers;
    request->transport = t;
    request->id = rpc_request(self(t)->rpc, method, params, on_answer, request);
}

static void forget(struct mcp_transport *t, struct mcp_request *request)
{
    rpc_forget(self(t)->rpc, request->id);
    request->id = 0;
}

static void notify(struct mcp_transport *t, const char *method, json_t *params)
{
    rpc_notify(self(t)->rpc, method, params);
}

static void reply(struct mcp_transport *t, const json_t *id, json_t *result, json_t *error)
{
    if (error)
        rpc_reply_error(self(t)->rpc, id, error);
    else
        rpc_reply(self(t)->rpc, id, result);
}

/* Lifetime */

static void destroy(struct mcp_transport *base)
{
    struct stdio_transport *t = self(base);
    rpc_free(t->rpc);
    child_end(t->child, STOP_GRACE_SECONDS);
    delay_stop(&t->closing);
    ev_io_stop(t->base.context->host.loop, &t->log_reader);
    close(t->log_reader.fd);
    buf_free(&t->log);
    buf_free(&t->last_line);
    free(t);
}

/* "NAME=value" strings: the server's own, and stet's less its keys. */
static json_t *environment_for(const struct mcp_spec *spec)
{
    json_t *variables = json_array(), *own = (json_t *)spec->values, *value;
    for (char **entry = environ; *entry; entry++) {
        size_t name_length = strcspn(*entry, "=");
        AUTO_FREE char *name = xmemdup(*entry, name_length);
        if ((*entry)[name_length] && !json_get(own, name) && !secret_is_in_variable(*entry))
            json_array_append_new(variables, json_string_nocheck(*entry));
    }
    const char *name;
    json_object_foreach(own, name, value)
        json_array_append_new(variables, json_textf("%s=%s", name, json_string_value(value)));
    return variables;
}

static struct child *start_child(struct stdio_transport *t, struct child_pipes *pipes, struct error *err)
{
    const struct mcp_spec *spec = t->base.spec;
    json_auto_t *words = json_pack("[s]", spec->command);
    json_array_extend(words, (json_t *)spec->args);
    json_auto_t *variables = environment_for(spec);
    AUTO_FREE const char **argv = mcp_spec_strings(words);
    AUTO_FREE const char **env = mcp_spec_strings(variables);
    struct child_options options = {
        .argv = argv, .env = env, .cwd = spec->cwd, .pipe_stdin = true, .stderr_to = CHILD_STDERR_PIPE};
    return child_start(t->base.context->host.loop, &options, pipes, on_exited, t, err);
}

struct mcp_transport *mcp_transport_new_stdio(const struct mcp_transport *base, struct error *err)
{
    static const struct mcp_transport_type type = {
        .request = send_request, .forget = forget, .notify = notify, .reply = reply, .free = destroy};
    static const struct rpc_events events = {
        .call = on_call, .ended = on_ended, .broken = on_broken, .garbage = on_garbage};

    struct stdio_transport *t = xmalloc(sizeof *t);
    *t = (struct stdio_transport){.base = *base, .log_reader.data = t};
    t->base.type = &type;
    struct child_pipes pipes;
    t->child = start_child(t, &pipes, err);
    if (!t->child) {
        free(t);
        return NULL;
    }
    t->rpc = rpc_new(base->context->host.loop, pipes.out, pipes.in, &events, t);
    ev_io_init(&t->log_reader, on_log_readable, pipes.err, EV_READ);
    ev_io_start(base->context->host.loop, &t->log_reader);
    return &t->base;
}
