/* Putting files back as the transcript goes back and forth. */
#pragma once
#include "session/session.h"

/* Keeps a file's states around a call, as store_keep_file. Of a file that holds one of stet's keys, only that
 * fact is kept. */
bool files_keep_change(struct store *store, const struct kept_file *file, struct error *err);
bool files_keep(struct store *store, const char *message_id, int64_t call, const char *path,
                struct span before, struct span after, struct error *err);

/* After the transcript has gone from `from_revision` to where it is now, undoes the file changes of the
 * calls that left it and redoes those of the calls that came back, with those of the sessions that they
 * started. A file that has changed since is left alone.
 *
 * Returns {restored: [path], skipped: [{path, reason}], commands}. `commands` counts the commands among the
 * calls that left, whose effects cannot be undone. With `keep_files` only that is counted. */
json_t *files_follow(struct session *session, int64_t from_revision, bool keep_files, struct error *err);
