#include "agent/calls.h"

#include "agent/call.h"
#include "base/log.h"
#include "message/message.h"

enum { MOST_AT_ONCE = 8 };

struct calls {
    const struct conversation *c;
    void (*done)(void *ctx);
    void *ctx;
    json_t *reply;
    size_t count;
    struct call_run *runs[];
};

static void free_calls(struct calls *calls)
{
    for (size_t i = 0; i < calls->count; i++)
        call_run_free(calls->runs[i]);
    json_decref(calls->reply);
    free(calls);
}

static bool is_read_only(const struct calls *calls, size_t index)
{
    const char *name = json_get_string(json_array_get(json_get(calls->reply, "toolCalls"), index), "name");
    return name && tool_is_read_only(name);
}

static void advance(void *ctx)
{
    struct calls *calls = ctx;
    size_t unfinished = 0;
    for (size_t i = 0; i < calls->count; i++) {
        if (call_run_is_done(calls->runs[i]))
            continue;
        if (unfinished == MOST_AT_ONCE || (unfinished && !is_read_only(calls, i)))
            return;
        unfinished++;
        call_run_start(calls->runs[i]);
        if (!is_read_only(calls, i))
            return;
    }
    if (unfinished)
        return;
    const struct calls ended = *calls;
    free_calls(calls);
    ended.done(ended.ctx);
}

struct calls *calls_new(const struct conversation *c, const json_t *reply, void (*done)(void *ctx), void *ctx)
{
    const json_t *list = json_get(reply, "toolCalls");
    struct calls *calls = xmalloc(sizeof *calls + json_array_size(list) * sizeof(struct call_run *));
    *calls = (struct calls){c, done, ctx, json_ref(reply), json_array_size(list)};
    json_each(list, i, call)
        calls->runs[i] = call_run_new(c, (struct call_ref){message_id(reply), i, call}, advance, calls);
    return calls;
}

void calls_start(struct calls *calls)
{
    advance(calls);
}

void calls_show_written(struct calls *calls)
{
    for (size_t i = 0; calls && i < calls->count; i++)
        call_run_show_output(calls->runs[i]);
}

void calls_stop(struct calls *calls)
{
    if (!calls)
        return;
    json_auto_t *tail = json_array();
    for (size_t i = 0; i < calls->count; i++)
        if (!call_run_is_done(calls->runs[i]))
            json_array_append(tail, call_run_stop(calls->runs[i]));
    struct error err;
    json_auto_t *stored =
        runner_commit(calls->c->runner, &(struct session_change){.cause = "tool", .tail = tail}, &err);
    if (!stored)
        log_warn("Stopped calls will read as interrupted. %s", err.text);
    for (size_t i = 0; i < calls->count; i++) {
        if (call_run_is_done(calls->runs[i]))
            continue;
        if (stored) {
            call_run_show_output(calls->runs[i]);
            call_run_show_result(calls->runs[i]);
        } else {
            call_run_show_interrupted(calls->runs[i]);
        }
    }
    free_calls(calls);
}
