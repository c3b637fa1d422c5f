/* Single files that are compared around a command, although the scan does not look into their folder: those
 * that the agent has edited. Otherwise an undo would take the command's change for the user's. */
#pragma once
#include "workspace/snapshot/journal.h"

struct followed_file;

/* Notes what `path` holds now, at the front of a list that starts as NULL. */
void followed_add(struct followed_file **list, const char *path);
/* Writes what has changed since to `journal`, unless that is NULL, and empties the list. */
void followed_finish(struct followed_file **list, struct journal *journal, size_t root_length);
