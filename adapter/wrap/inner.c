#include "wrap/inner.h"

#include <signal.h>
#include <sys/queue.h>
#include <sys/wait.h>

#include "base/child.h"
#include "base/delay.h"
#include "base/log.h"
#include "base/path.h"
#include "base/utf8.h"

enum { LOGGED_BYTES = 500 };

/* How long the exit waits for the end of output or the reverse, and how long an agent has to leave. */
static const double linger_seconds = 0.5, grace_seconds = 2;

struct inner_pending {
    TAILQ_ENTRY(inner_pending) link;
    struct inner *inner;
    char *method;
    json_t *params, *origin;
    rpc_answer_fn *answer;
    void *ctx;
    int64_t id; /* 0 until it is sent */
};

struct inner {
    struct ev_loop *loop;
    const char *const *argv;
    const struct inner_events *events;
    void *ctx;
    json_t *greeting, *welcome;
    json_t *settings; /* [{key, method, params}], in the order in which they were last made */
    size_t repeated;  /* how many of them this process was sent */

    enum { STOPPED, STARTING, READY, DISCONNECTED } state;
    struct child *child;
    struct rpc *rpc;
    bool has_exited;
    int status;
    TAILQ_HEAD(, inner_pending) pending; /* oldest first */
    struct delay step, linger;
};

static void pending_free(struct inner_pending *pending)
{
    free(pending->method);
    json_decref(pending->params);
    json_decref(pending->origin);
    free(pending);
}

static void settle(struct inner_pending *pending, const json_t *result, const json_t *error)
{
    TAILQ_REMOVE(&pending->inner->pending, pending, link);
    if (pending->answer)
        pending->answer(pending->ctx, result, error);
    pending_free(pending);
}

/* Ending */

static void start(void *ctx);

/* What an answer asks for anew goes to the next process. */
static void fail_pending(struct inner *inner, const json_t *error)
{
    struct inner_pending *pending;
    TAILQ_FOREACH(pending, &inner->pending, link)
        pending->id = -1;
    while ((pending = TAILQ_FIRST(&inner->pending)) && pending->id == -1)
        settle(pending, NULL, error);
}

static void hang_up(struct inner *inner)
{
    delay_stop(&inner->step);
    delay_stop(&inner->linger);
    rpc_free(inner->rpc);
    inner->rpc = NULL;
    inner->events->ended(inner->ctx);
}

static void stop(struct inner *inner, const json_t *error)
{
    child_end(inner->child, grace_seconds);
    inner->child = NULL;
    inner->state = STOPPED;
    hang_up(inner);
    fail_pending(inner, error);
}

static void stop_with(struct inner *inner, const struct error *err)
{
    struct error agents = *err;
    agents.kind = ERR_AGENT;
    json_auto_t *error = rpc_error_from(&agents);
    log_warn("%s", err->text);
    stop(inner, error);
}

static void report_end(void *ctx)
{
    struct inner *inner = ctx;
    AUTO_FREE char *how = !inner->has_exited ? xstrdup("closed its connection")
                          : WIFSIGNALED(inner->status)
                              ? xasprintf("was ended by signal %d", WTERMSIG(inner->status))
                              : xasprintf("exited with status %d", WEXITSTATUS(inner->status));
    struct error err;
    error_set(&err, ERR_AGENT, "The agent %.300s %s%s.", inner->argv[0], how,
              inner->state == READY ? ". What it had said is kept, and the next prompt starts it again"
                                    : " as it started; check that the command serves ACP");
    stop_with(inner, &err);
}

static void on_ended(void *ctx)
{
    struct inner *inner = ctx;
    delay_start(&inner->linger, inner->loop, inner->has_exited ? 0 : linger_seconds, report_end, inner);
}

/* Its own children may keep the pipe open. What it wrote is read to the end all the same. */
static void report_end_once_read(void *ctx)
{
    struct inner *inner = ctx;
    if (rpc_has_input(inner->rpc))
        delay_start(&inner->linger, inner->loop, linger_seconds, report_end_once_read, inner);
    else
        report_end(inner);
}

static void on_exit_of_child(void *ctx, int status)
{
    struct inner *inner = ctx;
    inner->has_exited = true;
    inner->status = status;
    if (!inner->rpc)
        ev_break(inner->loop, EVBREAK_ALL);
    else if (rpc_has_ended(inner->rpc))
        on_ended(inner);
    else
        delay_start(&inner->linger, inner->loop, linger_seconds, report_end_once_read, inner);
}

static void on_broken(void *ctx)
{
    struct inner *inner = ctx;
    if (!delay_is_waiting(&inner->linger))
        delay_start(&inner->linger, inner->loop, linger_seconds, report_end_once_read, inner);
}

/* Sending */

static void on_answer(void *ctx, const json_t *result, const json_t *error)
{
    struct inner_pending *pending = ctx;
    if (!rpc_has_ended(pending->inner->rpc)) /* else report_end has the better words */
        settle(pending, result, error);
}

