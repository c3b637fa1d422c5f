/* Where a project keeps its instructions. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/string_list.h"

/* The folders from the repository's root down to `cwd`, with links resolved. Outside a repository, `cwd`
 * alone. */
struct string_list project_folders(const char *cwd);
/* Where Claude Code keeps the user's own, or NULL. The caller frees it. */
char *project_claude_home(void);
/* The path of the file `name` in `folder`, in whatever letter case it has, or NULL. The caller frees it. */
char *project_find(const char *folder, const char *name);
/* The names in `folder` that do not start with a dot, in order. It may be NULL or missing. */
struct string_list project_entries(const char *folder);
/* Fills `out` with a text file, without blank space at its ends, unless a link leads it out of `root`: a
 * cloned repository must not be able to send a file from elsewhere to the model. `root` may be NULL for the
 * user's own files. */
bool project_read(const char *root, const char *path, struct buf *out, struct error *err);
