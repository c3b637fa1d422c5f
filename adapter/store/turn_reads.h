/* Reads that keep a turn, and the opening of a session, from costing what the whole session holds. */
#pragma once
#include "store/store.h"

/* Visits what store_read_context would give for the current revision, under the rules of store_scan. */
bool store_scan_context(struct store *store, const char *id, message_visitor *visit, void *ctx,
                        struct error *err);

/* [{messageId, emoji, time}], oldest first: the user's reactions on live messages that are not marked yet. */
json_t *store_read_new_reactions(struct store *store, const char *id, struct error *err);
/* Marks one that the model has been told of, or never will be. Not synced: a lost mark is only made again. */
bool store_mark_reaction(struct store *store, const char *id, const char *message_id, int64_t time,
                         struct error *err);
