/* What every request needs to know of the whole context. It is kept up as messages are added, so that a step
 * costs what it adds. */
#pragma once
#include "agent/parts.h"

struct memo_facts {
    const json_t *sent;      /* the context, less each turn that the model refused */
    const json_t *situation; /* what the latest news in `sent` says of it, or NULL */
    int64_t tokens;          /* an estimate, with the last summary */
};

struct memo *memo_new(const struct conversation *c);
void memo_free(struct memo *memo);

/* Valid until the next call. NULL if the context cannot be read. */
const struct memo_facts *memo_read(struct memo *memo, struct error *err);
/* The last request, before and after it was encoded, for the next one to build on. */
struct repair *memo_repair(const struct memo *memo);
struct request_body *memo_body(const struct memo *memo);
/* Lets go of a context that the session no longer has. No request may be running. */
void memo_drop_outdated(struct memo *memo);
