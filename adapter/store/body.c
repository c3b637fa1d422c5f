/* A message as a row: its body, checksum, attachments and search words. */
#include "base/digest.h"
#include "message/message.h"
#include "message/words.h"
#include "store/rows.h"

enum { SMALLEST_ATTACHMENT = 1024 };
enum body_column { KEY, ID, ROLE, KEEP_FROM, ATTACHMENT_COUNT, CHECKSUM, BODY };

json_t *body_payload_holder(const json_t *block, const char **key)
{
    bool is_resource = json_member_is(block, "type", "resource");
    *key = is_resource ? "blob" : "data";
    return is_resource ? json_get(block, "resource") : (json_t *)block;
}

/* A copy of `message` without its large payloads, which go to `attachments`. */
static json_t *detach_payloads(const json_t *message, json_t *attachments)
{
    json_t *body = json_shallow_copy(message), *content = json_shallow_copy(json_get(message, "content"));
    json_put(body, "content", content);
    json_each(content, i, block) {
        const char *key;
        json_t *holder = body_payload_holder(block, &key), *payload = json_get(holder, key);
        if (json_string_length(payload) < SMALLEST_ATTACHMENT)
            continue;
        json_array_append_new(attachments, json_pack("[I,O]", (json_int_t)i, payload));
        json_t *emptied = json_shallow_copy(holder);
        json_put(emptied, key, json_string(""));
        if (holder != block) {
            json_t *outer = json_shallow_copy(block);
            json_put(outer, "resource", emptied);
            emptied = outer;
        }
        json_array_set_new(content, i, emptied);
    }
    return body;
}

static int64_t append_words(struct buf *words, const json_t *message)
{
    AUTO_BUF struct buf text = {0};
    words_append_searchable(&text, message);
    return words_fold(words, buf_text(&text), text.length);
}

bool body_encode(const json_t *message, size_t index, struct encoded_message *encoded, struct error *err)
{
    *encoded = (struct encoded_message){.message = json_ref(message), .attachments = json_array()};
    json_auto_t *body = detach_payloads(message, encoded->attachments);
    if (json_append(&encoded->body, body)) {
        encoded->word_count = append_words(&encoded->words, message);
        return true;
    }
    message_refuse(err, index, "content", "it cannot be encoded as JSON");
    return false;
}

void body_free(struct encoded_message *encoded)
{
    json_decref(encoded->message);
    json_decref(encoded->attachments);
    buf_free(&encoded->body);
    buf_free(&encoded->words);
}

void body_insert(struct txn *txn, struct encoded_message *encoded)
{
    const json_t *message = encoded->message, *usage = json_get(message, "usage");
    const char *audience = !message_is_for(message, "user")        ? "assistant"
                           : !message_is_for(message, "assistant") ? "user"
                                                                   : NULL;
    struct span body = {encoded->body.data, encoded->body.length};
    txn_run(txn, "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "sssssiiifiiit",
            message_id(message), message_role_name(message_role(message)), audience,
            json_get_string(message, "externalId"), json_get_string(message, "keepFrom"),
            (int64_t)(message_plan(message) != NULL), json_get_int(usage, "inputTokens", 0),
            json_get_int(usage, "outputTokens", 0), json_number_value(json_get(usage, "cost")),
            (int64_t)json_array_size(encoded->attachments), encoded->word_count,
            digest_checksum(body.start, body.length), body);
    encoded->key = sqlite3_last_insert_rowid(txn->store->db);

    json_each(encoded->attachments, i, attachment) {
        const json_t *payload = json_array_get(attachment, 1);
        int64_t blob = blob_put(txn, (struct span){json_string_value(payload), json_string_length(payload)});
        txn_run(txn, "INSERT INTO attachments VALUES (?, ?, ?)", "iii", encoded->key,
                (int64_t)json_integer_value(json_array_get(attachment, 0)), blob);
    }
}

void body_index(struct txn *txn, const struct encoded_message *encoded)
{
    if (encoded->key && encoded->word_count)
        txn_run(txn, "INSERT INTO search (rowid, words) VALUES (?, ?)", "it", encoded->key,
                (struct span){encoded->words.data, encoded->words.length});
}

/* Reading */

static bool is_intact(sqlite3_stmt *row, struct span body)
{
    return body.start && digest_checksum(body.start, body.length) == sqlite3_column_int64(row, CHECKSUM);
}

