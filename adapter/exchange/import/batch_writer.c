#include "exchange/import/batch_writer.h"

#include "base/clock.h"
#include "store/upkeep/batches.h"

enum {
    ROW_WEIGHT = 256,
    PIECE_WEIGHT = 24 * 1024, /* between two looks at the clock */
    LITTLE_WEIGHT = 128 * 1024,
    /* The search indexes do much of their work at the commit, which the clock cannot foresee. */
    BATCH_WEIGHT = 256 * 1024,
};
static const double batch_seconds = 0.02;

size_t batch_writer_weigh(const json_t *value)
{
    size_t weight = json_string_length(value);
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)value, key, member)
        weight += batch_writer_weigh(member);
    json_each(value, i, item)
        weight += ROW_WEIGHT + batch_writer_weigh(item);
    return weight;
}

bool batch_writer_is_staging(const struct batch_writer *writer)
{
    return *writer->staged.text;
}

static bool begin_batch(struct batch_writer *writer)
{
    writer->is_in_transaction = store_begin(writer->store, STORE_WRITE, writer->err);
    writer->weight = 0;
    writer->due_at = clock_monotonic() + batch_seconds;
    return writer->is_in_transaction;
}

static bool end_batch(struct batch_writer *writer, bool ok)
{
    ok = writer->is_in_transaction && store_end(writer->store, ok, writer->err);
    writer->is_in_transaction = false;
    store_give_way(writer->store);
    return ok;
}

bool batch_writer_count(struct batch_writer *writer, size_t weight)
{
    writer->weight += ROW_WEIGHT + weight;
    return !batch_writer_is_staging(writer) ||
           (writer->weight < BATCH_WEIGHT && clock_monotonic() < writer->due_at) ||
           (end_batch(writer, true) && begin_batch(writer));
}

bool batch_writer_add(struct batch_writer *writer, const struct archive_revision *revision)
{
    const int64_t before = writer->target.revision;
    const size_t count = json_array_size(revision->messages);
    size_t done = 0;
    do {
        json_auto_t *piece = json_array();
        const int64_t keep = revision->kept + (int64_t)done;
        size_t weight = 0;
        while (done < count && (!batch_writer_is_staging(writer) || weight < PIECE_WEIGHT)) {
            json_array_append(piece, json_array_get(revision->messages, done++));
            weight += ROW_WEIGHT + batch_writer_weigh(json_array_last(piece));
        }
        const struct replacement change = {writer->target.revision, keep, piece, revision->cause,
                                           revision->time};
        json_auto_t *stored =
            (writer->target.revision == before ? store_replace_messages : store_continue_revision)(
                writer->store, &writer->target, &change, writer->err);
        if (!stored || !batch_writer_count(writer, weight))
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
        const bool is_long = json_get_int(row, "messageCount", 0) - revision.kept > BATCH_WEIGHT / ROW_WEIGHT;
        if (is_long && !end_batch(writer, true))
            return false;
        json_auto_t *ids = revision.messages =
            store_read_ids(writer->store, id, json_get_int(row, "revision", 0), revision.kept, writer->err);
        if (!ids || (is_long && !begin_batch(writer)) || !batch_writer_add(writer, &revision))
            return false;
    }
    return rows != NULL;
}

bool batch_writer_begin(struct batch_writer *writer, const struct session_info *stored, size_t weight)
{
    const bool stages = weight > LITTLE_WEIGHT;
    if (!begin_batch(writer) || (stages && !store_stage(writer->store, &writer->staged, writer->err)))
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
    session_info_free(&writer->target);
    if (!batch_writer_is_staging(writer))
        return ok;
    struct error ignored;
    store_unstage(writer->store, &writer->staged);
    store_sweep(writer->store, NULL, &ignored);
    return ok;
}
