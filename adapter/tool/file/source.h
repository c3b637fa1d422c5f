/* A file as the user sees it: the editor's buffer where that has unsaved changes, else the disk. */
#pragma once
#include "tool/file/text.h"
#include "tool/run.h"

enum { SOURCE_LIMIT = 32 * 1024 * 1024, SOURCE_IMAGE_LIMIT = 5 * 1024 * 1024 };

struct file_source {
    bool exists;
    struct buf disk;
    struct buf unsaved;   /* the buffer with the disk's BOM and line endings; empty if it says the same */
    bool is_stale;        /* it has changed since the model last read or wrote it */
    bool bypasses_editor; /* it failed, or its buffer is behind the disk */
};

/* Reads `run->path`. A missing file is no failure. */
bool source_read_disk(const struct tool_run *run, struct file_source *source, struct error *err);
/* Asks the editor for its buffer if that can be trusted, and else answers at once that there is none.
 * Pass the answer to source_take_buffer. */
void source_ask_editor(struct tool_run *run, const struct file_source *source, tool_answer_fn *answer);
/* Fails if the editor has refused. */
bool source_take_buffer(const struct tool_run *run, struct file_source *source, const json_t *answer,
                        const struct error *why, struct error *err);
/* ACP has no code for it, so only the words tell a refusal, which stands, from a failure, which the disk
 * makes up for. */
bool source_is_refusal(const struct tool_run *run, const struct error *why);
const struct buf *source_text(const struct file_source *source);
/* Whether `text` would pass through the editor unharmed, for this file. */
bool source_suits_editor(const struct tool_run *run, const struct buf *text);
void source_free(struct file_source *source);

/* The toolbox remembers what the model knows of `run->path`, to refuse a change based on an older text. */

/* It has been shown the lines from `first` to `last` of `text`; INT64_MAX is the end. */
void source_note_seen(const struct tool_run *run, const struct buf *text, int64_t first, int64_t last);
/* Also that the buffer now holds `plain`, which the editor was given to save. */
void source_note_synced(const struct tool_run *run, const struct buf *plain);
/* Whether the model has seen all of the text, as it is now. */
bool source_is_all_seen(const struct tool_run *run, const struct file_source *source);
