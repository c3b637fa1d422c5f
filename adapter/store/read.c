/* Reading a transcript, as it is or as it was. */
#include <inttypes.h>

#include "base/clock.h"
#include "message/message.h"
#include "store/rows.h"
#include "store/turn_reads.h"

/* ?3 is the first position and ?4 the count. The count keeps a scan away from entries set aside beyond it. */
#define TRANSCRIPT_FROM                                                                                      \
    " FROM entries e CROSS JOIN messages m ON m.key = e.message WHERE " IN_TRANSCRIPT                        \
    " AND e.position >= ?3 AND e.position < ?4"

struct transcript_at row_transcript_at(struct txn *txn, const char *id, int64_t revision)
{
    struct transcript_at transcript = {.session = row_session_key(txn, id), .revision = revision};
    if (revision == CURRENT_REVISION)
        transcript.revision =
            txn_int(txn, "SELECT revision FROM sessions WHERE key = ?", "i", transcript.session);
    if (transcript.revision)
        transcript.count =
            txn_int(txn, "SELECT message_count FROM revisions WHERE session = ? AND number = ?", "ii",
                    transcript.session, transcript.revision);
    if (transcript.count < 0)
        txn_fail(txn, ERR_NOT_FOUND, "The session has no revision %" PRId64 ".", transcript.revision);
    return transcript;
}

