/* Getting past a request that the provider refused. Providers rarely say which part they mean, and each has
 * its own words, so likely causes are tried in turn, the cheapest loss first. */
#pragma once
#include "agent/parts.h"

enum remedy {
    REMEDY_NONE,    /* the turn ends with `error` */
    REMEDY_RESEND,  /* without what `left_out` names, or with fewer tools */
    REMEDY_PROBE,   /* send only what a compaction would keep, and compact if that is accepted */
    REMEDY_COMPACT, /* for the time that `overflows` counts */
};

/* What has been tried since the last reply. Zeroed, nothing has. */
struct recovery_attempts {
    json_t *left_out; /* {message id: enum refusal} on trial, which is stored only if it helps */
    int overflows;
    bool keeps_prompt;  /* the next compaction must not summarise the prompt, whose image would be lost */
    bool is_guessing;   /* the provider has not said that the request is too long */
    struct error error; /* what to report if nothing helps */
    struct model_failure failure; /* the latest */
    /* The rest is private. */
    size_t step, oldest_count;
    const char *left_out_what;
};

/* `failure` is NULL after a probe that was refused. */
enum remedy recovery_next(struct recovery_attempts *recovery, const struct conversation *c, const char *model,
                          const struct model_failure *failure, bool has_streamed);
/* After a reply: tells the user what was left out to get it, and clears `recovery`. */
void recovery_finish(struct recovery_attempts *recovery, const struct conversation *c);
void recovery_clear(struct recovery_attempts *recovery);
