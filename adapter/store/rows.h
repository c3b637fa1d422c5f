/* Inside the store: the rows that more than one file reads or writes. */
#pragma once
#include "message/words.h"
#include "store/txn.h"

enum {
    STORE_APPLICATION_ID = 0x73746574, /* "stet" */
    STORE_LAST_FORMAT = 9999,          /* a higher number is damage, not a newer stet */
};

/* For qsort and bsearch, over keys or over structs that begin with one. */
static inline int row_compare_keys(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* The key of a session. Fails the transaction if there is none. */
int64_t row_session_key(struct txn *txn, const char *id);
void row_read_session(struct txn *txn, const char *id, struct session_info *info);

/* A condition on a row of `sessions`, and a parameter that names a folder. Its name as it was given counts
 * too, since a link may lead elsewhere by now. */
#define IN_FOLDER(parameter) "(folder = real_folder(" parameter ") OR cwd = " parameter ")"

/* A session at one revision. Fails the transaction if there is no such revision. */
struct transcript_at {
    int64_t session, revision, count;
};
struct transcript_at row_transcript_at(struct txn *txn, const char *id, int64_t revision);
/* For a query of `entries e` that binds the session as ?1 and the revision as ?2. */
#define IN_TRANSCRIPT "e.session = ?1 AND e.added_in <= ?2 AND (e.removed_in IS NULL OR e.removed_in > ?2)"

/* The last summary of a transcript, and the first position that the model sees in full. */
struct context_bounds {
    int64_t summary; /* -1 when there is none */
    int64_t from;
};
struct context_bounds row_context_bounds(struct txn *txn, struct transcript_at transcript);

/* The position of a message in the transcript as it is now, or -1. */
int64_t row_live_position(struct txn *txn, int64_t session, const char *message_id);

/* A message made ready for its row, which needs no database. */
struct encoded_message {
    json_t *message;
    json_t *attachments; /* [[block, base64]] */
    struct buf body;
    struct buf packed; /* empty if the body is stored as it is */
    struct buf words;
    int64_t word_count;
    struct recall_words recall;
    int64_t key; /* 0 until it is inserted */
};
/* With `is_bulk` it is sooner done, and a little larger. */
bool body_encode(const json_t *message, size_t index, bool is_bulk, struct encoded_message *encoded,
                 struct error *err);
/* The same without compressing it, to compare with a row. */
bool body_describe(const json_t *message, size_t index, struct encoded_message *encoded, struct error *err);
void body_free(struct encoded_message *encoded);
/* The object of a content block that holds its base64, and under which key. */
json_t *body_payload_holder(const json_t *block, const char **key);
/* Writes the row and its attachments, and fills in `key`. */
void body_insert(struct txn *txn, struct encoded_message *encoded);
/* Adds the words of an inserted row to the search index. */
void body_index(struct txn *txn, const struct encoded_message *encoded);
void body_index_for_recall(struct txn *txn, const struct encoded_message *encoded); /* half of that */
/* Rewrites a row of format 1, and fills `encoded` for body_index_for_recall. Any other row, and a damaged
 * one, stays as it is and leaves `encoded` zeroed. */
void body_convert(struct txn *txn, int64_t message, struct encoded_message *encoded);
/* For a message that no entry refers to, in this order: removes its words, and then its row, attachments and
 * file changes. */
void body_unindex(struct txn *txn, int64_t message);
void body_delete(struct txn *txn, int64_t message);

/* The first columns of a query of `messages m` which the functions that take a `row` read. */
#define BODY_COLUMNS                                                                                         \
    "m.key, m.id, m.role, m.keep_from, m.blob_count, m.checksum, m.body, m.packed, m.fingerprint"
enum { BODY_COLUMN_COUNT = 9 };
/* The message, or a placeholder whose `_meta.stet.damaged` is true. */
json_t *body_read(struct txn *txn, sqlite3_stmt *row);
/* The same, with NULL in place of a placeholder. */
json_t *body_read_intact(struct txn *txn, sqlite3_stmt *row);
/* As body_read, but as JSON text, which lasts until the next row or the next change to `scratch`. */
struct span body_read_text(struct txn *txn, sqlite3_stmt *row, struct buf *scratch);
json_t *body_read_by_key(struct txn *txn, int64_t message);
/* Of the message as body_read would give it. Quick for an intact row without attachments. */
struct message_mark body_read_mark(struct txn *txn, sqlite3_stmt *row);
/* The JSON in the columns of a row, which is `body` itself or lies in `scratch`. No `start` if it is damaged.
 */
struct span body_unpack(struct txn *txn, struct span body, struct span packed, int64_t checksum,
                        struct buf *scratch);

/* Stores the bytes once and returns their key, or -1 for a span with no `start`. */
int64_t blob_put(struct txn *txn, struct span bytes);
/* The same for a version of a file, which shares what it has in common with the blob `relative`, or -1. */
int64_t blob_put_version(struct txn *txn, struct span bytes, int64_t relative);
/* Stores an intact blob afresh, as blob_put_version would. Returns its size. */
size_t blob_repack(struct txn *txn, int64_t blob, int64_t relative);
/* Appends the bytes. False if they are missing or do not match their hash. */
bool blob_get(struct txn *txn, int64_t blob, struct buf *out);
/* Removes a blob if nothing refers to it. One that is another's base goes with the last such. */
void blob_release(struct txn *txn, int64_t blob);
/* Repacks the next blob whose base is kept for no other reason. Once this returns false no such base is left,
 * and so no deleted content. */
struct blob_cursor {
    int64_t blob, old_base; /* zeroed at the start */
};
bool blob_leave_unused_base(struct txn *txn, struct blob_cursor *cursor);

/* [{author, emoji}] */
json_t *row_reactions(struct txn *txn, int64_t session, int64_t message);

/* Removes some rows of deleted sessions. */
void sweep_batch(struct txn *txn);
/* Under the write lock: whether no living process has a staged session. */
bool staging_is_abandoned(const struct store *store);
/* Leaves this connection's staged sessions to the next sweep. */
void staging_release(struct store *store);
