/* Large payloads, compressed and stored once by hash. A version of a file is stored as its difference from a
 * base, which is an earlier version stored whole. So no blob needs more than one other to be read. */
#include <string.h>

#include "base/digest.h"
#include "base/secret.h"
#include "store/pack.h"
#include "store/rows.h"

enum {
    SMALLEST_PACKED = 256,
    /* Differences grow as a file drifts from its base. Past this share of the base, it becomes a base itself.
     */
    BASE_TO_DIFFERENCE = 5,
};

/* A condition on a blob's key. Being a base does not count. */
#define IS_UNUSED(key)                                                                                       \
    " NOT EXISTS (SELECT 1 FROM attachments WHERE blob = " key ")"                                           \
    " AND NOT EXISTS (SELECT 1 FROM file_changes WHERE before = " key ")"                                    \
    " AND NOT EXISTS (SELECT 1 FROM file_changes WHERE after = " key ")"                                     \
    " AND NOT EXISTS (SELECT 1 FROM sessions WHERE pin = " key ")"

static int64_t base_of(struct txn *txn, int64_t blob)
{
    return txn_int(txn, "SELECT base FROM blobs WHERE key = ?", "i", blob);
}

/* Reading */

static bool read_row(struct txn *txn, int64_t blob, struct span base, struct buf *out)
{
    sqlite3_stmt *row = txn_query(txn, "SELECT data, packed FROM blobs WHERE key = ?", "i", blob);
    if (!txn_row(txn, row))
        return false;
    const struct span data = txn_bytes(txn, row, 0), packed = txn_bytes(txn, row, 1);
    if (packed.start)
        return txn_load_packing(txn) && pack_expand(out, packed, base);
    buf_add(out, data.start, data.length);
    return true;
}

/* Without comparing it with its hash. */
static bool read_content(struct txn *txn, int64_t blob, struct buf *out)
{
    AUTO_BUF struct buf base = {0};
    const int64_t base_key = base_of(txn, blob);
    return (base_key < 0 || read_row(txn, base_key, (struct span){0}, &base)) &&
           read_row(txn, blob, span_of_buf(&base), out);
}

static int64_t blob_find(struct txn *txn, const char *hash)
{
    return txn_int(txn, "SELECT key FROM blobs WHERE hash = ?", "s", hash);
}

bool blob_get(struct txn *txn, int64_t blob, struct buf *out)
{
    const size_t start = out->length;
    return read_content(txn, blob, out) &&
           txn_int(txn, "SELECT 1 FROM blobs WHERE key = ? AND hash = ?", "is", blob,
                   digest_of(buf_text(out) + start, out->length - start).hex) > 0;
}

/* Writing */

/* The difference from the base of `relative`, if it is small. Returns that base, or -1. */
static int64_t pack_difference(struct txn *txn, struct span bytes, int64_t relative, struct buf *packed)
{
    const int64_t relatives_base = base_of(txn, relative),
                  base = relatives_base < 0 ? relative : relatives_base;
    AUTO_BUF struct buf content = {0};
    if (base < 0 || base_of(txn, base) >= 0 || !blob_get(txn, base, &content))
        return -1;
    pack_compress(packed, bytes, span_of_buf(&content));
    const int64_t base_size =
        txn_int(txn, "SELECT coalesce(length(packed), length(data)) FROM blobs WHERE key = ?", "i", base);
    if (packed->length && (int64_t)packed->length * BASE_TO_DIFFERENCE <= base_size)
        return base;
    buf_clear(packed);
    return -1;
}

static void write_content(struct txn *txn, int64_t blob, struct span bytes, int64_t relative)
{
    AUTO_BUF struct buf packed = {0};
    int64_t base = -1;
    if (bytes.length >= SMALLEST_PACKED && txn_load_packing(txn)) {
        const bool is_base = txn_int(txn, "SELECT 1 FROM blobs WHERE base = ?", "i", blob) > 0;
        base = is_base || relative == blob ? -1 : pack_difference(txn, bytes, relative, &packed);
        if (base < 0)
            pack_compress(&packed, bytes, (struct span){0});
    }
    const int64_t old_base = base_of(txn, blob);
    txn_run(txn, "UPDATE blobs SET data = ?, base = ?, packed = ? WHERE key = ?", "bkbi",
            packed.length ? (struct span){"", 0} : bytes, base,
            packed.length ? span_of_buf(&packed) : (struct span){0}, blob);
    if (old_base >= 0)
        blob_release(txn, old_base);
}

