/* A file as the user sees it: the editor's buffer where that has unsaved changes, else the disk. */
#pragma once
#include "tool/file/text.h"
#include "tool/run.h"

enum { SOURCE_LIMIT = 32 * 1024 * 1024 };

struct file_source {
    bool exists;
    struct buf disk;
    struct buf unsaved;   /* the buffer with the disk's BOM and line endings; empty if it says the same */
    bool bypasses_editor; /* it failed, or its buffer is behind the disk */
};

/* Reads `run->path`. A missing file is no failure. */
bool source_read_disk(const struct tool_run *run, struct file_source *source, struct error *err);
/* Asks the editor for its buffer if that can be trusted, and else answers at once that there is none.
 * Pass the answer to source_take_buffer. */
void source_ask_editor(struct tool_run *run, const struct file_source *source, tool_answer_fn *answer);
void source_take_buffer(const struct tool_run *run, struct file_source *source, const json_t *answer);
const struct buf *source_text(const struct file_source *source);
/* Whether `text` would pass through the editor unharmed, for this file. */
bool source_suits_editor(const struct tool_run *run, const struct buf *text);
void source_free(struct file_source *source);

/* The toolbox remembers what the model knows of `run->path`, to refuse a change based on an older text. */
void source_note_seen(const struct tool_run *run, const struct buf *text);
/* Also that the buffer now holds `plain`, which the editor was given to save. */
void source_note_synced(const struct tool_run *run, const struct buf *plain);
bool source_changed_since_seen(const struct tool_run *run, const struct file_source *source);
