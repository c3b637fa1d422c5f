/* Which git repository a folder is in. It runs no program. */
#pragma once
#include "base/string_list.h"

/* The nearest folder, from `folder` upwards, whose `.git` is a repository's or points to one. An empty
 * `.git`, as Codex's sandbox leaves in /tmp, does not count. Like git, it does not go up into a folder that
 * GIT_CEILING_DIRECTORIES names. The result has links resolved, and the caller frees it. NULL if there is
 * none. */
char *repository_root(const char *folder);
/* Where git keeps what belongs to the working tree at `root`: one folder, or for a linked worktree two. They
 * need not exist. */
struct string_list repository_git_folders(const char *root);
/* What "this project" means in `folder`: its repository's root, unless that holds the home folder, or else
 * the folder itself. Links are resolved, and the caller frees it. */
char *repository_project(const char *folder);
