/* The kernel lock on one session. It dies with its process, so a crash leaves nothing to clear. */
#pragma once
#include "base/error.h"

/* Returns the descriptor that holds the lock, or -1. */
int turn_lock_take(const char *store_path, int64_t session_key, struct error *err);
/* Leaves -1 in `fd`. With `remove` the lock's file goes too, as for a deleted session. */
void turn_lock_release(int *fd, const char *store_path, int64_t session_key, bool remove);