static void transmit(struct inner_pending *pending)
{
    struct rpc *rpc = pending->inner->rpc;
    json_t *params = pending->params;
    pending->params = NULL;
    if (pending->answer) {
        pending->id = rpc_request(rpc, pending->method, params, on_answer, pending);
    } else {
        rpc_notify(rpc, pending->method, params);
        settle(pending, NULL, NULL);
    }
}

static void send_waiting(void *ctx)
{
    struct inner *inner = ctx;
    for (struct inner_pending *pending = TAILQ_FIRST(&inner->pending); pending;) {
        if (pending->id) {
            pending = TAILQ_NEXT(pending, link);
            continue;
        }
        if (pending->method)
            transmit(pending);
        else
            settle(pending, inner->welcome, NULL);
        pending = TAILQ_FIRST(&inner->pending); /* an answer may have changed the list */
    }
}

void inner_send(struct inner *inner, struct inner_request request)
{
    if (!request.answer && !inner->rpc) {
        json_decref(request.params);
        return;
    }
    struct inner_pending *pending = xmalloc(sizeof *pending);
    *pending = (struct inner_pending){.inner = inner,
                                      .method = xstrdup(request.method),
                                      .params = request.params,
                                      .origin = json_ref(request.origin),
                                      .answer = request.answer,
                                      .ctx = request.ctx};
    TAILQ_INSERT_TAIL(&inner->pending, pending, link);
    if (inner->state == READY && request.method)
        transmit(pending);
    else if (inner->state == READY || inner->state == STOPPED)
        delay_soon(&inner->step, inner->loop, inner->state == READY ? send_waiting : start, inner);
}

void inner_cancel(struct inner *inner, const json_t *origin)
{
    struct inner_pending *pending = TAILQ_FIRST(&inner->pending);
    while (pending && !(pending->id > 0 && json_equal(pending->origin, origin)))
        pending = TAILQ_NEXT(pending, link);
    if (pending)
        rpc_notify(inner->rpc, "$/cancel_request", json_pack("{s:I}", "requestId", (json_int_t)pending->id));
}

void inner_forget(struct inner *inner, const void *ctx)
{
    for (struct inner_pending *pending = TAILQ_FIRST(&inner->pending), *next; pending; pending = next) {
        next = TAILQ_NEXT(pending, link);
        if (pending->ctx != ctx)
            continue;
        if (pending->id > 0 && inner->rpc) /* it is gone while `ended` runs */
            rpc_forget(inner->rpc, pending->id);
        TAILQ_REMOVE(&inner->pending, pending, link);
        pending_free(pending);
    }
}

const json_t *inner_origin_of(const struct inner *inner, const json_t *id)
{
    for (const struct inner_pending *pending = TAILQ_FIRST(&inner->pending); pending;
         pending = TAILQ_NEXT(pending, link))
        if (pending->id > 0 && pending->id == json_integer_value(id))
            return pending->origin;
    return NULL;
}

bool inner_is_awaited(const struct inner *inner)
{
    const struct inner_pending *pending = TAILQ_FIRST(&inner->pending);
    while (pending && !pending->origin)
        pending = TAILQ_NEXT(pending, link);
    return pending != NULL;
}

/* Starting */

/* If one no longer works, as a login may not, the next request says so. */
static void repeat_next_setting(void *ctx, const json_t *result, const json_t *error)
{
    (void)result, (void)error;
    struct inner *inner = ctx;
    const json_t *setting = json_array_get(inner->settings, inner->repeated++);
    if (rpc_has_ended(inner->rpc))
        return;
    if (setting) {
        rpc_request(inner->rpc, json_get_string(setting, "method"), json_ref(json_get(setting, "params")),
                    repeat_next_setting, inner);
        return;
    }
    inner->state = READY;
    send_waiting(inner);
}

static void on_welcome(void *ctx, const json_t *result, const json_t *error)
{
    struct inner *inner = ctx;
    struct error err;
    if (rpc_has_ended(inner->rpc))
        return;
    if (error || json_get_int(result, "protocolVersion", 0) != 1) {
        const char *reason = json_get_string(error, "message");
        error_set(&err, ERR_AGENT, "The agent %.300s did not agree to ACP version 1. %.300s", inner->argv[0],
                  reason ? reason : "stet wraps no other version.");
        stop_with(inner, &err);
        return;
    }
    json_decref(inner->welcome);
    inner->welcome = json_ref(result);
    inner->repeated = 0;
    repeat_next_setting(inner, NULL, NULL);
}

static void on_call(void *ctx, const json_t *id, const char *method, const json_t *params)
{
    struct inner *inner = ctx;
    inner->events->call(inner->ctx, id, method, params);
}

static bool on_line(void *ctx, const char *line, size_t length)
{
    struct inner *inner = ctx;
    return inner->events->line(inner->ctx, line, length);
}

