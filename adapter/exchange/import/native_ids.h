/* Merging with regard to another agent's own id for a session, which `stet wrap` records too. */
#pragma once
#include "exchange/import/merge.h"

/* As merge_archive, and records the id. A conversation that wrapping has recorded is MERGE_UNCHANGED, with
 * the id of that session: wrapping catches up with it on load. Unless it `revives`, a session that the user
 * has deleted stays deleted, and the result has no id. Both go for their subagents too. */
bool native_ids_merge(struct store *store, const struct archive *archive, bool revives,
                      struct merge_result *result, struct error *err);
