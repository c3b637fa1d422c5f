/* Reactions and refusals: known about a message, and kept beside it so that it never changes. */
#include "base/clock.h"
#include "message/repair.h"
#include "store/rows.h"
#include "store/turn_reads.h"

json_t *row_reactions(struct txn *txn, int64_t session, int64_t message)
{
    json_t *reactions = json_array();
    sqlite3_stmt *row = txn_query(
        txn, "SELECT author, emoji FROM reactions WHERE session = ? AND message = ? ORDER BY author", "ii",
        session, message);
    while (txn_row(txn, row))
        json_array_append_new(reactions, json_pack("{s:o,s:o}", "author", json_text(txn_text(txn, row, 0)),
                                                   "emoji", json_text(txn_text(txn, row, 1))));
    return reactions;
}

json_t *store_react(struct store *store, const char *id, const struct reaction *reaction, struct error *err)
{
#define OF_AUTHOR " FROM reactions WHERE session = ? AND message = ? AND author = ?"
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    int64_t session = row_session_key(&txn, id);
    if (row_live_position(&txn, session, reaction->message_id) < 0)
        txn_fail(&txn, ERR_NOT_FOUND, "This session's transcript has no message %.100s.",
                 reaction->message_id);
    int64_t message = txn_int(&txn, "SELECT key FROM messages WHERE id = ?", "s", reaction->message_id);
    bool is_repeat = txn_int(&txn, "SELECT 1" OF_AUTHOR " AND emoji = ?", "iiuu", session, message,
                             reaction->author, reaction->emoji) > 0;
    txn_run(&txn, "DELETE" OF_AUTHOR, "iiu", session, message, reaction->author);
    if (reaction->emoji && !is_repeat)
        txn_run(&txn, "INSERT INTO reactions VALUES (?, ?, ?, ?, ?, FALSE)", "iiuui", session, message,
                reaction->author, reaction->emoji, reaction->time ? reaction->time : clock_now());
    return txn_end_with(&txn, row_reactions(&txn, session, message));
}

json_t *store_read_reactions(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_t *reactions = json_array();
    sqlite3_stmt *row =
        txn_query(&txn,
                  "SELECT m.id, r.author, r.emoji, r.time, EXISTS (SELECT 1 FROM entries INDEXED BY"
                  " entries_by_message WHERE message = m.key AND session = ?1 AND removed_in IS NULL)"
                  " FROM reactions r JOIN messages m ON m.key = r.message WHERE r.session = ?1"
                  " ORDER BY r.time, m.id, r.author",
                  "i", row_session_key(&txn, id));
    while (txn_row(&txn, row))
        json_array_append_new(
            reactions,
            json_pack("{s:o,s:o,s:o,s:I,s:b}", "messageId", json_text(txn_text(&txn, row, 0)), "author",
                      json_text(txn_text(&txn, row, 1)), "emoji", json_text(txn_text(&txn, row, 2)), "time",
                      sqlite3_column_int64(row, 3), "live", sqlite3_column_int(row, 4)));
    return txn_end_with(&txn, reactions);
}

json_t *store_read_new_reactions(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *rows = txn_query(
        &txn,
        "SELECT m.id AS messageId, r.emoji AS emoji, r.time AS time FROM reactions r CROSS JOIN messages m"
        " ON m.key = r.message WHERE r.session = ?1 AND r.is_told = FALSE AND r.author = 'user' AND EXISTS "
        "(SELECT 1 FROM entries"
        " INDEXED BY entries_by_message WHERE message = m.key AND session = ?1 AND removed_in IS NULL) ORDER "
        "BY r.time, m.id",
        "i", row_session_key(&txn, id));
    return txn_end_with(&txn, txn_objects(&txn, rows));
}

bool store_mark_reaction(struct store *store, const char *id, const char *message_id, int64_t time,
                         struct error *err)
{
    struct txn txn = txn_begin(store, TXN_DRAFT, err);
    txn_run(&txn,
            "UPDATE reactions SET is_told = TRUE WHERE session = ? AND message = (SELECT key FROM messages "
            "WHERE id = ?)"
            " AND author = 'user' AND +time = ?",
            "isi", row_session_key(&txn, id), message_id, time);
    return txn_end(&txn);
}

bool store_add_refusals(struct store *store, const char *id, const char *model, const json_t *refusals,
                        struct error *err)
{
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    int64_t session = row_session_key(&txn, id);
    const char *message_id;
    json_t *kinds;
    json_object_foreach((json_t *)refusals, message_id, kinds)
        txn_run(&txn,
                "INSERT INTO refusals SELECT ?, key, ?, ? FROM messages WHERE id = ?"
                " ON CONFLICT DO UPDATE SET kinds = kinds | excluded.kinds",
                "isis", session, model ? model : "", (int64_t)json_integer_value(kinds), message_id);
    return txn_end(&txn);
}

json_t *store_read_refusals(struct store *store, const char *id, const char *model, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    json_t *refusals = json_object();
    const struct transcript_at now = row_transcript_at(&txn, id, CURRENT_REVISION);
    if (txn_int(&txn, "SELECT 1 FROM refusals WHERE session = ?", "i", now.session) < 0)
        return txn_end_with(&txn, refusals);
    /* Format 1 did not note which model refused an image. That model will say so again. */
    sqlite3_stmt *row =
        txn_query(&txn,
                  "SELECT m.id, iif(r.model = '', r.kinds & ~?5, r.kinds) AS bits FROM entries e"
                  " CROSS JOIN refusals r ON (r.session, r.message) = (?1, e.message)"
                  " CROSS JOIN messages m ON m.key = e.message WHERE " IN_TRANSCRIPT
                  " AND e.position >= ?3 AND r.model IN ('', ?4) AND bits",
                  "iiisi", now.session, now.revision, row_context_bounds(&txn, now).from, model,
                  (int64_t)REFUSED_IMAGES);
    while (txn_row(&txn, row)) {
        const char *message_id = txn_text(&txn, row, 0);
        json_put(refusals, message_id,
                 json_integer(json_get_int(refusals, message_id, 0) | sqlite3_column_int64(row, 1)));
    }
    return txn_end_with(&txn, refusals);
}

json_t *store_list_refusals(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *rows =
        txn_query(&txn,
                  "SELECT m.id AS messageId, nullif(r.model, '') AS model, r.kinds AS kinds FROM refusals r"
                  " JOIN messages m ON m.key = r.message WHERE r.session = ? ORDER BY m.id, r.model",
                  "i", row_session_key(&txn, id));
    return txn_end_with(&txn, txn_objects(&txn, rows));
}

bool store_copy_annotations(struct store *store, const char *from, const char *to, struct error *err)
{
#define COPY_SHARED(table, columns)                                                                          \
    "INSERT OR IGNORE INTO " table " SELECT ?2, " columns " FROM " table " r WHERE r.session = ?1"           \
    " AND EXISTS (SELECT 1 FROM entries WHERE message = r.message AND session = ?2)"
    static const char *const copies[] = {
        COPY_SHARED("reactions", "message, author, emoji, time, FALSE"),
        COPY_SHARED("refusals", "message, model, kinds"),
        "UPDATE sessions SET pin = (SELECT pin FROM sessions WHERE key = ?1) WHERE key = ?2",
    };
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    int64_t source = row_session_key(&txn, from), target = row_session_key(&txn, to);
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        txn_run(&txn, copies[i], "ii", source, target);
    return txn_end(&txn);
}
