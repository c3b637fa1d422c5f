/* Moving finished journals (workspace/snapshot/journal.h) into the store, in short transactions. It can be
 * cut off anywhere and done again. */
#pragma once
#include "store/store.h"

struct ingest;

/* The journal for one call, which the caller frees. */
char *ingest_journal_path(const struct store *store, const char *message_id, int64_t call);

/* Takes every journal that nobody is working on. For one of the `awaited` messages, a set that may be NULL,
 * it waits: the step then fails with ERR_STORE_BUSY. */
struct ingest *ingest_new(struct store *store, const json_t *awaited);
void ingest_free(struct ingest *ingest); /* accepts NULL */
bool ingest_is_done(const struct ingest *ingest);
bool ingest_step(struct ingest *ingest, struct error *err);
/* All of it at once, for a command. */
bool ingest_all(struct store *store, struct error *err);
