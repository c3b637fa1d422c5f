/* What the user and the model are told about a restore. A report is as in restore.h. */
#pragma once
#include "session/session.h"

extern const char report_changed_reason[], report_kept_reason[];

/* Appends Markdown paragraphs, each after a blank line. */
void report_append(struct buf *out, const json_t *report);

/* One of those paragraphs, unless `items` is empty. They are paths, or {path, reason}. */
void report_append_list(struct buf *out, const char *heading, const json_t *items);

/* The model cannot be told at once, since a new message would leave nothing to redo. So what stayed changed
 * waits in the session's settings for the next prompt. These are the changes to them after a restore. */
json_t *report_settings_for_model(const struct session *session, const json_t *report, bool went_back);
/* If anything waits, appends the hidden message to `tail`, and its removal to `settings`. */
void report_tell_model(const struct session *session, json_t *tail, json_t *settings);
