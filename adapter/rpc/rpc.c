#include "rpc/rpc.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/delay.h"
#include "base/file.h"
#include "base/json_span.h"
#include "base/utf8.h"

enum {
    READ_SIZE = 64 * 1024,
    CONGESTED_AT = 256 * 1024,
    /* With this much output unread, only cancellations are acted on, and this much input is searched for
       them. */
    BACKLOG_LIMIT = 16 * 1024 * 1024,
};

/* A request of ours that has no answer yet. */
struct waiter {
    LIST_ENTRY(waiter) link;
    int64_t id;
    rpc_answer_fn *answer;
    void *ctx, *owned;
};

struct rpc {
    struct ev_loop *loop;
    const struct rpc_events *events;
    void *ctx;
    ev_io reader, writer;
    int in_flags, out_flags;
    struct delay flush, resume;
    struct buf input, output, *detour;
    size_t scanned;  /* input that is known to hold no newline */
    size_t searched; /* input that was searched for cancellations */
    size_t written;  /* output that is already sent */
    LIST_HEAD(, waiter) waiters;
    int64_t last_id;
    bool skipping; /* inside a line that was too long */
    bool paused, held, at_eof, ended, broken;
    bool delivering, freed;
};

static size_t backlog(const struct rpc *rpc)
{
    return rpc->output.length - rpc->written;
}

static bool is_listening(const struct rpc *rpc)
{
    return !rpc->freed && !rpc->paused;
}

/* Only a peer that we answer can make the backlog grow by talking. */
static bool is_backlogged(const struct rpc *rpc)
{
    return !rpc->events->garbage && backlog(rpc) > BACKLOG_LIMIT;
}

/* Output */

static void write_some(struct rpc *rpc)
{
    while (backlog(rpc) && !rpc->broken) {
        ssize_t count = write(rpc->writer.fd, rpc->output.data + rpc->written, backlog(rpc));
        if (count >= 0)
            rpc->written += (size_t)count;
        else if (errno == EAGAIN)
            break;
        else if (errno != EINTR)
            rpc->broken = true;
    }
    if (rpc->broken)
        rpc->written = rpc->output.length;
    if (rpc->written >= backlog(rpc)) {
        buf_drop_front(&rpc->output, rpc->written);
        rpc->written = 0;
    }
}

static void deliver(void *ctx);

static void flush(void *ctx)
{
    struct rpc *rpc = ctx;
    if (rpc->held) {
        ev_io_stop(rpc->loop, &rpc->writer);
        return;
    }
    bool was_broken = rpc->broken, was_backlogged = is_backlogged(rpc);
    write_some(rpc);
    if (was_backlogged || !ev_is_active(&rpc->reader))
        delay_soon(&rpc->resume, rpc->loop, deliver, rpc);
    if (backlog(rpc)) {
        ev_io_start(rpc->loop, &rpc->writer);
        return;
    }
    ev_io_stop(rpc->loop, &rpc->writer);
    void (*event)(void *) = rpc->broken && !was_broken ? rpc->events->broken : rpc->events->drained;
    if (event)
        event(rpc->ctx);
}

static void on_writable(struct ev_loop *loop, ev_io *writer, int events)
{
    (void)loop, (void)events;
    flush(writer->data);
}

struct buf *rpc_output(struct rpc *rpc)
{
    /* One write carries everything that this pass of the loop has to say. */
    if (!ev_is_active(&rpc->writer) && !delay_is_waiting(&rpc->flush))
        delay_soon(&rpc->flush, rpc->loop, flush, rpc);
    return &rpc->output;
}

void rpc_hurry(struct rpc *rpc)
{
    const ssize_t count =
        rpc->held ? 0 : write(rpc->writer.fd, rpc->output.data + rpc->written, backlog(rpc));
    rpc->written +=
        count > 0 ? (size_t)count : 0; /* the flush that is due deals with the rest, and with failure */
}

void rpc_set_detour(struct rpc *rpc, struct buf *detour)
{
    rpc->detour = detour;
}

void rpc_set_held(struct rpc *rpc, bool held)
{
    rpc->held = held;
    if (!held)
        rpc_output(rpc);
}

