/* A file that gets its name only when it is whole, and never takes the place of another.
 * Until then it lies in a private folder beside that name. A process makes one at a time. */
#pragma once
#include "base/error.h"

struct new_file {
    char *path;    /* absolute */
    char *partial; /* where to write it: an empty file that only its owner can read */
    char *folder;
};

/* Fails if the name is taken, or would be mistaken for a part of the store at `store`. */
bool new_file_begin(struct new_file *file, const char *path, const char *store, struct error *err);
/* Syncs the file and gives it its name. */
bool new_file_publish(struct new_file *file, struct error *err);
/* Removes the folder with all that is in it. Accepts a zeroed one. */
void new_file_end(struct new_file *file);
