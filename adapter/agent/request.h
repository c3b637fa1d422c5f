/* A turn's exchanges with the model, one at a time: building a request, streaming and saving its reply, and
 * getting past a refusal. Every function but request_send and request_leave_out_more accepts NULL. */
#pragma once
#include "agent/parts.h"

struct request;

/* One of these ends each exchange. */
struct request_events {
    void (*replied)(void *ctx, const json_t *reply); /* as it was saved */
    void (*failed)(void *ctx, const struct model_failure *failure, bool has_streamed);
};

struct request *request_new(const struct conversation *c, const struct request_events *events, void *ctx);
/* Ends the exchange, if any, saves its text with this stop reason, and frees `request`. */
void request_stop(struct request *request, const char *stop_reason);

bool request_send(struct request *request, const char *model, struct error *err);
/* After a failure: whether it may be a refusal of some content, which the next request then leaves out. */
bool request_leave_out_more(struct request *request, enum model_fault fault);

bool request_is_open(const struct request *request);
void request_set_paused(struct request *request, bool paused);
/* After the draft has been written. */
void request_show_written(struct request *request);
/* As much of the reply as has been shown, as a new message, or NULL. */
json_t *request_unsaved_reply(const struct request *request);
