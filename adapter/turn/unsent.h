/* The words of prompts that wait. They are kept in the session's settings until the prompt is saved or
 * answered, so that a process that dies does not take them along. */
#pragma once
#include <ev.h>

#include "turn/prompt.h"

struct unsent;

struct unsent *unsent_new(struct ev_loop *loop, struct session *session);
void unsent_free(struct unsent *unsent); /* tries a last write */

/* Each writes now, or when the store is free. */
void unsent_keep(struct unsent *unsent, const struct prompt *prompt);
void unsent_drop(struct unsent *unsent, const struct prompt *prompt);

/* Appends the words that another process left behind, unless they have been given out before. */
void unsent_append_abandoned(struct unsent *unsent, struct buf *out);
/* Adds to a commit's `settings` the removal of the prompt's words, and of those that have been given out. */
void unsent_add_removals(const struct unsent *unsent, const struct prompt *prompt, json_t *settings);
/* After that commit. */
void unsent_note_saved(struct unsent *unsent, const struct prompt *prompt);
/* Appends what the user reads about one prompt's words. */
void unsent_append_report(struct buf *out, const char *words);
