#include "store/upkeep/redact.h"

#include "store/rows.h"
#include "store/upkeep/batches.h"

/* Between two reads the log can be emptied. */
enum { ROWS_PER_READ = 200 };

struct text_search {
    const struct redaction *redaction;
    json_t *places; /* by the id of the session */
    int64_t messages, damaged;
};

/* Looks at one row, and returns whether it holds the text. In a write transaction it also rewrites it. */
typedef bool row_redactor(struct txn *txn, struct text_search *search, int64_t key);

static bool rewrites(const struct txn *txn)
{
    return txn->mode != TXN_READ;
}

static json_t *place_in(struct text_search *search, const char *session)
{
    if (!json_get(search->places, session))
        json_put(search->places, session,
                 json_pack("{s:o,s:[],s:[],s:b,s:b}", "sessionId", json_text(session), "messageIds", "files",
                           "title", false, "other", false));
    return json_get(search->places, session);
}

/* Messages */

/* It keeps its key, which entries and file changes refer to. */
static void rewrite_message(struct txn *txn, int64_t key, const json_t *message)
{
    CLEANUP(body_free) struct encoded_message encoded = {0};
    txn->failed = txn->failed || !body_encode(message, 0, false, &encoded, txn->err);
    json_auto_t *blobs =
        txn_objects(txn, txn_query(txn, "SELECT blob FROM attachments WHERE message = ?", "i", key));
    body_unindex(txn, key);
    txn_run(txn, "DELETE FROM attachments WHERE message = ?", "i", key);
    txn_run(txn, "DELETE FROM messages WHERE key = ?", "i", key);
    body_insert(txn, &encoded);
    txn_run(txn, "UPDATE messages SET key = ? WHERE key = ?", "ii", key, encoded.key);
    txn_run(txn, "UPDATE attachments SET message = ? WHERE message = ?", "ii", key, encoded.key);
    encoded.key = key;
    body_index(txn, &encoded);
    json_each(blobs, i, blob)
        blob_release(txn, json_get_int(blob, "blob", -1));
    txn_run(txn,
            "UPDATE sessions SET redactions = redactions + 1 WHERE key IN (SELECT session FROM entries WHERE "
            "message = ?)",
            "i", key);
}

static bool redact_message(struct txn *txn, struct text_search *search, int64_t key)
{
    sqlite3_stmt *row = txn_query(txn, "SELECT " BODY_COLUMNS " FROM messages m WHERE key = ?", "i", key);
    if (!txn_row(txn, row))
        return false;
    json_auto_t *message = body_read_intact(txn, row);
    sqlite3_reset(row);
    search->damaged += !message;
    const bool changes = redaction_apply_to_message(search->redaction, message);
    if (rewrites(txn)) {
        if (changes)
            rewrite_message(txn, key, message);
        return changes;
    }
    /* What must stay is compressed, so no scan of the store's bytes would find it. */
    const bool stays = redaction_apply_to_json(search->redaction, message);
    if (!changes && !stays)
        return false;
    search->messages += changes;
    sqlite3_stmt *holders =
        txn_query(txn,
                  "SELECT DISTINCT s.id, m.id FROM messages m CROSS JOIN entries e ON e.message = m.key"
                  " CROSS JOIN sessions s ON s.key = e.session WHERE m.key = ? AND NOT s.state",
                  "i", key);
    while (txn_row(txn, holders)) {
        json_t *place = place_in(search, txn_text(txn, holders, 0));
        json_array_append_new(json_get(place, "messageIds"), json_text(txn_text(txn, holders, 1)));
        if (stays)
            json_put(place, "stays", json_true());
    }
    return changes;
}

/* Kept files. Attachments go with their messages, and pins with their sessions. */

