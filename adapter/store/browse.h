/* Questions about the store as a whole, for the commands that browse it. */
#pragma once
#include "store/store.h"

/* Up to `limit` ids that start with `prefix`, in order, so that one equal to it comes first. */
json_t *store_find_sessions(struct store *store, const char *prefix, int64_t limit, struct error *err);
