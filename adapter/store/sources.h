/* What is remembered of each file that was imported, so that one that has not changed is not read again. */
#pragma once
#include "store/store.h"

/* The ids of the sessions that `path` gave, if it was read with this `stamp`. Otherwise JSON null. */
json_t *store_read_source(struct store *store, const char *path, const char *stamp, struct error *err);
/* Not synced: if it is lost, the file is only read again. */
bool store_put_source(struct store *store, const char *path, const char *stamp, const json_t *session_ids,
                      struct error *err);
