/* Merging the search indexes. Each save adds a segment to them, and a search looks into every one.
 * FTS5 would merge them within the saves; the schema turns that off, so whoever writes sees to it at a better
 * time. If nobody does, FTS5 steps in at 256. */
#pragma once
#include "store/store.h"

/* `notify` is called after each transaction that has written to the indexes. It may be NULL. */
void store_on_index_write(struct store *store, void (*notify)(void *ctx), void *ctx);

/* For the loop: one step of a few milliseconds, if this connection has left work. Unless the loop `is_idle`,
 * it does only what is needed to keep up. */
bool store_merge_some(struct store *store, bool is_idle, bool *has_more, struct error *err);
/* Whether so much is waiting that the step should not be put off. */
bool store_merge_is_urgent(const struct store *store);

/* For a command, outside a transaction. */
enum merge_occasion {
    MERGE_BETWEEN_BATCHES, /* only once very many wait, since one wide merge does the work of several */
    MERGE_AFTER_BATCHES,   /* as far as is usual, if this connection has added any */
    MERGE_EVERYTHING,      /* into one, which leaves nothing of deleted words */
};
bool store_merge_index(struct store *store, enum merge_occasion occasion, struct error *err);

/* Inside the store. */

struct index_merge {
    int64_t words;    /* written to the segment that is still open */
    int64_t segments; /* about how many this connection has added since it last merged */
    int64_t swept_words, swept_messages, messages_left;
    enum { WHOLE_MERGE_NONE, WHOLE_MERGE_WANTED, WHOLE_MERGE_BEGUN } whole;
    bool is_untidy; /* since it was last idle */
    int64_t saves;  /* since its last checkpoint */
    void (*notify)(void *ctx);
    void *ctx;
};
struct txn;
void index_merge_note_sweep(struct txn *txn, int64_t messages, int64_t words);
/* Has FTS5 write out what it has gathered, which gets slow when it is much. */
void index_merge_end_segment(struct txn *txn);
void index_merge_note_end(struct store *store, bool committed); /* of a transaction */
