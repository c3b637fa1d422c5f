/* What a call over HTTP and a scripted one share: giving a reply out, and ending exactly once. */
#pragma once
#include "base/delay.h"
#include "provider/registry.h"

/* The first member of each kind of call. */
struct model_call {
    const struct call_kind {
        void (*set_paused)(struct model_call *call);
        void (*release)(struct model_call *call); /* frees what the kind added */
    } * kind;
    struct providers *providers;
    struct model_events events;
    void *ctx;
    char *model;
    struct facts facts;
    struct reply reply;
    size_t text_given, reasoning_given;
    struct delay wait;
    bool paused, giving, aborted;
};

/* Each allocates its kind of call, with the shared part copied from `base`. */
struct model_call *remote_call_start(const struct model_call *base, const struct endpoint *endpoint,
                                     const char *model, const struct model_request *request);
struct model_call *script_call_start(const struct model_call *base, const struct model_request *request);

/* Each gives out what the reply has gained. False if the listener aborted the call, which is then gone. */
bool call_give_text(struct model_call *call);
bool call_give_reasoning(struct model_call *call);
bool call_give_all(struct model_call *call); /* reasoning first */

/* Reports the reply, or its verdict if it has one, and frees the call. */
void call_end(struct model_call *call);
