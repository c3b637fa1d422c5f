/* A message as a row: its compressed body, checksum, attachments and search words. */
#include "base/digest.h"
#include "message/message.h"
#include "store/pack.h"
#include "store/rows.h"

enum { SMALLEST_ATTACHMENT = 1024, SMALLEST_PACKED = 256 };
enum body_column { KEY, ID, ROLE, KEEP_FROM, ATTACHMENT_COUNT, CHECKSUM, BODY, PACKED, FINGERPRINT };

/* What most bodies have in common, which is much of a short one. Every packed body refers to these bytes, so
 * they are part of the format and never change. */
static const char skeleton[] =
    "\"role\":\"user\",\"content\":[{\"type\":\"text\",\"text\":\"\",\"audience\":[\"assistant\"],\"_meta\":{"
    "\"stet\":{"
    "\"providerData\":{\"signature\":\"\"cachedReadTokens\":\"cachedWriteTokens\":\"cost\":0.0\"kind\":"
    "\"search\""
    "\"kind\":\"edit\",\"content\":[{\"type\":\"diff\",\"path\":\"\",\"oldText\":\"\",\"newText\":\"\"}],"
    "\"reasoning\":\""
    "\"name\":\"read\",\"arguments\":\"{\\\"path\\\":\\\"\",\"kind\":\"read\",\"locations\":[{\"path\":\"/"
    "\"}]}}],"
    "\"externalId\":\"\"stopReason\":\"end_turn\",\"model\":\"\"role\":\"tool\",\"content\":[{\"type\":"
    "\"text\",\"text\":\""
    "\"}],\"toolCallId\":\"call_\",\"isError\":false,\"display\":{\"exit\":{\"exitCode\":0}},\"createdAt\":"
    "\"202"
    "{\"id\":\"m1\",\"role\":\"assistant\",\"content\":[],\"toolCalls\":[{\"id\":\"call_\",\"name\":"
    "\"shell\","
    "\"arguments\":\"{\\\"command\\\":\\\"\\\"}\",\"display\":{\"title\":\"\",\"kind\":\"execute\"}}],"
    "\"stopReason\":\"tool_use\",\"model\":\"\",\"usage\":{\"inputTokens\":,\"outputTokens\":},\"createdAt\":"
    "\"202";
#define SKELETON ((struct span){skeleton, sizeof skeleton - 1})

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

bool body_describe(const json_t *message, size_t index, struct encoded_message *encoded, struct error *err)
{
    *encoded = (struct encoded_message){.message = json_ref(message), .attachments = json_array()};
    json_auto_t *body = detach_payloads(message, encoded->attachments);
    if (!json_append(&encoded->body, body)) {
        message_refuse(err, index, "content", "it cannot be encoded as JSON");
        return false;
    }
    encoded->word_count = append_words(&encoded->words, message);
    words_for_recall(&encoded->recall, message);
    return true;
}

static bool pack_body(struct encoded_message *encoded, bool is_bulk, struct error *err)
{
    if (encoded->body.length < SMALLEST_PACKED)
        return true;
    if (!pack_load(err))
        return false;
    (is_bulk ? pack_compress_quickly : pack_compress)(&encoded->packed, span_of_buf(&encoded->body),
                                                      SKELETON);
    return true;
}

bool body_encode(const json_t *message, size_t index, bool is_bulk, struct encoded_message *encoded,
                 struct error *err)
{
    return body_describe(message, index, encoded, err) && pack_body(encoded, is_bulk, err);
}

/* The values of the columns that hold the body. */
struct stored_body {
    struct span body, packed;
    int64_t checksum;
};

static struct stored_body stored_body_of(const struct encoded_message *encoded)
{
    const bool is_packed = encoded->packed.length > 0;
    const struct buf *kept = is_packed ? &encoded->packed : &encoded->body;
    const struct span bytes = {kept->data, kept->length};
    return (struct stored_body){.body = is_packed ? (struct span){"", 0} : bytes,
                                .packed = is_packed ? bytes : (struct span){0},
                                .checksum = digest_checksum(bytes.start, bytes.length)};
}