static void send_message(struct rpc *rpc, const json_t *id, const char *method, const char *key,
                         json_t *value)
{
    struct buf *out = rpc->detour ? rpc->detour : rpc_output(rpc);
    buf_puts(out, "{\"jsonrpc\":\"2.0\"");
    if (id) {
        buf_puts(out, ",\"id\":");
        json_append(out, id);
    }
    if (method) {
        buf_puts(out, ",\"method\":");
        json_append_string(out, method, strlen(method));
    }
    if (value) {
        buf_printf(out, ",\"%s\":", key);
        json_append(out, value);
    }
    buf_puts(out, "}\n");
    json_decref(value);
}

void rpc_notify(struct rpc *rpc, const char *method, json_t *params)
{
    send_message(rpc, NULL, method, "params", params);
}

int64_t rpc_request(struct rpc *rpc, const char *method, json_t *params, rpc_answer_fn *answer, void *ctx)
{
    struct waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){.id = ++rpc->last_id, .answer = answer, .ctx = ctx};
    LIST_INSERT_HEAD(&rpc->waiters, waiter, link);
    json_auto_t *id = json_integer(waiter->id);
    send_message(rpc, id, method, "params", params);
    if (rpc->at_eof)
        delay_soon(&rpc->resume, rpc->loop, deliver, rpc);
    return waiter->id;
}

void rpc_reply(struct rpc *rpc, const json_t *id, json_t *result)
{
    send_message(rpc, id, NULL, "result", result ? result : json_null());
}

void rpc_reply_error(struct rpc *rpc, const json_t *id, json_t *error)
{
    send_message(rpc, id ? id : json_null(), NULL, "error", error);
}

bool rpc_is_congested(const struct rpc *rpc)
{
    return backlog(rpc) > CONGESTED_AT;
}

bool rpc_has_output(const struct rpc *rpc)
{
    return backlog(rpc) > 0;
}

bool rpc_reader_is_gone(const struct rpc *rpc)
{
    struct pollfd out = {.fd = rpc->writer.fd, .events = POLLOUT};
    return rpc->broken || (poll(&out, 1, 0) == 1 && out.revents & (POLLERR | POLLHUP));
}

/* Input */

static struct waiter *take_waiter(struct rpc *rpc, int64_t id)
{
    struct waiter *waiter;
    LIST_FOREACH(waiter, &rpc->waiters, link) {
        if (waiter->id == id) {
            LIST_REMOVE(waiter, link);
            break;
        }
    }
    return waiter;
}

static void waiter_free(struct waiter **waiter)
{
    if (*waiter)
        free((*waiter)->owned);
    free(*waiter);
}

void rpc_forget(struct rpc *rpc, int64_t request)
{
    struct waiter *waiter = take_waiter(rpc, request);
    waiter_free(&waiter);
}

void rpc_hand_over(struct rpc *rpc, int64_t request, rpc_answer_fn *answer, void *ctx)
{
    rpc_forget(rpc, request);
    struct waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){.id = request, .answer = answer, .ctx = ctx, .owned = ctx};
    LIST_INSERT_HEAD(&rpc->waiters, waiter, link);
}

static void answer_waiter(struct rpc *rpc, const json_t *id, const json_t *result, const json_t *error)
{
    int64_t number;
    CLEANUP(waiter_free) struct waiter *waiter = json_to_int(id, &number) ? take_waiter(rpc, number) : NULL;
    if (waiter)
        waiter->answer(waiter->ctx, error ? NULL : result ? result : json_null(), error);
}

static bool is_usable_id(const json_t *id)
{
    return json_is_string(id) || json_is_number(id);
}

static void refuse(struct rpc *rpc, struct span line, const json_t *id, const struct error *why)
{
    if (rpc->events->garbage)
        rpc->events->garbage(rpc->ctx, line.start, line.length, why);
    else
        rpc_reply_error(rpc, is_usable_id(id) ? id : NULL, rpc_error_from(why));
}

