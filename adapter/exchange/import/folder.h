/* The files under a folder. */
#pragma once
#include "base/json.h"

/* The paths of the regular files at any depth, sorted by name. Links to folders are not followed, so there
 * is no loop. A folder that cannot be listed is added to `unreadable`, which may be NULL. */
json_t *folder_files(const char *folder, json_t *unreadable);

bool folder_path_ends(const char *path, const char *ending);
