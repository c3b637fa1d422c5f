/* A store with some of everything in it, and ways to compare and damage one. Results are pooled. */
#pragma once
#include "sample_store.h"

/* Adds sessions to the sample store: long and short messages, images, undos, summaries, forks, a delegate,
 * reactions, refusals, file changes, a pin and a draft. Its words are the same on every run. */
void varied_fill(size_t turns);
/* Appends a prompt, a reply and perhaps a call with its result. */
void varied_turn(struct session *session);

/* All that can be read of the store at `path`, by session. */
json_t *everything_in(const char *path);
/* From that, each message by its id. */
json_t *messages_in(const json_t *everything);
/* The names of the checks that find fault with the open sample store, or "". */
const char *failed_checks(void);
void no_progress(const char *label, int64_t done, int64_t total);

/* The bytes of a file, which must not be open as a store. The caller frees them. */
struct buf bytes_of(const char *path);
void write_bytes(const char *path, const struct buf *bytes);
