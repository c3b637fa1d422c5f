/* What a call over HTTP and a scripted one share: passing a reply on, and ending exactly once. */
#pragma once
#include "base/delay.h"
#include "provider/registry.h"

/* The first member of each kind of call. */
struct model_call {
    const struct model_call_kind {
        void (*set_paused)(struct model_call *call);
        void (*release)(struct model_call *call); /* frees what the kind added */
    } * kind;
    struct providers *providers;
    struct model_events events;
    void *ctx;
    char *model;
    struct facts facts;
    struct reply reply;
    size_t text_emitted, reasoning_emitted;
    struct delay wait;
    bool paused, emitting, aborted;
};

/* Each allocates its kind of call, with the shared part copied from `base`. */
struct model_call *remote_call_start(const struct model_call *base, const struct endpoint *endpoint,
                                     const char *model, const struct model_request *request);
struct model_call *script_call_start(const struct model_call *base, const struct model_request *request);

/* Each emits the part of the reply that is new. False if the listener aborted the call, which is then gone.
 */
bool model_call_emit_text(struct model_call *call);
bool model_call_emit_reasoning(struct model_call *call);
bool model_call_emit_all(struct model_call *call); /* reasoning first */

/* The listener may abort the call, so this comes last. */
void model_call_notify(struct model_call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* Reports the reply or its failure, and frees the call. */
void model_call_end(struct model_call *call);
