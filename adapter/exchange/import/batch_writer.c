#include "exchange/import/batch_writer.h"

#include "base/clock.h"
#include "store/bulk.h"
#include "store/upkeep/batches.h"
#include "store/upkeep/index_merge.h"

/* A batch takes about 30 ms. A commit rewrites most pages of the index of message ids, so while nobody else
 * wants the write lock, several batches share one. */
enum {
    BATCH_WEIGHT = 384 * 1024,
    BATCHES_PER_COMMIT = 8,
    REVISION_WEIGHT = 1024,
    ROW_WEIGHT = 256,
    ITEM_WEIGHT = 64
};
static const double batch_seconds = 0.02; /* for files, which are compressed under the lock */

size_t batch_writer_weigh(const json_t *value)
{
    size_t weight = json_string_length(value);
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)value, key, member)
        weight += batch_writer_weigh(member);
    json_each(value, i, item)
        weight += ITEM_WEIGHT + batch_writer_weigh(item);
    return weight;
}

static size_t weigh_message(const json_t *message)
{
    return ROW_WEIGHT + batch_writer_weigh(message);
}

size_t batch_writer_weigh_revision(const struct archive_revision *revision)
{
    size_t weight = REVISION_WEIGHT;
    json_each(revision->messages, i, message)
        weight += weigh_message(message);
    return weight;
}

bool batch_writer_is_staging(const struct batch_writer *writer)
{
    return *writer->staged.text;
}

bool batch_writer_lock(struct batch_writer *writer)
{
    if (writer->is_in_transaction)
        return true;
    writer->batches = 0;
    writer->is_in_transaction = store_begin(writer->store, STORE_WRITE, writer->err);
    writer->due_at = clock_monotonic() + batch_seconds;
    return writer->is_in_transaction;
}

bool batch_writer_save(struct batch_writer *writer)
{
    return bulk_save(writer->bulk, &writer->target, writer->err);
}

static bool end_batch(struct batch_writer *writer, bool ok)
{
    ok = writer->is_in_transaction && store_end(writer->store, ok, writer->err);
    writer->is_in_transaction = false;
    store_give_way(writer->store);
    return ok;
}

static bool is_full(const struct batch_writer *writer)
{
    return batch_writer_is_staging(writer) && writer->weight >= BATCH_WEIGHT;
}

bool batch_writer_count(struct batch_writer *writer, size_t weight)
{
    writer->weight += ROW_WEIGHT + weight;
    if (!batch_writer_is_staging(writer) || (!is_full(writer) && clock_monotonic() < writer->due_at))
        return true;
    writer->weight = 0;
    return end_batch(writer, true) && batch_writer_lock(writer);
}

static bool save_batch(struct batch_writer *writer)
{
    if (!batch_writer_lock(writer) || !batch_writer_save(writer))
        return false;
    writer->weight = 0;
    return (++writer->batches < BATCHES_PER_COMMIT && !store_lock_is_wanted(writer->store)) ||
           (end_batch(writer, true) && store_merge_index(writer->store, MERGE_BETWEEN_BATCHES, writer->err));
}

bool batch_writer_add(struct batch_writer *writer, const struct archive_revision *revision)
{
    const size_t count = json_array_size(revision->messages);
    writer->weight += REVISION_WEIGHT;
    size_t done = 0;
    do {
        json_auto_t *piece = json_array();
        const size_t first = done;
        for (; done < count && (done == first || !is_full(writer)); done++) {
            json_array_append(piece, json_array_get(revision->messages, done));
            writer->weight += weigh_message(json_array_last(piece));
        }
        const struct replacement change = {.keep = revision->kept + (int64_t)first,
                                           .tail = piece,
                                           .cause = revision->cause,
                                           .time = revision->time};
        if (!bulk_add(writer->bulk, &change, first > 0, writer->err) ||
            (is_full(writer) && !save_batch(writer)))
            return false;
    } while (done < count);
    return true;
}

/* The stand-in starts as the session is, with all its revisions. The caller holds its turn lock. */
static bool copy_revisions(struct batch_writer *writer, const char *id)
{
    json_auto_t *rows = store_read_revisions(writer->store, id, INT64_MAX, INT64_MAX, writer->err);
    for (size_t i = json_array_size(rows); i--;) {
        const json_t *row = json_array_get(rows, i);
        struct archive_revision revision = {.cause = (char *)json_get_string(row, "cause"),
                                            .kept = json_get_int(row, "kept", 0)};
        clock_parse(json_get_string(row, "createdAt"), &revision.time);
        /* Reading a long one takes a while, and needs no write lock. */
        if (writer->is_in_transaction && !end_batch(writer, true))
            return false;
        json_auto_t *ids = revision.messages =
            store_read_ids(writer->store, id, json_get_int(row, "revision", 0), revision.kept, writer->err);
        if (!ids || !batch_writer_add(writer, &revision))
            return false;
    }
    return rows && save_batch(writer);
}

bool batch_writer_begin(struct batch_writer *writer, const struct session_info *stored, size_t weight)
{
    const bool stages = weight > BATCH_WEIGHT;
    writer->bulk = bulk_new(writer->store);
    if (stages && !store_stage(writer->store, &writer->staged, writer->err))
        return false;
    writer->target.id = xstrdup(stages ? writer->staged.text : stored->id);
    writer->target.revision = stages ? 0 : stored->revision;
    return !stages || !stored->revision || copy_revisions(writer, stored->id);
}

bool batch_writer_publish(struct batch_writer *writer, const char *id)
{
    return !batch_writer_is_staging(writer) ||
           store_adopt_transcript(writer->store, id, &writer->staged, writer->err);
}

bool batch_writer_end(struct batch_writer *writer, bool ok)
{
    ok = end_batch(writer, ok);
    bulk_free(writer->bulk);
    session_info_free(&writer->target);
    struct error ignored; /* later work does what is left */
    if (batch_writer_is_staging(writer)) {
        store_unstage(writer->store, &writer->staged);
        store_sweep(writer->store, NULL, &ignored);
    }
    store_merge_index(writer->store, MERGE_BETWEEN_BATCHES, &ignored);
    return ok;
}
