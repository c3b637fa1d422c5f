/* Files that keep output which is too long for one result. They live in the user's cache, one folder a
 * session, so that they outlast a restart. */
#pragma once
#include "base/json.h"

enum { SPILL_LIMIT = 16 * 1024 * 1024 };

/* The folder of all sessions' folders, and that of one. The caller frees them. NULL where there is no cache.
 */
char *spill_root(void);
char *spill_folder(const char *session_id);
/* Makes a file that only the user can read, and sets `*path`, which the caller frees. -1 on failure. */
int spill_create(const char *folder, char **path);
/* Removes the files of these sessions, such as a deleted one and its delegates. */
void spill_remove(const json_t *session_ids);