/* A line past a limit is not parsed, but its id is usually near the start, and someone waits on it. */
static void refuse_too_large(struct rpc *rpc, struct span line, const struct error *why)
{
    struct span id_text = span_member(line, "id"), key, value;
    json_auto_t *id = json_parse(id_text.start, id_text.length, NULL);
    bool is_answer = false;
    if (!span_member(line, "method").start) {
        struct span_cursor members = span_enter(line);
        for (bool more = true; more && !is_answer;
             is_answer = span_is(key, "result") || span_is(key, "error")) {
            key = (struct span){0};
            more = span_next(&members, &key, &value);
        }
    }
    json_auto_t *error = rpc_error_from(why);
    if (is_answer)
        answer_waiter(rpc, id, NULL, error);
    else
        refuse(rpc, line, id, why);
}

/* Returns the message if it is a call, and deals with anything else. */
static json_t *take_line(struct rpc *rpc, struct span line)
{
    if (utf8_is_blank(line.start, line.length) ||
        (rpc->events->line && rpc->events->line(rpc->ctx, line.start, line.length)))
        return NULL;
    struct error why;
    json_auto_t *message = json_parse(line.start, line.length, &why);
    if (!message) {
        if (why.kind == ERR_TOO_LARGE)
            refuse_too_large(rpc, line, &why);
        else
            refuse(rpc, line, NULL, &why);
        return NULL;
    }
    const json_t *id = json_object_get(message, "id"), *result = json_object_get(message, "result");
    const json_t *error = json_get(message, "error");
    const char *method = json_get_string(message, "method");
    if (!method && id && (result || error)) {
        answer_waiter(rpc, id, result, error);
    } else if (method && json_member_is(message, "jsonrpc", "2.0") &&
               (!id || json_is_null(id) || is_usable_id(id))) {
        return json_incref(message);
    } else {
        error_set(&why, ERR_INVALID_REQUEST,
                  "Send one JSON-RPC 2.0 object a line, with \"jsonrpc\" and \"method\".");
        refuse(rpc, line, id, &why);
    }
    return NULL;
}

static void refuse_long_line(struct rpc *rpc, struct span line)
{
    struct error why;
    error_set(&why, ERR_TOO_LARGE, "A message may be at most 128 MiB; send less at a time.");
    why.number = RPC_LINE_LIMIT;
    refuse_too_large(rpc, line, &why);
}

static void drop_input(struct rpc *rpc, size_t *taken)
{
    buf_drop_front(&rpc->input, *taken);
    rpc->scanned -= *taken;
    rpc->searched = rpc->searched > *taken ? rpc->searched - *taken : 0;
    *taken = 0;
}

static void dispatch(struct rpc *rpc, const json_t *call)
{
    if (call)
        rpc->events->call(rpc->ctx, json_object_get(call, "id"), json_get_string(call, "method"),
                          json_get(call, "params"));
}

static void take_lines(struct rpc *rpc)
{
    size_t start = 0;
    while (is_listening(rpc) && !is_backlogged(rpc) && rpc->scanned < rpc->input.length) {
        const char *data = rpc->input.data;
        const char *newline = memchr(data + rpc->scanned, '\n', rpc->input.length - rpc->scanned);
        size_t end = newline ? (size_t)(newline - data) : rpc->input.length;
        struct span line = {data + start, end - start};
        rpc->scanned = newline ? end + 1 : end;
        if (!rpc->skipping && line.length > RPC_LINE_LIMIT) {
            rpc->skipping = true;
            refuse_long_line(rpc, line);
        }
        json_auto_t *call = newline && !rpc->skipping ? take_line(rpc, line) : NULL;
        if (newline || rpc->skipping)
            start = rpc->scanned;
        if (newline)
            rpc->skipping = false;
        if (start == rpc->input.length) /* a huge line is freed before its handler makes copies of its own */
            drop_input(rpc, &start);
        dispatch(rpc, call);
    }
    drop_input(rpc, &start);
}

/* The lines stay in the input, so each is delivered again in its place: it may be meant for a request that
 * waits before it. */
static void take_cancellations(struct rpc *rpc)
{
    while (is_listening(rpc) && rpc->searched < rpc->input.length) {
        const char *start = rpc->input.data + rpc->searched;
        const char *newline = memchr(start, '\n', rpc->input.length - rpc->searched);
        if (!newline)
            return;
        struct span line = {start, (size_t)(newline - start)}, method = span_member(line, "method");
        rpc->searched += line.length + 1;
        if (method.start && memmem(method.start, method.length, "/cancel", strlen("/cancel")) &&
            !span_member(line, "id").start) {
            json_auto_t *call = take_line(rpc, line);
            dispatch(rpc, call);
        }
    }
}

