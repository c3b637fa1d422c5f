/* Which git repository a folder is in. It runs no program. */
#pragma once

/* The nearest folder, from `folder` upwards, whose `.git` is a repository's or points to one. An empty
 * `.git`, as Codex's sandbox leaves in /tmp, does not count. Like git, it does not go up into a folder that
 * GIT_CEILING_DIRECTORIES names. The result has links resolved, and the caller frees it. NULL if there is
 * none. */
char *repository_root(const char *folder);
