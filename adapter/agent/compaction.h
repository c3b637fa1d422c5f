/* Compaction: a summary appended to the transcript, after which the model sees only it and a recent tail. */
#pragma once
#include "agent/parts.h"

struct compaction;

enum compaction_cause { COMPACTION_NEAR_THE_END, COMPACTION_OVERFLOW, COMPACTION_REQUESTED };

struct compaction_request {
    enum compaction_cause cause;
    const char *model, *focus; /* borrowed until the end; `focus` may be NULL */
    int overflow_attempts;     /* in a row, this one included: each aims at half the size */
    bool keeps_prompt;         /* even after an overflow */
    /* The last event, with the saved summary or else why there is none. The compaction is freed by then. A
     * summary that was made without a model has no `model`. */
    void (*done)(void *ctx, const json_t *summary, const struct error *err);
    void *ctx;
};

/* Whether the context nears the end of the window, and no failure's cooldown is running. */
bool compaction_is_due(const struct conversation *c, const char *model);
/* The index in `context` of the first message that it would keep. 0 if there is nothing to summarise. */
size_t compaction_cut(const struct conversation *c, const struct compaction_request *request,
                      const json_t *context);
/* `*started` stays NULL if there is nothing to summarise. */
bool compaction_start(const struct conversation *c, const struct compaction_request *request,
                      struct compaction **started, struct error *err);
/* Frees it without `done`, and nothing changes. Accepts NULL. */
void compaction_stop(struct compaction *compaction);
