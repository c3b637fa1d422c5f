/* What happened to a file, as a patch in git's format. */
#pragma once
#include "session/files.h"

enum patch_use {
    PATCH_TO_APPLY, /* `git apply` takes it, also in reverse */
    PATCH_TO_READ,  /* a binary file is only named, and a protected one shows only its changed lines */
};

/* Why a route has no patch against the folder `root`, or NULL. */
const char *patch_obstacle(const struct file_route *route, const char *root);
/* For any other route. A folder, or a change that git does not track, appends nothing. */
bool patch_append(struct buf *out, struct store *store, const struct file_route *route, const char *root,
                  enum patch_use use, struct error *err);
