/* Messages while they stream. */
#include "message/message.h"
#include "store/rows.h"

/* Finding the outlines that a new one supersedes reads the whole draft, which only a large one repays. */
enum { LARGE_OUTLINE = 16 * 1024 };

bool store_add_draft(struct store *store, const char *id, const struct draft_piece *pieces, size_t count,
                     struct error *err)
{
    struct txn txn = txn_begin(store, TXN_DRAFT, err);
    int64_t session = row_session_key(&txn, id);
    int64_t last = txn_int(&txn, "SELECT max(sequence) FROM drafts WHERE session = ?", "i", session);
    for (const struct draft_piece *piece = pieces; piece < pieces + count; piece++) {
        /* The emptied rows stay, since the first gives the message its place. */
        if (piece->part == DRAFT_MESSAGE && piece->data.length >= LARGE_OUTLINE)
            txn_run(&txn,
                    "UPDATE drafts SET data = x'' WHERE session = ? AND message_id = ? AND part = 0 AND "
                    "length(data)",
                    "is", session, piece->message_id);
        txn_run(&txn, "INSERT INTO drafts VALUES (?, ?, ?, ?, ?)", "iisib", session, ++last,
                piece->message_id, (int64_t)piece->part, span_of_buf(&piece->data));
    }
    return txn_end(&txn);
}

static json_t *assemble(struct txn *txn, int64_t session, const char *message_id)
{
    struct buf parts[DRAFT_REASONING + 1] = {0};
    sqlite3_stmt *row = txn_query(txn,
                                  "SELECT part, data FROM drafts WHERE session = ? AND message_id = ? AND "
                                  "part IN (0, 1, 2) ORDER BY sequence",
                                  "is", session, message_id);
    while (txn_row(txn, row)) {
        struct buf *part = &parts[sqlite3_column_int(row, 0)];
        struct span data = txn_bytes(txn, row, 1);
        if (part == &parts[DRAFT_MESSAGE])
            buf_clear(part);
        buf_add(part, data.start, data.length);
    }

    /* A draft that cannot be saved would block its session for good, so the text alone must do. */
    struct error ignored;
    json_auto_t *outline = json_parse(parts[DRAFT_MESSAGE].data, parts[DRAFT_MESSAGE].length, NULL);
    json_t *message = message_normalize(outline, 0, &ignored);
    if (!message || message_role(message) == ROLE_SUMMARY) {
        json_decref(message);
        message = message_new(ROLE_ASSISTANT, NULL);
    }
    json_put(message, "id", json_text(message_id));
    json_put(message, "stopReason", json_string("interrupted"));
    if (parts[DRAFT_TEXT].length)
        json_array_append_new(json_get(message, "content"),
                              content_text_block(json_text_of(&parts[DRAFT_TEXT])));
    if (parts[DRAFT_REASONING].length && message_role(message) == ROLE_ASSISTANT)
        json_put(message, "reasoning", json_text_of(&parts[DRAFT_REASONING]));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buf_free(&parts[i]);
    return message;
}

json_t *store_read_drafts(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    int64_t session = row_session_key(&txn, id);
    json_t *messages = json_array();
    sqlite3_stmt *row =
        txn_query(&txn,
                  "SELECT message_id FROM drafts WHERE session = ? AND NOT EXISTS (SELECT 1 FROM messages"
                  " WHERE id = message_id) GROUP BY message_id ORDER BY min(sequence)",
                  "i", session);
    while (txn_row(&txn, row))
        json_array_append_new(messages, assemble(&txn, session, txn_text(&txn, row, 0)));
    return txn_end_with(&txn, messages);
}