static void on_drained(void *ctx)
{
    struct inner *inner = ctx;
    inner->events->drained(inner->ctx);
}

static void on_garbage(void *ctx, const char *line, size_t length, const struct error *why)
{
    log_error("%s wrote %s: %.*s", inner_name(ctx),
              why->kind == ERR_TOO_LARGE ? "too large a line" : "a line that is not JSON-RPC",
              (int)utf8_head(line, length, LOGGED_BYTES), line);
}

static void start(void *ctx)
{
    static const struct rpc_events events = {.call = on_call,
                                             .ended = on_ended,
                                             .broken = on_broken,
                                             .drained = on_drained,
                                             .line = on_line,
                                             .garbage = on_garbage};
    struct inner *inner = ctx;
    struct child_pipes pipes;
    struct error err;
    /* Claude, opencode and pi run commands outside their own process group, and end them as they leave. */
    const struct child_options options = {
        .argv = inner->argv, .pipe_stdin = true, .orphan_seconds = grace_seconds};
    inner->child = child_start(inner->loop, &options, &pipes, on_exit_of_child, inner, &err);
    if (!inner->child) {
        stop_with(inner, &err);
        return;
    }
    inner->state = STARTING;
    inner->has_exited = false;
    inner->rpc = rpc_new(inner->loop, pipes.out, pipes.in, &events, inner);
    rpc_request(inner->rpc, "initialize", json_ref(inner->greeting), on_welcome, inner);
}

/* What is known of it */

void inner_set_greeting(struct inner *inner, const json_t *params)
{
    json_decref(inner->greeting);
    inner->greeting = json_deep_copy(params);
    json_put(inner->greeting, "protocolVersion", json_integer(1));
    /* A cursor marks a place to fork at, and stet forks by itself. */
    json_object_del(json_get(json_get(inner->greeting, "clientCapabilities"), "session"), "cursors");
}

void inner_note_setting(struct inner *inner, const char *method, const json_t *params)
{
    const char *provider = json_get_string(params, "providerId");
    bool is_logout = str_equal(method, "logout");
    AUTO_FREE char *key =
        is_logout || str_equal(method, "authenticate") ? xstrdup("login")
        : provider && (str_equal(method, "providers/set") || str_equal(method, "providers/disable"))
            ? xasprintf("provider:%s", provider)
            : NULL;
    if (!key)
        return;
    for (size_t i = json_array_size(inner->settings); i--;)
        if (json_member_is(json_array_get(inner->settings, i), "key", key))
            json_array_remove(inner->settings, i);
    if (!is_logout)
        json_array_append_new(inner->settings,
                              json_pack("{s:s,s:s,s:O*}", "key", key, "method", method, "params", params));
}

const char *inner_name(const struct inner *inner)
{
    const char *name = json_get_string(json_get(inner->welcome, "agentInfo"), "name");
    return name && *name ? name : path_name(inner->argv[0]);
}

const json_t *inner_capabilities(const struct inner *inner)
{
    return json_get(inner->welcome, "agentCapabilities");
}

bool inner_offers(const struct inner *inner, const char *session_capability)
{
    const json_t *offer =
        json_get(json_get(inner_capabilities(inner), "sessionCapabilities"), session_capability);
    return offer && !json_is_false(offer);
}

bool inner_loads(const struct inner *inner)
{
    return json_get_bool(inner_capabilities(inner), "loadSession");
}

bool inner_reopens(const struct inner *inner)
{
    return inner_loads(inner) || inner_offers(inner, "resume");
}

struct rpc *inner_rpc(const struct inner *inner)
{
    return inner->rpc;
}

/* Lifetime */

struct inner *inner_new(struct ev_loop *loop, const char *const *argv, const struct inner_events *events,
                        void *ctx)
{
    struct inner *inner = xmalloc(sizeof *inner);
    *inner =
        (struct inner){.loop = loop, .argv = argv, .events = events, .ctx = ctx, .settings = json_array()};
    TAILQ_INIT(&inner->pending);
    return inner;
}

void inner_disconnect(struct inner *inner)
{
    struct error err;
    error_set(&err, ERR_CANCELLED, "stet ended before the agent answered.");
    json_auto_t *error = rpc_error_from(&err);
    inner->state = DISCONNECTED;
    hang_up(inner);
    while (!TAILQ_EMPTY(&inner->pending))
        fail_pending(inner, error);
}

static void stop_waiting(void *loop)
{
    ev_break(loop, EVBREAK_ALL);
}

void inner_free(struct inner *inner)
{
    /* Agents write their own history as they leave, and a later resume depends on it. */
    if (inner->child && !inner->has_exited) {
        delay_start(&inner->linger, inner->loop, linger_seconds, stop_waiting, inner->loop);
        ev_run(inner->loop, 0);
        delay_stop(&inner->linger);
    }
    child_end(inner->child, grace_seconds);
    json_decref(inner->greeting);
    json_decref(inner->settings);
    json_decref(inner->welcome);
    free(inner);
}
