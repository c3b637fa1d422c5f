/* Which sessions changed a file: by the versions that stet kept, and by the diffs that other agents showed.
 */
#pragma once
#include "store/rows.h"

/* Their ids. What a delegate changed, the session that began it changed too. `path` is an absolute path, or
 * the end of one. A new reference. */
json_t *changed_file_sessions(struct txn *txn, const char *path);
