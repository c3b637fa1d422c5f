/* The backup that `stet backup` makes, and `stet sessions prune` too. */
#pragma once
#include "store/store.h"

/* Returns {file, bytes}. */
json_t *backup_write(struct store *store, const char *path, struct error *err);
