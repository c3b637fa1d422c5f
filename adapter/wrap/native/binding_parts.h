/* What binding.c and binding_open.c share. */
#pragma once
#include "wrap/native/binding.h"
#include "wrap/native/catch_up.h"
#include "wrap/native/route.h"

struct binding {
    struct link *link;
    bound_fn *done;
    enum binding_state state;
    char *id; /* NULL unless the agent has the session open */
    struct holding holding;
    int64_t stored_revision; /* of its row, as last read or written here */
    bool is_blank;
    enum { SPEECH_GREETING, SPEECH_REPLAY, SPEECH_CONVERSATION } speech; /* what the agent's messages are */

    /* Since the last prompt. */
    int attempts;
    json_t *refused; /* the ids that the agent would not reopen */
    bool has_fork_failed;

    /* While it is being opened. */
    struct route route;
    struct catch_up *catch_up;
    struct catch_up_result caught;
    bool has_replayed, replay_is_active;
    char *last_replayed; /* the id of the reply with which the replay ends so far */
    struct retry retry;
    struct delay timer;
};

static inline struct inner *inner_of(const struct binding *binding)
{
    return binding->link->wrap->inner;
}

static inline struct session *session_of(const struct binding *binding)
{
    return binding->link->view->session;
}

/* Lets go of the session that the agent has open, if any. */
void binding_retire(struct binding *binding);
void binding_stop_opening(struct binding *binding);
/* Whether another process has taken a turn in this very session of the agent's since it was opened here. */
bool binding_check_stale(const struct binding *binding, bool *is_stale, struct error *err);
struct route_query binding_route_query(const struct binding *binding);
