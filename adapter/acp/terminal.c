#include "acp/terminal.h"

#include "acp/release.h"

enum { OUTPUT_BYTES = 256 * 1024 };

struct editor_terminal {
    struct rpc *rpc;
    struct view *view;
    char *call_id;
    json_t *names; /* {sessionId, terminalId?} */
    json_t *exit;
    int64_t request;
    struct delay timeout;
    double timeout_seconds;
    bool timed_out;
    rpc_answer_fn *done;
    void *ctx;
};

static void request(struct editor_terminal *terminal, const char *method, rpc_answer_fn *answer)
{
    terminal->request = rpc_request(terminal->rpc, method, json_ref(terminal->names), answer, terminal);
}

static void release(struct editor_terminal *terminal)
{
    rpc_forget(terminal->rpc, terminal->request);
    release_terminal(terminal->rpc, terminal->view->id, json_get_string(terminal->names, "terminalId"));
    delay_stop(&terminal->timeout);
    json_decref(terminal->names);
    json_decref(terminal->exit);
    free(terminal->call_id);
    free(terminal);
}

static void finish(struct editor_terminal *terminal, const json_t *result, const json_t *error)
{
    rpc_answer_fn *done = terminal->done;
    void *ctx = terminal->ctx;
    release(terminal);
    done(ctx, result, error);
}

static void on_output(void *ctx, const json_t *result, const json_t *error)
{
    struct editor_terminal *terminal = ctx;
    const json_t *exit = terminal->exit ? terminal->exit : json_get(result, "exitStatus"),
                 *output = json_get(result, "output");
    json_auto_t *answer = json_pack(
        "{s:o,s:b,s:b,s:O*,s:O*}", "output", json_is_string(output) ? json_ref(output) : json_string(""),
        "truncated", json_get_bool(result, "truncated"), "timedOut", terminal->timed_out, "exitCode",
        json_get(exit, "exitCode"), "signal", json_get(exit, "signal"));
    finish(terminal, error ? NULL : answer, error);
}

static void on_ended(void *ctx, const json_t *result, const json_t *error)
{
    struct editor_terminal *terminal = ctx;
    delay_stop(&terminal->timeout);
    if (!terminal->timed_out && !error)
        terminal->exit = json_ref(result);
    request(terminal, "terminal/output", on_output);
}

static void on_timeout(void *ctx)
{
    struct editor_terminal *terminal = ctx;
    terminal->timed_out = true;
    rpc_forget(terminal->rpc, terminal->request);
    request(terminal, "terminal/kill", on_ended);
}

static void on_created(void *ctx, const json_t *result, const json_t *error)
{
    struct editor_terminal *terminal = ctx;
    const char *id = json_get_string(result, "terminalId");
    json_put(terminal->names, "terminalId", json_text(id));
    json_auto_t *no_id = json_pack("{s:s}", "message", "The editor gave no terminal.");
    if (!id) {
        finish(terminal, NULL, error ? error : no_id);
        return;
    }
    encoder_send_update(&terminal->view->encoder, "tool_call_update",
                        json_pack("{s:s,s:[{s:s,s:s}]}", "toolCallId", terminal->call_id, "content", "type",
                                  "terminal", "terminalId", id));
    delay_start(&terminal->timeout, terminal->view->server->loop, terminal->timeout_seconds, on_timeout,
                terminal);
    request(terminal, "terminal/wait_for_exit", on_ended);
}

struct editor_terminal *terminal_start(struct view *view, struct call_ref call, const json_t *details,
                                       rpc_answer_fn *done, void *ctx)
{
    struct editor_terminal *terminal = xmalloc(sizeof *terminal);
    *terminal = (struct editor_terminal){.rpc = view->server->rpc,
                                         .view = view,
                                         .call_id = encoder_call_id(call),
                                         .names = json_pack("{s:s}", "sessionId", view->id),
                                         .timeout_seconds = json_number_value(json_get(details, "timeout")),
                                         .done = done,
                                         .ctx = ctx};
    const json_t *argv = json_get(details, "argv");
    json_t *arguments = json_shallow_copy(argv);
    json_array_remove(arguments, 0);
    json_t *params =
        json_pack("{s:s,s:O,s:o,s:O,s:i}", "sessionId", view->id, "command", json_array_get(argv, 0), "args",
                  arguments, "cwd", json_get(details, "cwd"), "outputByteLimit", OUTPUT_BYTES);
    terminal->request = rpc_request(terminal->rpc, "terminal/create", params, on_created, terminal);
    return terminal;
}

void terminal_abort(struct editor_terminal *terminal)
{
    struct rpc *rpc = terminal->rpc;
    if (json_get(terminal->names, "terminalId")) {
        rpc_forget(rpc, terminal->request);
        request(terminal, "terminal/kill", release_ignore_answer);
    } else {
        release_terminal_once_created(rpc, terminal->request, terminal->view->id);
        terminal->request = 0;
    }
    release(terminal);
}
