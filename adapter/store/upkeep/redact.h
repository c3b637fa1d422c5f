/* Taking a text back out of the store. This is the one exception to messages never changing. */
#pragma once
#include "message/redaction.h"
#include "store/maintenance.h"

/* Both return {sessions: [{sessionId, messageIds, files, title, other, stays?}], messages, damaged}: where
 * the text stands, and how many rows are too damaged to tell. `other` is a pinned prompt, a setting or a
 * draft. With `stays`, a message holds it in a field that cannot be changed. */
json_t *store_find_text(struct store *store, const struct redaction *redaction, progress_fn *progress,
                        struct error *err);
/* Rewrites each place in a short transaction of its own, so after a kill it can be run again. The caller
 * holds the turn locks of those sessions, and afterwards wipes the old bytes with store_reclaim. */
json_t *store_redact_text(struct store *store, const struct redaction *redaction, progress_fn *progress,
                          struct error *err);
