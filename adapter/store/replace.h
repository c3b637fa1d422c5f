/* Inside the store: the steps of store_replace_messages, for a caller that takes them apart. */
#pragma once
#include "store/rows.h"

/* A replacement, ready to be written. An item that names a stored message has no `message`. */
struct encoded_change {
    int64_t keep, time;
    const char *cause; /* borrowed */
    json_t *stored;    /* the tail */
    struct encoded_message *items;
    size_t count;
};

/* Needs no database. replace_free must follow, also after a failure. */
bool replace_encode(struct encoded_change *encoded, const struct replacement *change, bool is_bulk,
                    struct error *err);
void replace_free(struct encoded_change *encoded);
/* Writes all but the search index, if the session `id` is at `revision`, and then reads it into `session`.
 * A change that `continues` is more of the last revision. */
void replace_write(struct txn *txn, const char *id, int64_t revision, struct encoded_change *change,
                   bool continues, struct session_info *session);
/* FTS5 writes out what it has gathered whenever another statement may change several rows, so this comes
 * last.
 */
void replace_index(struct txn *txn, const struct encoded_change *change);
