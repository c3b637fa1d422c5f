/* A file as the user sees it: the editor's buffer where that has unsaved changes, else the disk. */
#pragma once
#include "tool/run.h"

enum { SOURCE_LIMIT = 32 * 1024 * 1024 };

struct source {
    bool exists;
    struct buf disk;
    struct buf unsaved;    /* the buffer with the disk's BOM and line endings; empty if it says the same */
    bool distrusts_editor; /* it failed, or its buffer is behind the disk */
};

/* Reads `run->place`. A missing file is no failure. */
bool source_read_disk(const struct tool_run *run, struct source *source, struct error *err);
/* Asks the editor for its buffer if that can be trusted, and else answers at once that there is none.
 * Pass the answer to source_take_buffer. */
void source_ask_editor(struct tool_run *run, const struct source *source, tool_answer_fn *answer);
void source_take_buffer(const struct tool_run *run, struct source *source, const json_t *answer);
const struct buf *source_text(const struct source *source);
/* Whether `text` would pass through the editor unharmed, for this file. */
bool source_suits_editor(const struct tool_run *run, const struct buf *text);
void source_free(struct source *source);

/* The toolbox remembers what the model knows of `run->place`, to refuse a change made on old news. */
void source_note_seen(const struct tool_run *run, const struct buf *text);
/* Also that the buffer now holds `plain`, which the editor was given to save. */
void source_note_synced(const struct tool_run *run, const struct buf *plain);
bool source_changed_since_seen(const struct tool_run *run, const struct source *source);

bool text_equal(const struct buf *a, const struct buf *b);
bool text_is_binary(const struct buf *text);
/* Appends `text` with each line ending as `newline`. */
void text_append_with_endings(struct buf *out, const char *text, size_t length, const char *newline);
/* Appends `text` without a BOM, and with LF for CRLF. */
void text_append_plain(struct buf *out, const struct buf *text);
/* Appends `text` with the BOM and the CRLF endings of `model`, where that has them. */
void text_append_like(struct buf *out, const char *text, size_t length, const struct buf *model);