void body_free(struct encoded_message *encoded)
{
    json_decref(encoded->message);
    json_decref(encoded->attachments);
    buf_free(&encoded->body);
    buf_free(&encoded->packed);
    buf_free(&encoded->words);
    words_free_recall(&encoded->recall);
}

void body_insert(struct txn *txn, struct encoded_message *encoded)
{
    const json_t *message = encoded->message, *usage = json_get(message, "usage");
    const char *audience = !message_is_for(message, "user")        ? "assistant"
                           : !message_is_for(message, "assistant") ? "user"
                                                                   : NULL;
    const struct stored_body stored = stored_body_of(encoded);
    txn_run(txn, "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            "sssssiiifiiitsib", message_id(message), message_role_name(message_role(message)), audience,
            json_get_string(message, "externalId"), json_get_string(message, "keepFrom"),
            (int64_t)(message_plan(message) != NULL), json_get_int(usage, "inputTokens", 0),
            json_get_int(usage, "outputTokens", 0), json_number_value(json_get(usage, "cost")),
            (int64_t)json_array_size(encoded->attachments), encoded->word_count, stored.checksum, stored.body,
            json_get_string(message, "model"), message_fingerprint(message), stored.packed);
    encoded->key = sqlite3_last_insert_rowid(txn->store->db);

    json_each(encoded->attachments, i, attachment) {
        const json_t *payload = json_array_get(attachment, 1);
        int64_t blob = blob_put(txn, span_of_json(payload));
        txn_run(txn, "INSERT INTO attachments VALUES (?, ?, ?)", "iii", encoded->key,
                (int64_t)json_integer_value(json_array_get(attachment, 0)), blob);
    }
}

/* `command` is NULL to add the words, or "delete". */
static void write_recall(struct txn *txn, const char *command, int64_t key, const struct recall_words *words)
{
    const struct buf *columns = words->columns;
    txn->store->index.words += words_count_recall(words);
    if (words_count_recall(words))
        txn_run(txn,
                "INSERT INTO recall (recall, rowid, prose, calls, parts, files) VALUES (?, ?, ?, ?, ?, ?)",
                "sissss", command, key, columns[RECALL_PROSE].data, columns[RECALL_CALLS].data,
                columns[RECALL_PARTS].data, columns[RECALL_FILES].data);
    if (words->has_time)
        txn_run(txn,
                command ? "DELETE FROM message_times WHERE time = ? AND message = ?"
                        : "INSERT INTO message_times VALUES (?, ?)",
                "ii", words->time, key);
}

void body_index_for_recall(struct txn *txn, const struct encoded_message *encoded)
{
    if (encoded->key)
        write_recall(txn, NULL, encoded->key, &encoded->recall);
}

static void write_search(struct txn *txn, const char *command, int64_t key, const struct buf *words,
                         int64_t count)
{
    txn->store->index.words += count;
    if (count)
        txn_run(txn, "INSERT INTO search (search, rowid, words) VALUES (?, ?, ?)", "sit", command, key,
                (struct span){words->data, words->length});
}

void body_index(struct txn *txn, const struct encoded_message *encoded)
{
    if (encoded->key)
        write_search(txn, NULL, encoded->key, &encoded->words, encoded->word_count);
    body_index_for_recall(txn, encoded);
}

/* Reading */

static bool is_intact(struct span body, struct span packed, int64_t checksum)
{
    const struct span kept = packed.start ? packed : body;
    return kept.start && digest_checksum(kept.start, kept.length) == checksum;
}

struct span body_unpack(struct txn *txn, struct span body, struct span packed, int64_t checksum,
                        struct buf *scratch)
{
    if (!is_intact(body, packed, checksum))
        return (struct span){0};
    if (!packed.start)
        return body;
    buf_truncate(scratch, 0);
    return txn_load_packing(txn) && pack_expand(scratch, packed, SKELETON)
               ? (struct span){scratch->data, scratch->length}
               : (struct span){0};
}

