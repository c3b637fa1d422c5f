/* The files under a folder. */
#pragma once
#include "base/string_list.h"

/* The limit for a small file that an agent keeps beside a session's own. */
enum { FOLDER_SIDE_FILE_BYTES = 64 * 1024 };

/* Adds the paths of the regular files at any depth, sorted by name. Links to folders are not followed, so
 * there is no loop. A folder that cannot be listed is added to `unreadable`, which may be NULL. */
void folder_add_files(struct string_list *files, const char *folder, struct string_list *unreadable);

bool folder_path_ends(const char *path, const char *ending);
/* The folder that holds the last part of the absolute `path` that is called `name`, or NULL. The caller frees
 * it. */
char *folder_above(const char *path, const char *name);
