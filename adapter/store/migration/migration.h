/* Inside the store: from format 1 to format 2, in three steps, each of which a kill may cut short.
 *   1. The store is copied beside itself. Meanwhile it can be read, as format 1 always can.
 *   2. One short transaction changes the schema. From then on it can be written.
 *   3. The old rows are compressed and indexed, in short batches, while editors work. */
#pragma once
#include "store/maintenance.h"
#include "store/rows.h"

/* Makes the tables of the current format in an empty store. */
void migration_create_tables(struct txn *txn);
/* For txn_begin, until `is_migrated`: lets the queries of format 2 read format 1, notices another process's
 * step 2, and before a write sees to all three. */
bool migration_prepare(struct store *store, enum txn_mode mode, struct error *err);
/* Fails if the store is itself the backup of step 1, which any write would migrate too. */
bool migration_spare_backup(const struct store *store, struct error *err);

/* Converts some old rows. Returns whether any are left. */
bool migration_convert_batch(struct txn *txn, progress_fn *progress);
