/* What there is to find and to read in a message, beyond its content. */
#pragma once
#include "base/json.h"

/* Every answer of the history tools begins so. Such an answer is no hit, as it only quotes others. */
#define SEARCHABLE_QUOTE_MARK "From stet's history"
bool searchable_quotes_history(const char *text, size_t length);

/* Appends the content, and then the calls and diffs with labels. */
void searchable_append_text(struct buf *out, const json_t *message);
/* These two feed the index: see words_for_recall. The first appends the calls and diffs without labels. The
 * second gives the files that a `display`, which may be NULL, says were changed, as a new reference. */
void searchable_append_calls(struct buf *out, const json_t *message);
json_t *searchable_changed_paths(const json_t *display);
