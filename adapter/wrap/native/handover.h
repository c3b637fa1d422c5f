/* What an agent is told of the messages that its own session has not seen. */
#pragma once
#include "session/session.h"

struct handover_request {
    int64_t from; /* the first position that the agent lacks */
    bool is_to_new_session;
    size_t bytes; /* of text, at most */
    bool takes_images;
    const char *lookup; /* a sentence on how to read what is left out */
};

/* Content blocks to put before the prompt, or an empty array if there is nothing to tell. What does not fit
 * goes in this order: old tool results, old replies, the middle of long prompts, and only then prompts. */
json_t *handover_write(struct session *session, const struct handover_request *request, struct error *err);
/* Whether a message begins a fresh context, so that nothing before it is handed over. */
bool handover_is_reset(struct span message);