static bool redact_kept_file(struct txn *txn, struct text_search *search, int64_t key)
{
    AUTO_BUF struct buf content = {0};
    if (txn_int(txn, "SELECT 1 FROM file_changes WHERE before = ?1 OR after = ?1", "i", key) < 0)
        return false;
    search->damaged += !blob_get(txn, key, &content);
    if (!redaction_apply(search->redaction, &content))
        return false;
    if (!rewrites(txn)) {
        sqlite3_stmt *holders =
            txn_query(txn,
                      "SELECT s.id, f.path FROM file_changes f CROSS JOIN entries e ON e.message = f.message"
                      " CROSS JOIN sessions s ON s.key = e.session"
                      " WHERE (before = ?1 OR after = ?1) AND NOT s.state",
                      "i", key);
        while (txn_row(txn, holders)) {
            json_t *paths = json_get(place_in(search, txn_text(txn, holders, 0)), "files");
            if (!json_array_has(paths, txn_text(txn, holders, 1)))
                json_array_append_new(paths, json_text(txn_text(txn, holders, 1)));
        }
        return true;
    }
    /* Its relative is the version before, which has been redacted by now. */
    const int64_t relative =
        txn_int(txn, "SELECT before FROM file_changes WHERE after = ?1 AND before != ?1", "i", key);
    const int64_t clean = blob_put_version(txn, span_of_buf(&content), relative);
    txn_run(txn, "UPDATE file_changes SET before = ?2 WHERE before = ?1", "ii", key, clean);
    txn_run(txn, "UPDATE file_changes SET after = ?2 WHERE after = ?1", "ii", key, clean);
    blob_release(txn, key);
    return true;
}

/* Sessions */

/* The redacted form of JSON text, or NULL if it is clean. The caller frees it. */
static char *redact_json_text(const struct redaction *redaction, struct span text)
{
    json_auto_t *value = json_parse(text.start, text.length, NULL);
    return redaction_apply_to_json(redaction, value) ? json_encode(value) : NULL;
}

static bool redact_natives(struct txn *txn, const struct redaction *redaction, int64_t session)
{
    bool found = false;
    json_auto_t *rows =
        txn_objects(txn, txn_query(txn, "SELECT state FROM natives WHERE session = ?", "i", session));
    json_each(rows, i, row) {
        const json_t *state = json_get(row, "state");
        AUTO_FREE char *clean = redact_json_text(redaction, span_of_json(state));
        found |= clean != NULL;
        if (clean && rewrites(txn))
            txn_run(txn, "UPDATE natives SET state = ? WHERE session = ? AND state = ?", "sis", clean,
                    session, json_string_value(state));
    }
    return found;
}

/* The next turn pins a new one. */
static bool drop_pin(struct txn *txn, const struct redaction *redaction, int64_t session)
{
    AUTO_BUF struct buf text = {0};
    const int64_t pin = txn_int(txn, "SELECT pin FROM sessions WHERE key = ?", "i", session);
    blob_get(txn, pin, &text);
    if (!redaction_apply(redaction, &text))
        return false;
    if (rewrites(txn)) {
        txn_run(txn, "UPDATE sessions SET pin = NULL WHERE key = ?", "i", session);
        blob_release(txn, pin);
    }
    return true;
}

/* A draft is of a turn that is running. Whoever takes the session's turn lock has made it a message. */
static bool is_in_drafts(struct txn *txn, const struct redaction *redaction, const char *id)
{
    json_auto_t *drafts = txn->failed ? NULL : store_read_drafts(txn->store, id, txn->err);
    txn->failed |= !drafts;
    return redaction_apply_to_message(redaction, drafts);
}

