/* A runner's events, as session updates and as answers to the editor's requests. */
#pragma once
#include "acp/view.h"

/* Its `ctx` is the view. */
extern const struct observer live_observer;

enum live_request_kind {
    LIVE_REQUEST_PROMPT,
    LIVE_REQUEST_COMPACTION,
    LIVE_REQUEST_STEERING, /* its request is answered at once, by the caller */
};

/* Gives the runner a request of the editor's, and answers it in time. Fills the request's `tag`. */
void live_submit(struct view *view, const json_t *request_id, enum live_request_kind kind,
                 struct prompt_request request);
/* If that request is one that still waits for its answer. */
void live_cancel_request(struct view *view, const json_t *request_id, const json_t *rpc_params);
/* Under v2, tells the client if the state has changed. With `force`, in any case. */
void live_show_state(struct view *view, bool force);
