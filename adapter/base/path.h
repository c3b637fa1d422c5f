/* Paths as text, and where they lead. The caller frees each `char *`. */
#pragma once

/* What follows `folder` in `path`: "" for the folder itself, and NULL if `path` is not in it. */
const char *path_below(const char *folder, const char *path);
char *path_join(const char *folder, const char *name);
/* What follows the last slash. */
const char *path_name(const char *path);
/* The parent of "/" is "/". */
char *path_parent(const char *absolute);
/* `path` may be absolute, relative to `cwd`, or start with `~/`. */
char *path_absolute(const char *cwd, const char *path);
/* Resolves links and `..`, whether or not the file exists. NULL for a loop of links, or past PATH_MAX. */
char *path_resolve(const char *absolute);
