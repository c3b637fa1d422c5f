/* Inside merge: writing one session's revisions so that no editor waits long, and a reader sees all or none.
 * A little is one transaction. Much goes into a staged session in batches, and the last transaction adopts
 * it. */
#pragma once
#include "exchange/import/archive.h"

struct batch_writer {
    struct store *store;
    struct error *err;
    struct session_info target; /* the session, or its stand-in */
    struct id staged;           /* empty for a little */
    struct bulk *bulk;          /* what is added and not yet saved */
    bool is_in_transaction;
    int batches;   /* in that transaction */
    size_t weight; /* of the batch so far */
    double due_at;
};

/* About what it costs to store, in bytes. */
size_t batch_writer_weigh(const json_t *value);
size_t batch_writer_weigh_revision(const struct archive_revision *revision);

/* `stored` is the session as it is, or has only its id. `weight` is that of all that will be written.
 * batch_writer_end must follow, also after a failure. */
bool batch_writer_begin(struct batch_writer *writer, const struct session_info *stored, size_t weight);
bool batch_writer_is_staging(const struct batch_writer *writer);
/* Borrows `revision` until batch_writer_save. */
bool batch_writer_add(struct batch_writer *writer, const struct archive_revision *revision);
/* After the last revision, in this order: opens a transaction, unless the batches have left one open, and
 * saves what is left of them. The caller may write in it too. */
bool batch_writer_lock(struct batch_writer *writer);
bool batch_writer_save(struct batch_writer *writer);
/* Counts another write of the caller's, after which the transaction may be a new one. */
bool batch_writer_count(struct batch_writer *writer, size_t weight);
/* Hands what was staged to the session `id`. From here on all is one transaction. */
bool batch_writer_publish(struct batch_writer *writer, const char *id);
/* Commits if `ok`, and says whether it did. */
bool batch_writer_end(struct batch_writer *writer, bool ok);
