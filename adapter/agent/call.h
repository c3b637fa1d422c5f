/* Inside the agent: one tool call, between calls.c, which runs it, and host.c, which serves its tool. */
#pragma once
#include "agent/state.h"

struct call_run {
    struct conversation *c;
    struct call_ref ref;
    enum { CALL_WAITING, CALL_RUNNING, CALL_SAVING, CALL_DONE } state;
    bool has_begun; /* its work, as opposed to asking for permission */
    struct tool_run *tool;
    struct id result_id;
    struct streamed output;
    json_t *result;
    struct retry retry;

    /* The one thing that its tool is waiting for. */
    tool_answer_fn *answer;
    struct question question; /* open while it has details */
    struct errand *errand;
    struct delegate *delegate;
};

extern const struct tool_host call_host;

/* The three events of `call_host`, which calls.c takes. */
void call_on_started(void *ctx, const json_t *display);
void call_on_output(void *ctx, const char *text, size_t length);
void call_on_done(void *ctx, const json_t *result);

/* Gives the tool what it was waiting for. */
void call_answer(struct call_run *run, const json_t *answer, const struct error *err);
/* Drops what the tool was waiting for, without an answer. */
void call_stop_waiting(struct call_run *run);
