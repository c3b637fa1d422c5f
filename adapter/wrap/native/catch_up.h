/* Reads the agent's replay of its own session, and finds the turns at its end that the transcript lacks, such
 * as those taken in the agent's terminal. It keeps only those, so its memory does not grow with the replay.
 */
#pragma once
#include "session/session.h"

struct catch_up;

/* The agent's session is believed to hold the first `length` messages of that revision. */
struct catch_up *catch_up_new(struct session *session, int64_t revision, int64_t length,
                              const char *agents_id, struct error *err);
void catch_up_free(struct catch_up *catch_up); /* accepts NULL */
/* Borrows the update, and may change the ids in it. */
void catch_up_take(struct catch_up *catch_up, json_t *update);

struct catch_up_result {
    const json_t *news; /* the messages to add; borrowed from the catch-up */
    int64_t length;     /* the one that was believed, or less if the replay stopped short of it */
};
struct catch_up_result catch_up_finish(struct catch_up *catch_up);