struct context_bounds row_context_bounds(struct txn *txn, struct transcript_at transcript)
{
    sqlite3_stmt *row = txn_query(
        txn,
        "SELECT position, context_from FROM entries e INDEXED BY entries_of_summaries WHERE " IN_TRANSCRIPT
        " AND context_from IS NOT NULL AND position < ?3 ORDER BY position DESC LIMIT 1",
        "iii", transcript.session, transcript.revision, transcript.count);
    if (!txn_row(txn, row))
        return (struct context_bounds){-1, 0};
    return (struct context_bounds){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
}

int64_t row_live_position(struct txn *txn, int64_t session, const char *message_id)
{
    return txn_int(txn,
                   "SELECT position FROM messages m CROSS JOIN entries e INDEXED BY entries_by_message"
                   " ON e.message = m.key WHERE m.id = ? AND e.session = ? AND e.removed_in IS NULL"
                   " ORDER BY position DESC, added_in DESC LIMIT 1",
                   "si", message_id, session);
}

static sqlite3_stmt *query_from(struct txn *txn, const char *sql, struct transcript_at transcript,
                                int64_t from)
{
    return txn_query(txn, sql, "iiii", transcript.session, transcript.revision, from, transcript.count);
}

static const char bodies_in_order[] =
    "SELECT " BODY_COLUMNS ", e.position" TRANSCRIPT_FROM " ORDER BY e.position";

bool store_scan(struct store *store, const char *id, int64_t revision, int64_t from, message_visitor *visit,
                void *ctx, struct error *err)
{
    AUTO_BUF struct buf scratch = {0};
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row = query_from(&txn, bodies_in_order, row_transcript_at(&txn, id, revision), from);
    while (txn_row(&txn, row)) {
        struct span message = body_read_text(&txn, row, &scratch);
        if (txn.failed || !visit(ctx, sqlite3_column_int64(row, BODY_COLUMN_COUNT), message))
            break;
    }
    return txn_end(&txn);
}

bool store_scan_context(struct store *store, const char *id, message_visitor *visit, void *ctx,
                        struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    const int64_t from = row_context_bounds(&txn, row_transcript_at(&txn, id, CURRENT_REVISION)).from;
    txn.failed = txn.failed || !store_scan(store, id, CURRENT_REVISION, from, visit, ctx, err);
    return txn_end(&txn);
}

bool store_scan_marks(struct store *store, const char *id, mark_visitor *visit, void *ctx, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row = query_from(&txn, bodies_in_order, row_transcript_at(&txn, id, CURRENT_REVISION), 0);
    while (txn_row(&txn, row)) {
        const struct message_mark mark = body_read_mark(&txn, row);
        if (txn.failed || !visit(ctx, &mark))
            break;
    }
    return txn_end(&txn);
}

json_t *store_read_ids(struct store *store, const char *id, int64_t revision, int64_t from, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row = query_from(&txn, "SELECT m.id" TRANSCRIPT_FROM " ORDER BY e.position",
                                   row_transcript_at(&txn, id, revision), from);
    return txn_end_with(&txn, txn_texts(&txn, row));
}

json_t *store_read_context(struct store *store, const char *id, int64_t revision, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_t *context = json_array();
    struct transcript_at transcript = row_transcript_at(&txn, id, revision);
    sqlite3_stmt *row =
        query_from(&txn, bodies_in_order, transcript, row_context_bounds(&txn, transcript).from);
    while (txn_row(&txn, row))
        json_array_append_new(context, body_read(&txn, row));
    return txn_end_with(&txn, context);
}

json_t *store_read_plan(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    struct transcript_at transcript = row_transcript_at(&txn, id, CURRENT_REVISION);
    int64_t key = txn_int(&txn,
                          "SELECT message FROM entries e INDEXED BY entries_of_plans WHERE " IN_TRANSCRIPT
                          " AND has_plan AND position < ?3 ORDER BY position DESC LIMIT 1",
                          "iii", transcript.session, transcript.revision, transcript.count);
    json_auto_t *message = key < 0 ? NULL : body_read_by_key(&txn, key);
    const json_t *plan = message_plan(message);
    return txn_end_with(&txn, plan ? json_ref(plan) : json_null());
}

json_t *store_read_prompts(struct store *store, const char *id, int64_t limit, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_t *prompts = json_array();
    sqlite3_stmt *row =
        query_from(&txn,
                   "SELECT " BODY_COLUMNS ", e.position" TRANSCRIPT_FROM
                   " AND m.role = 'user' AND m.audience IS NOT 'assistant' ORDER BY e.position DESC",
                   row_transcript_at(&txn, id, CURRENT_REVISION), 0);
    while ((int64_t)json_array_size(prompts) < limit && txn_row(&txn, row))
        json_array_append_new(prompts,
                              json_pack("{s:I,s:o}", "position", sqlite3_column_int64(row, BODY_COLUMN_COUNT),
                                        "message", body_read(&txn, row)));
    return txn_end_with(&txn, prompts);
}

json_t *store_read_message(struct store *store, const char *id, const char *message_id, int64_t *position,
                           struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    int64_t session = id ? row_session_key(&txn, id) : -1;
    int64_t key = txn_int(&txn,
                          "SELECT key FROM messages m WHERE id = ?1 AND (?2 IS NULL OR"
                          " EXISTS (SELECT 1 FROM entries WHERE message = m.key AND session = ?2))",
                          "sk", message_id, session);
    if (key < 0)
        txn_fail(&txn, ERR_NOT_FOUND, "This session has no message %.100s.", message_id);
    if (position)
        *position = row_live_position(&txn, session, message_id);
    return txn_end_with(&txn, body_read_by_key(&txn, key));
}

json_t *store_find_external(struct store *store, const char *id, const char *external_id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *row =
        txn_query(&txn,
                  "SELECT m.id FROM entries e INDEXED BY entries_by_external_id JOIN messages m"
                  " ON m.key = e.message WHERE e.session = ? AND e.external_id = ? ORDER BY e.added_in",
                  "is", row_session_key(&txn, id), external_id);
    return txn_end_with(&txn, txn_row(&txn, row) ? json_text(txn_text(&txn, row, 0)) : json_null());
}

json_t *store_read_revisions(struct store *store, const char *id, int64_t before, int64_t limit,
                             struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_t *revisions = json_array();
    sqlite3_stmt *row = txn_query(&txn,
                                  "SELECT number, cause, time, message_count, kept FROM revisions"
                                  " WHERE session = ? AND number < ? ORDER BY number DESC LIMIT ?",
                                  "iii", row_session_key(&txn, id), before, limit);
    while (txn_row(&txn, row))
        json_array_append_new(revisions,
                              json_pack("{s:I,s:o*,s:s,s:I,s:I}", "revision", sqlite3_column_int64(row, 0),
                                        "cause", json_text(txn_text(&txn, row, 1)), "createdAt",
                                        clock_format(sqlite3_column_int64(row, 2)).text, "messageCount",
                                        sqlite3_column_int64(row, 3), "kept", sqlite3_column_int64(row, 4)));
    return txn_end_with(&txn, revisions);
}

bool store_read_divergence(struct store *store, const char *id, int64_t revision,
                           struct divergence *divergence, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    struct transcript_at then = row_transcript_at(&txn, id, revision);
    /* An undo and its redo leave the same messages in place, so entries are compared, not revisions. */
    int64_t touched = txn_int(&txn, "SELECT min(kept) FROM revisions WHERE session = ? AND number > ?", "ii",
                              then.session, then.revision);
    int64_t differs =
        txn_int(&txn,
                "SELECT position FROM entries e WHERE " IN_TRANSCRIPT
                " AND position >= ?3 AND position < ?4 AND NOT EXISTS (SELECT 1 FROM entries WHERE"
                " session = ?1 AND position = e.position AND message = e.message AND removed_in IS NULL)"
                " ORDER BY position LIMIT 1",
                "iiii", then.session, then.revision, touched < 0 ? then.count : touched, then.count);
    *divergence = (struct divergence){.count = then.count, .common = differs < 0 ? then.count : differs};
    return txn_end(&txn);
}