static struct span unpack_row(struct txn *txn, sqlite3_stmt *row, struct buf *scratch)
{
    return body_unpack(txn, txn_bytes(txn, row, BODY), txn_bytes(txn, row, PACKED),
                       sqlite3_column_int64(row, CHECKSUM), scratch);
}

static bool is_of_format_1(sqlite3_stmt *row)
{
    return sqlite3_column_type(row, FINGERPRINT) == SQLITE_NULL;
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
    AUTO_BUF struct buf scratch = {0};
    const struct span body = unpack_row(txn, row, &scratch);
    return body.start ? json_parse(body.start, body.length, NULL) : NULL;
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
    const struct span body =
        sqlite3_column_int64(row, ATTACHMENT_COUNT) ? (struct span){0} : unpack_row(txn, row, scratch);
    if (body.start)
        return body;
    json_auto_t *message = body_read(txn, row);
    buf_clear(scratch);
    json_append(scratch, message);
    return (struct span){scratch->data, scratch->length};
}

static int64_t read_fingerprint(struct txn *txn, sqlite3_stmt *row)
{
    if (!is_of_format_1(row) && !sqlite3_column_int64(row, ATTACHMENT_COUNT) &&
        is_intact(txn_bytes(txn, row, BODY), txn_bytes(txn, row, PACKED),
                  sqlite3_column_int64(row, CHECKSUM)))
        return sqlite3_column_int64(row, FINGERPRINT);
    json_auto_t *message = body_read(txn, row);
    return message_fingerprint(message);
}

struct message_mark body_read_mark(struct txn *txn, sqlite3_stmt *row)
{
    const struct message_mark mark = {txn_text(txn, row, ID), txn_text(txn, row, KEEP_FROM),
                                      read_fingerprint(txn, row)};
    txn_check(txn, mark.id ? SQLITE_OK : SQLITE_CORRUPT);
    return mark;
}

static const char body_by_key[] = "SELECT " BODY_COLUMNS " FROM messages m WHERE m.key = ?";

json_t *body_read_by_key(struct txn *txn, int64_t message)
{
    sqlite3_stmt *row = txn_query(txn, body_by_key, "i", message);
    return txn_row(txn, row) ? body_read(txn, row) : NULL;
}

void body_convert(struct txn *txn, int64_t message, struct encoded_message *encoded)
{
    *encoded = (struct encoded_message){0};
    sqlite3_stmt *row = txn_query(txn, body_by_key, "i", message);
    json_auto_t *stored = txn_row(txn, row) && is_of_format_1(row) ? body_read_intact(txn, row) : NULL;
    if (!stored || txn->failed)
        return;
    const struct span body = txn_bytes(txn, row, BODY);
    buf_add(&encoded->body, body.start, body.length);
    words_for_recall(&encoded->recall, stored);
    txn->failed = txn->failed || !pack_body(encoded, false, txn->err);
    const struct stored_body columns = stored_body_of(encoded);
    txn_run(
        txn,
        "UPDATE messages SET checksum = ?, body = ?, model = ?, fingerprint = ?, packed = ? WHERE key = ?",
        "itsibi", columns.checksum, columns.body, json_get_string(stored, "model"),
        message_fingerprint(stored), columns.packed, message);
    encoded->key = message;
}

void body_unindex(struct txn *txn, int64_t message)
{
    /* The index must be told the words that it was given. Those of a damaged message are unknown and stay,
     * but they lead nowhere, since keys are not reused. */
    sqlite3_stmt *body = txn_query(txn, body_by_key, "i", message);
    json_auto_t *stored = txn_row(txn, body) ? parse_body(txn, body) : NULL;
    CLEANUP(words_free_recall) struct recall_words recall = {0};
    if (stored && !is_of_format_1(body))
        words_for_recall(&recall, stored);
    write_recall(txn, "delete", message, &recall);
    AUTO_BUF struct buf words = {0};
    write_search(txn, "delete", message, &words, stored ? append_words(&words, stored) : 0);
}

void body_delete(struct txn *txn, int64_t message)
{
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
