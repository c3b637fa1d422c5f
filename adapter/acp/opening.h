/* Opening a session for the editor: new, load, resume and fork. The stored side comes first, and the answer
 * waits for the backend, since only the answer can tell the editor its modes. */
#pragma once
#include "acp/server.h"

enum opening_kind { OPENING_NEW, OPENING_FORK, OPENING_LOAD, OPENING_RESUME };

/* The request, as the backend's hooks see it. Everything in it is borrowed. */
struct opening {
    const struct call *call;
    enum opening_kind kind;
    const char *cwd;
    const json_t *directories; /* or NULL */
    /* The backend's `check_opening` fills the first, and may add to the second. */
    const char *agent;
    json_t *settings; /* to store, with null for one that the request clears */
};

extern const struct method opening_methods[];

/* One of these ends the backend's `describe`. Each does nothing if the request has been answered. */
void opening_answer(struct view *view, json_t *description); /* takes the reference */
void opening_refuse(struct view *view, const json_t *rpc_error);
/* The request that waits for its answer, or NULL. */
const json_t *opening_request(const struct view *view);

void opening_show_commands(struct view *view);