static bool attach_payloads(struct txn *txn, json_t *message, int64_t key, int64_t expected)
{
    sqlite3_stmt *row = txn_query(txn, "SELECT block, blob FROM attachments WHERE message = ?", "i", key);
    for (; txn_row(txn, row); expected--) {
        AUTO_BUF struct buf payload = {0};
        const char *name;
        const json_t *block =
            json_array_get(json_get(message, "content"), (size_t)sqlite3_column_int64(row, 0));
        json_t *holder = body_payload_holder(block, &name);
        if (!holder || !blob_get(txn, sqlite3_column_int64(row, 1), &payload))
            return false;
        json_put(holder, name, json_text_of(&payload));
    }
    return expected == 0;
}

static json_t *placeholder(struct txn *txn, sqlite3_stmt *row)
{
    enum role role = ROLE_SYSTEM;
    message_parse_role(txn_text(txn, row, ROLE), &role);
    json_t *message = json_pack("{s:o*}", "id", json_text(txn_text(txn, row, ID)));
    json_object_update_new(message,
                           message_new(role, "[This message is damaged in the store; see `stet check`.]"));
    if (role == ROLE_TOOL)
        json_put(message, "toolCallId", json_string(""));
    if (role == ROLE_SUMMARY)
        json_put(message, "keepFrom", json_text(txn_text(txn, row, KEEP_FROM)));
    json_put(message, "_meta", json_pack("{s:{s:b}}", "stet", "damaged", true));
    return message;
}

/* The message without its attachments, or NULL if it is damaged. */
static json_t *parse_body(struct txn *txn, sqlite3_stmt *row)
{
    struct span body = txn_bytes(txn, row, BODY);
    return is_intact(row, body) ? json_parse(body.start, body.length, NULL) : NULL;
}

json_t *body_read_intact(struct txn *txn, sqlite3_stmt *row)
{
    json_auto_t *message = parse_body(txn, row);
    int64_t attachments = sqlite3_column_int64(row, ATTACHMENT_COUNT);
    if (message &&
        (!attachments || attach_payloads(txn, message, sqlite3_column_int64(row, KEY), attachments)))
        return json_incref(message);
    return NULL;
}

json_t *body_read(struct txn *txn, sqlite3_stmt *row)
{
    json_t *message = body_read_intact(txn, row);
    return message ? message : placeholder(txn, row);
}

struct span body_read_text(struct txn *txn, sqlite3_stmt *row, struct buf *scratch)
{
    struct span body = txn_bytes(txn, row, BODY);
    if (!sqlite3_column_int64(row, ATTACHMENT_COUNT) && is_intact(row, body))
        return body;
    json_auto_t *message = body_read(txn, row);
    buf_clear(scratch);
    json_append(scratch, message);
    return (struct span){scratch->data, scratch->length};
}

static const char body_by_key[] = "SELECT " BODY_COLUMNS " FROM messages m WHERE m.key = ?";

json_t *body_read_by_key(struct txn *txn, int64_t message)
{
    sqlite3_stmt *row = txn_query(txn, body_by_key, "i", message);
    return txn_row(txn, row) ? body_read(txn, row) : NULL;
}

void body_delete(struct txn *txn, int64_t message)
{
    /* The index must be told the words that it was given. Those of a damaged message are unknown and stay,
     * but they lead nowhere, since keys are not reused. */
    sqlite3_stmt *body = txn_query(txn, body_by_key, "i", message);
    json_auto_t *stored = txn_row(txn, body) ? parse_body(txn, body) : NULL;
    AUTO_BUF struct buf words = {0};
    if (stored && append_words(&words, stored))
        txn_run(txn, "INSERT INTO search (search, rowid, words) VALUES ('delete', ?, ?)", "it", message,
                (struct span){words.data, words.length});

    json_auto_t *blobs = json_array();
    sqlite3_stmt *row = txn_query(txn,
                                  "SELECT blob FROM attachments WHERE message = ?1"
                                  " UNION ALL SELECT before FROM file_changes WHERE message = ?1"
                                  " UNION ALL SELECT after FROM file_changes WHERE message = ?1",
                                  "i", message);
    while (txn_row(txn, row))
        json_array_append_new(blobs, json_integer(sqlite3_column_int64(row, 0)));
    txn_run(txn, "DELETE FROM attachments WHERE message = ?", "i", message);
    txn_run(txn, "DELETE FROM file_changes WHERE message = ?", "i", message);
    txn_run(txn, "DELETE FROM messages WHERE key = ?", "i", message);
    json_each(blobs, i, blob)
        blob_release(txn, json_integer_value(blob));
}
