/* Has the model summarise messages, in as many pieces as its window needs. */
#pragma once
#include "provider/provider.h"

struct summarizer;

struct summary_job {
    struct providers *providers;
    const char *model, *session_id;
    const json_t *messages;
    const json_t *previous; /* the summary to build on, or NULL */
    const char *focus;      /* may be NULL */
    int64_t limit;          /* tokens that the model is thought to take */
};

/* The last event, from the loop; the summarizer is freed when it returns. `summary` is {text, usage?}, with
 * text that is neither blank nor cut. Or it is NULL, and `failure` says why. */
typedef void summary_fn(void *ctx, const json_t *summary, const struct model_failure *failure);

/* `notice` is the model's event of that name. */
struct summarizer *summarizer_start(const struct summary_job *job, summary_fn *done,
                                    void (*notice)(void *ctx, const char *text), void *ctx);
void summarizer_abort(struct summarizer *summarizer); /* accepts NULL */

/* A plain account of the same messages, made without a model. */
void summary_append_fallback(struct buf *out, const struct summary_job *job);
