/* A turn's exchanges with the model, one at a time: building a request, and streaming and saving its reply.
 * Every function but request_send and request_probe accepts NULL. */
#pragma once
#include "agent/parts.h"

struct request;

/* One of these ends each exchange. */
struct request_events {
    void (*replied)(void *ctx, const json_t *reply); /* as it was saved */
    void (*failed)(void *ctx, const struct model_failure *failure, bool has_streamed);
    void (*probed)(void *ctx, bool was_accepted);
};

struct request *request_new(const struct conversation *c, const struct request_events *events, void *ctx);
/* Ends the exchange, if any, saves its text with this stop reason, and frees `request`. */
void request_stop(struct request *request, const char *stop_reason);

/* `left_out` is {message id: enum refusal}, or NULL. It is stored with the reply, if one comes. */
bool request_send(struct request *request, const char *model, const json_t *left_out, struct error *err);
/* Tries whether the provider takes the context from index `first` on. Nothing is shown or saved. */
bool request_probe(struct request *request, const char *model, size_t first, struct error *err);

bool request_is_open(const struct request *request);
void request_set_paused(struct request *request, bool paused);
/* After the draft has been written. */
void request_show_written(struct request *request);
/* As much of the reply as has been shown, as a new message, or NULL. */
json_t *request_unsaved_reply(const struct request *request);