static bool holds(struct txn *txn, int64_t blob, struct span bytes)
{
    AUTO_BUF struct buf stored = {0};
    return read_content(txn, blob, &stored) && stored.length == bytes.length &&
           memcmp(buf_text(&stored), bytes.start, bytes.length) == 0;
}

int64_t blob_put_version(struct txn *txn, struct span bytes, int64_t relative)
{
    if (!bytes.start)
        return -1;
    const struct digest digest = digest_of(bytes.start, bytes.length);
    int64_t key = blob_find(txn, digest.hex);
    if (key < 0) {
        txn_run(txn, "INSERT INTO blobs (hash, data) VALUES (?, x'')", "s", digest.hex);
        key = sqlite3_last_insert_rowid(txn->store->db);
        write_content(txn, key, bytes, relative);
    } else if (!holds(txn, key, bytes)) {
        write_content(txn, key, bytes, -1); /* sharing a damaged copy would spoil what is being stored now */
    }
    return key;
}

int64_t blob_put(struct txn *txn, struct span bytes)
{
    return blob_put_version(txn, bytes, -1);
}

size_t blob_repack(struct txn *txn, int64_t blob, int64_t relative)
{
    AUTO_BUF struct buf content = {0};
    if (blob_get(txn, blob, &content))
        write_content(txn, blob, span_of_buf(&content), relative);
    return content.length;
}

/* Removing */

void blob_release(struct txn *txn, int64_t blob)
{
    const int64_t base =
        txn_int(txn,
                "DELETE FROM blobs WHERE key = ?1 AND NOT EXISTS (SELECT 1 FROM blobs WHERE base = ?1)"
                " AND" IS_UNUSED("?1") " RETURNING base",
                "i", blob);
    if (base >= 0)
        blob_release(txn, base);
}

bool blob_leave_unused_base(struct txn *txn, struct blob_cursor *cursor)
{
    const int64_t blob = txn_int(txn,
                                 "SELECT key FROM blobs d WHERE base NOT NULL AND key > ? AND" IS_UNUSED(
                                     "d.base") " ORDER BY key LIMIT 1",
                                 "i", cursor->blob);
    if (blob < 0)
        return false;
    const int64_t base = base_of(txn, blob);
    blob_repack(txn, blob, base == cursor->old_base ? cursor->blob : -1);
    *cursor = (struct blob_cursor){.blob = blob, .old_base = base_of(txn, blob) == base ? -1 : base};
    return true;
}

/* What is stored as a blob */

bool store_read_blob(struct store *store, const char *hash, struct buf *out, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    if (!blob_get(&txn, blob_find(&txn, hash), out))
        txn_fail(&txn, ERR_STORAGE, "The stored copy is missing or damaged; run `stet check`.");
    return txn_end(&txn);
}

json_t *store_read_pin(struct store *store, const char *id, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    AUTO_BUF struct buf text = {0};
    int64_t blob = txn_int(&txn, "SELECT pin FROM sessions WHERE key = ?", "i", row_session_key(&txn, id));
    json_t *pin = blob_get(&txn, blob, &text) ? json_parse(text.data, text.length, NULL) : NULL;
    return txn_end_with(&txn, pin ? pin : json_null());
}

bool store_set_pin(struct store *store, const char *id, const json_t *pin, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    json_append(&text, pin);
    secret_redact(&text);
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    int64_t session = row_session_key(&txn, id);
    int64_t old = txn_int(&txn, "SELECT pin FROM sessions WHERE key = ?", "i", session);
    int64_t new = blob_put(&txn, span_of_buf(&text));
    txn_run(&txn, "UPDATE sessions SET pin = ? WHERE key = ?", "ii", new, session);
    blob_release(&txn, old);
    return txn_end(&txn);
}