static void end_input(struct rpc *rpc)
{
    struct error why;
    error_set(&why, ERR_AGENT, "The connection closed before an answer came.");
    json_auto_t *error = rpc_error_from(&why);
    while (!LIST_EMPTY(&rpc->waiters) && !rpc->freed) {
        CLEANUP(waiter_free) struct waiter *waiter = take_waiter(rpc, LIST_FIRST(&rpc->waiters)->id);
        waiter->answer(waiter->ctx, NULL, error);
    }
    if (!rpc->ended && !rpc->freed) {
        rpc->ended = true;
        rpc->events->ended(rpc->ctx);
    }
}

static void deliver(void *ctx)
{
    struct rpc *rpc = ctx;
    rpc->delivering = true;
    take_lines(rpc);
    if (is_backlogged(rpc))
        take_cancellations(rpc);
    if (rpc_has_ended(rpc))
        end_input(rpc);
    rpc->delivering = false;
    if (rpc->freed)
        rpc_free(rpc);
    else if (is_listening(rpc) && !rpc->at_eof && !(is_backlogged(rpc) && rpc->input.length > BACKLOG_LIMIT))
        ev_io_start(rpc->loop, &rpc->reader);
    else
        ev_io_stop(rpc->loop, &rpc->reader);
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)loop, (void)events;
    struct rpc *rpc = reader->data;
    ssize_t count = file_read_some(reader->fd, &rpc->input, READ_SIZE);
    if (count == 0 || (count < 0 && errno != EAGAIN)) {
        rpc->at_eof = true;
        buf_putc(&rpc->input, '\n'); /* a last line counts without its newline */
    }
    deliver(rpc);
}

bool rpc_has_input(const struct rpc *rpc)
{
    struct pollfd in = {.fd = rpc->reader.fd, .events = POLLIN};
    return rpc->scanned < rpc->input.length || (poll(&in, 1, 0) == 1 && in.revents & POLLIN && !rpc->at_eof);
}

bool rpc_has_ended(const struct rpc *rpc)
{
    return rpc->at_eof && !rpc->input.length;
}

void rpc_set_paused(struct rpc *rpc, bool paused)
{
    if (rpc->paused != paused)
        delay_soon(&rpc->resume, rpc->loop, deliver, rpc);
    rpc->paused = paused;
}

/* Lifetime */

struct rpc *rpc_new(struct ev_loop *loop, int in, int out, const struct rpc_events *events, void *ctx)
{
    struct rpc *rpc = xmalloc(sizeof *rpc);
    *rpc = (struct rpc){.loop = loop, .events = events, .ctx = ctx, .reader.data = rpc, .writer.data = rpc};
    rpc->in_flags = fcntl(in, F_GETFL);
    rpc->out_flags = fcntl(out, F_GETFL);
    fcntl(in, F_SETFL, rpc->in_flags | O_NONBLOCK);
    fcntl(out, F_SETFL, rpc->out_flags | O_NONBLOCK);
    ev_io_init(&rpc->reader, on_readable, in, EV_READ);
    ev_io_init(&rpc->writer, on_writable, out, EV_WRITE);
    ev_io_start(loop, &rpc->reader);
    return rpc;
}

void rpc_free(struct rpc *rpc)
{
    if (!rpc)
        return;
    rpc->freed = true;
    if (rpc->delivering)
        return;
    write_some(rpc);
    delay_stop(&rpc->flush);
    delay_stop(&rpc->resume);
    ev_io_stop(rpc->loop, &rpc->reader);
    ev_io_stop(rpc->loop, &rpc->writer);
    /* The mode belongs to every process that shares the descriptor, such as the user's shell. */
    fcntl(rpc->reader.fd, F_SETFL, rpc->in_flags);
    fcntl(rpc->writer.fd, F_SETFL, rpc->out_flags);
    close(rpc->reader.fd);
    close(rpc->writer.fd);
    while (!LIST_EMPTY(&rpc->waiters))
        rpc_forget(rpc, LIST_FIRST(&rpc->waiters)->id);
    buf_free(&rpc->input);
    buf_free(&rpc->output);
    free(rpc);
}
