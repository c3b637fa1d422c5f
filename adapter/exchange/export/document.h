/* A transcript as a person reads it: what the Markdown and HTML exports share. */
#pragma once
#include "base/clock.h"
#include "exchange/export/export.h"
#include "message/message.h"

struct document_style {
    void (*head)(struct buf *out, const struct session_info *info);
    /* `message` is one that the user can see. A tool's message stands in its call as `result`, or comes by
     * itself if it answers no call. `speaker` is NULL when it is the same as for the message before. */
    void (*message)(struct buf *out, const json_t *message, const char *speaker);
    const char *end;
};

bool document_write(struct store *store, const char *id, const struct document_style *style,
                    const struct export_output *output, struct error *err);

/* "2025-03-14 09:26 UTC" */
struct timestamp document_time(int64_t time);
/* The next line of `rest`, without its ending. False when there is none. */
bool document_next_line(struct span *rest, struct span *line);

/* A call as it is shown. */
struct document_call {
    struct span title;
    const char *kind;
    const char *status; /* NULL if it succeeded */
    struct buf input;   /* its arguments, one a line; empty when diffs or a plan say the same */
    json_t *diffs;      /* [{path, hunks}] */
    json_t *blocks;     /* its output */
    const json_t *plan;
};
void document_call_init(struct document_call *view, const json_t *call);
void document_call_free(struct document_call *view);

/* Whether a block is an image that a browser shows without running or loading anything. */
bool document_is_safe_image(const json_t *block);
/* Appends a block as text: itself, or the name of an attachment in brackets. */
void document_append_block(struct buf *out, const json_t *block);