static bool redact_session(struct txn *txn, struct text_search *search, int64_t key)
{
    sqlite3_stmt *row =
        txn_query(txn, "SELECT id, title, settings, state FROM sessions WHERE key = ?", "i", key);
    if (!txn_row(txn, row))
        return false;
    AUTO_FREE char *id = xstrdup(txn_text(txn, row, 0)),
                   *settings = redact_json_text(search->redaction, txn_bytes(txn, row, 2));
    AUTO_BUF struct buf title = {0};
    const struct span stored_title = txn_bytes(txn, row, 1);
    buf_add(&title, stored_title.start, stored_title.length);
    const bool is_listed = !sqlite3_column_int(row, 3), in_title = redaction_apply(search->redaction, &title);
    sqlite3_reset(row);
    bool elsewhere = settings || is_in_drafts(txn, search->redaction, id);
    elsewhere |= drop_pin(txn, search->redaction, key);
    elsewhere |= redact_natives(txn, search->redaction, key);
    if (!in_title && !elsewhere)
        return false;
    if (rewrites(txn)) {
        /* The title becomes the user's own, or the next import of the session would bring the old one back.
         */
        txn_run(
            txn,
            "UPDATE sessions SET title = coalesce(?1, title), title_is_fixed = title_is_fixed OR ?1 NOT NULL,"
            " settings = coalesce(?2, settings), redactions = redactions + 1 WHERE key = ?3",
            "ssi", in_title ? title.data : NULL, settings, key);
    } else if (is_listed) {
        json_put(place_in(search, id), "title", json_boolean(in_title));
        json_put(place_in(search, id), "other", json_boolean(elsewhere));
    }
    return true;
}

/* The walk */

static const struct redacted_table {
    const char *label, *keys_after, *last_key;
    row_redactor *redact;
} tables[] = {
#define TABLE(label, name, redact)                                                                           \
    {                                                                                                        \
        label, "SELECT key FROM " name " WHERE key > ? ORDER BY key LIMIT ?", "SELECT max(key) FROM " name,  \
            redact                                                                                           \
    }
    TABLE("Messages", "messages", redact_message),
    TABLE("Kept files", "blobs", redact_kept_file),
    TABLE("Sessions", "sessions", redact_session),
};

/* Moves `*after` on, and adds the keys of the rows that hold the text to `found`. */
static size_t read_some(struct txn *txn, struct text_search *search, const struct redacted_table *table,
                        int64_t *after, int64_t found[ROWS_PER_READ])
{
    size_t count = 0;
    sqlite3_stmt *row = txn_query(txn, table->keys_after, "ii", *after, (int64_t)ROWS_PER_READ);
    while (txn_row(txn, row)) {
        *after = sqlite3_column_int64(row, 0);
        if (table->redact(txn, search, *after))
            found[count++] = *after;
    }
    return count;
}

static bool walk_table(struct store *store, struct text_search *search, const struct redacted_table *table,
                       bool redacts, progress_fn *progress, struct error *err)
{
    for (int64_t done = 0, before = -1; done != before;) {
        int64_t found[ROWS_PER_READ];
        before = done;
        struct txn txn = txn_begin(store, TXN_READ, err);
        progress(table->label, done, txn_int(&txn, table->last_key, ""));
        const size_t count = read_some(&txn, search, table, &done, found);
        if (!txn_end(&txn))
            return false;
        for (size_t i = 0; redacts && i < count; i++, store_give_way(store)) {
            txn = txn_begin(store, TXN_DRAFT, err);
            table->redact(&txn, search, found[i]);
            if (!txn_end(&txn))
                return false;
        }
    }
    return true;
}

static json_t *walk(struct store *store, const struct redaction *redaction, bool redacts,
                    progress_fn *progress, struct error *err)
{
    json_auto_t *places = json_object();
    struct text_search search = {.redaction = redaction, .places = places};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (!walk_table(store, &search, &tables[i], redacts, progress, err))
            return NULL;
    json_t *sessions = json_array(), *place;
    const char *id;
    json_object_foreach(places, id, place)
        json_array_append(sessions, place);
    return json_pack("{s:o,s:I,s:I}", "sessions", sessions, "messages", (json_int_t)search.messages,
                     "damaged", (json_int_t)search.damaged);
}

json_t *store_find_text(struct store *store, const struct redaction *redaction, progress_fn *progress,
                        struct error *err)
{
    return walk(store, redaction, false, progress, err);
}

json_t *store_redact_text(struct store *store, const struct redaction *redaction, progress_fn *progress,
                          struct error *err)
{
    return walk(store, redaction, true, progress, err);
}
