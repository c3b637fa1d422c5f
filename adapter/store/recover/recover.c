/* store_recover, and the joining of what was found in the store with what was found in the backup. */
#include "base/digest.h"
#include "base/file.h"
#include "store/recover/btree.h"
#include "store/recover/salvage.h"

enum { FORMAT_OFFSET = 60, APPLICATION_OFFSET = 68 };

/* The id or hash for a key of the row `f`. */
#define NAME(kind, key)                                                                                      \
    "(SELECT name FROM found_names WHERE (source, kind, key) = (f.source, '" kind "', f." key "))"
#define OWN(what, kind) "(SELECT " what " FROM found_names WHERE source = 0 AND kind = '" kind "')"
#define IS_WHOLE(trees) "EXISTS (SELECT 1 FROM found_whole WHERE source = 0 AND name IN (" trees "))"

/* Keys are never used twice, so they mean the same in a store and its backups. They do not after a recovery,
 * or in another store. */
#define KEYS_AGREE                                                                                           \
    "NOT EXISTS (SELECT 1 FROM found_names s JOIN found_names b ON (b.source, b.kind, b.key) = (1, s.kind, " \
    "s.key)"                                                                                                 \
    " WHERE s.source = 0 AND s.kind != 'blob' AND s.name != b.name)"

static const char naming[] = "CREATE TABLE scratch.known_messages AS SELECT key FROM " OWN(
    "key", "message") " UNION SELECT message FROM found_entries WHERE source = 0;"
                      "CREATE TABLE scratch.known_sessions AS SELECT name AS id FROM " OWN(
                          "name",
                          "session") ";"

                                     /* A session that the store once had, and has provably no more, was
                                        deleted on purpose. */
                                     "CREATE TABLE scratch.deleted_sessions AS SELECT name AS id FROM "
                                     "found_names"
                                     " WHERE source = 1 AND kind = 'session' AND name NOT IN "
                                     "known_sessions"
                                     " AND key NOT IN (SELECT session FROM found_entries WHERE source = "
                                     "0)"
                                     " AND key <= (SELECT max(key) FROM (SELECT key FROM " OWN(
                                         "key", "session") "  UNION SELECT key FROM found_last_keys "
                                                           "WHERE source = 0 AND name = 'sessions'))"
                                                           " AND " IS_WHOLE("'sessions', "
                                                                            "'sqlite_autoindex_sessions_"
                                                                            "1'") " AND " KEYS_AGREE ";"

                                                                                  "INSERT OR IGNORE INTO "
                                                                                  "found_names SELECT 0, "
                                                                                  "kind, key, name FROM "
                                                                                  "found_names"
                                                                                  " WHERE source = 1 AND "
                                                                                  "kind != 'blob' "
                                                                                  "AND " KEYS_AGREE ";"
                                                                                  "INSERT OR IGNORE INTO "
                                                                                  "found_names SELECT "
                                                                                  "source, 'session', "
                                                                                  "session, new_id()"
                                                                                  " FROM (SELECT "
                                                                                  "DISTINCT source, "
                                                                                  "session FROM "
                                                                                  "found_entries);";

static const char joining[] =
    "CREATE TABLE scratch.named_entries (session, added_in, position, source, removed_in, message, "
    "context_from,"
    " PRIMARY KEY (session, added_in, position, source)) WITHOUT ROWID;"
    "INSERT OR IGNORE INTO named_entries SELECT " NAME(
        "session",
        "session") ", added_in, position, source,"
                   " removed_in, " NAME(
                       "message",
                       "message") ", context_from FROM found_entries f;"
                                  "CREATE TABLE scratch.named_revisions (session, number, source, cause, "
                                  "time, kept,"
                                  " PRIMARY KEY (session, number, source)) WITHOUT ROWID;"
                                  "INSERT OR IGNORE INTO named_revisions SELECT " NAME(
                                      "session",
                                      "session") ", number, source, cause, time,"
                                                 " kept FROM found_revisions f;"
                                                 "CREATE TABLE scratch.named_attachments (message, block, "
                                                 "hash, PRIMARY KEY (message, block)) WITHOUT ROWID;"

                                                 /* No checksum ties a blob to its message, so table, index
                                                    and backup vote. No picture beats a wrong one. */
                                                 "INSERT OR IGNORE INTO named_attachments WITH votes AS "
                                                 "(SELECT " NAME("message", "message") " AS id, block, " NAME(
                                                     "blob", "blob") " AS hash, count(*) AS count FROM "
                                                                     "found_attachments f GROUP BY 1, 2, 3)"
                                                                     " SELECT id, block, hash FROM votes v "
                                                                     "WHERE hash IN (SELECT hash FROM "
                                                                     "found_blobs) AND NOT EXISTS"
                                                                     " (SELECT 1 FROM votes WHERE (id, "
                                                                     "block) = (v.id, v.block) AND hash != "
                                                                     "v.hash AND count >= v.count);"

                                                                     /* Where the backup
                                                                        tells another
                                                                        history of a
                                                                        session, it gives
                                                                        only bodies. */
                                                                     "CREATE TABLE "
                                                                     "scratch.unwanted "
                                                                     "AS SELECT id FROM "
                                                                     "deleted_sessions"
                                                                     " UNION SELECT "
                                                                     "session FROM "
                                                                     "named_entries "
                                                                     "GROUP BY session, "
                                                                     "added_in, position "
                                                                     "HAVING "
                                                                     "min(message) != "
                                                                     "max(message)"
                                                                     " UNION SELECT "
                                                                     "session FROM "
                                                                     "named_revisions "
                                                                     "GROUP BY session, "
                                                                     "number HAVING "
                                                                     "min(time) != "
                                                                     "max(time);"
                                                                     "DELETE FROM "
                                                                     "named_entries "
                                                                     "WHERE source = 1 "
                                                                     "AND session IN "
                                                                     "unwanted;"
                                                                     "DELETE FROM "
                                                                     "named_revisions "
                                                                     "WHERE source = 1 "
                                                                     "AND session IN "
                                                                     "unwanted;"
                                                                     "DELETE FROM "
                                                                     "found_sessions "
                                                                     "WHERE id IN "
                                                                     "deleted_sessions;"

                                                                     /* A revision whose
                                                                        row is gone shows
                                                                        in the entries
                                                                        that it added and
                                                                        set aside. */
                                                                     "INSERT INTO "
                                                                     "named_revisions "
                                                                     "SELECT session, "
                                                                     "number, 2, "
                                                                     "'salvage', NULL, "
                                                                     "min(position) FROM"
                                                                     " (SELECT session, "
                                                                     "added_in AS "
                                                                     "number, position "
                                                                     "FROM named_entries "
                                                                     "UNION ALL"
                                                                     "  SELECT session, "
                                                                     "removed_in, "
                                                                     "position FROM "
                                                                     "named_entries "
                                                                     "WHERE removed_in > "
                                                                     "added_in)"
                                                                     " GROUP BY session, "
                                                                     "number;"

                                                                     "CREATE TABLE "
                                                                     "scratch.named_"
                                                                     "sessions (id "
                                                                     "PRIMARY KEY, key, "
                                                                     "cwd, "
                                                                     "is_only_in_backup);"
                                                                     "INSERT OR IGNORE "
                                                                     "INTO "
                                                                     "named_sessions "
                                                                     "SELECT name, key,"
                                                                     " (SELECT cwd FROM "
                                                                     "found_folders "
                                                                     "WHERE (source, "
                                                                     "session) = "
                                                                     "(f.source, f.key)),"
                                                                     " name NOT IN "
                                                                     "known_sessions AND "
                                                                     "NOT EXISTS (SELECT "
                                                                     "1 FROM "
                                                                     "named_entries "
                                                                     "WHERE session = "
                                                                     "name AND source = "
                                                                     "0)"
                                                                     " FROM found_names "
                                                                     "f WHERE kind = "
                                                                     "'session' AND "
                                                                     "(name IN (SELECT "
                                                                     "id FROM "
                                                                     "found_sessions)"
                                                                     " OR name IN "
                                                                     "(SELECT session "
                                                                     "FROM "
                                                                     "named_entries)) "
                                                                     "ORDER BY source;";

/* Joins the row `f` to the new keys of its session and its message. What the user has since taken back is not
 * fetched from the backup. */
#define IN_NEW_STORE(table)                                                                                  \
    " FROM found_" table                                                                                     \
    " f JOIN sessions s ON s.id = " NAME("session", "session") " JOIN messages m ON m.id = " NAME(           \
        "message",                                                                                           \
        "message") " WHERE EXISTS (SELECT 1 FROM entries WHERE message = m.key AND session = s.key)"         \
                   " AND (source = 0 OR NOT " IS_WHOLE("'" table "'") " OR s.id IN " ONLY_IN_BACKUP          \
                                                                      ") ORDER BY source;"
#define ONLY_IN_BACKUP "(SELECT id FROM named_sessions WHERE is_only_in_backup)"

static const char
    annotating[] =
        "INSERT OR IGNORE INTO reactions SELECT s.key, m.key, author, emoji, time" IN_NEW_STORE("reactions") "INSERT OR IGNORE INTO refusals SELECT s.key, m.key, kinds" IN_NEW_STORE(
            "refusals") "INSERT OR IGNORE INTO drafts SELECT s.key, sequence, message_id, part, data FROM "
                        "found_drafts f"
                        " JOIN sessions s ON s.id = " NAME(
                            "session",
                            "session") " WHERE message_id NOT IN (SELECT id FROM messages) AND (source = 0 "
                                       "OR s.id IN " ONLY_IN_BACKUP ");"

                                       /* With one side lost it is dropped, since a NULL would tell an undo to
                                          remove the file. */
                                       "CREATE TABLE scratch.named_changes AS SELECT m.key, call, "
                                       "path, " NAME("blob", "before") " AS old, " NAME(
                                           "blob",
                                           "after") " AS new, min(source) FROM found_file_changes f"
                                                    " JOIN messages m ON m.id = " NAME(
                                                        "message",
                                                        "message") " WHERE (before IS NULL OR old IN (SELECT "
                                                                   "hash FROM found_blobs))"
                                                                   " AND (after IS NULL OR new IN (SELECT "
                                                                   "hash FROM found_blobs)) GROUP BY m.key, "
                                                                   "call, path;"
                                                                   "CREATE TABLE scratch.named_pins AS "
                                                                   "SELECT id, " NAME(
                                                                       "blob",
                                                                       "pin") " AS name, min(source)"
                                                                              " FROM found_sessions f WHERE "
                                                                              "pin IS NULL OR name IN "
                                                                              "(SELECT hash FROM "
                                                                              "found_blobs) GROUP BY id;"
                                                                              "INSERT OR IGNORE INTO blobs "
                                                                              "SELECT NULL, hash, data FROM "
                                                                              "found_blobs WHERE hash IN"
                                                                              " (SELECT old FROM "
                                                                              "named_changes UNION SELECT "
                                                                              "new FROM named_changes UNION "
                                                                              "SELECT name FROM named_pins);"
                                                                              "INSERT INTO file_changes "
                                                                              "SELECT key, call, path, "
                                                                              "(SELECT key FROM blobs WHERE "
                                                                              "hash = old),"
                                                                              " (SELECT key FROM blobs WHERE "
                                                                              "hash = new) FROM "
                                                                              "named_changes;"
                                                                              "UPDATE sessions SET pin = "
                                                                              "b.key FROM named_pins p JOIN "
                                                                              "blobs b ON b.hash = p.name "
                                                                              "WHERE p.id = sessions.id;";

static void new_id(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    sqlite3_result_text(call, xstrdup(id_random().text), -1, free);
}

static bool is_of_newer_format(struct span file)
{
    if (file.length < APPLICATION_OFFSET + 4)
        return false;
    uint64_t format = read_big_endian(file.start + FORMAT_OFFSET, 4);
    return read_big_endian(file.start + APPLICATION_OFFSET, 4) == STORE_APPLICATION_ID &&
           format > STORE_FORMAT && format <= STORE_LAST_FORMAT;
}

/* Returns whether the file holds anything of a store. */
static bool gather_file(struct salvage *salvage, const char *path, enum source source, enum image_log log)
{
    struct txn *txn = &salvage->txn;
    AUTO_FREE char *scratch = xasprintf("%s-image", store_path(txn->store));
    CLEANUP(image_free) struct image image = {0};
    txn->failed = txn->failed || !image_take(&image, path, log, scratch, txn->err);
    if (txn->failed)
        return false;
    salvage->met_other_schema = false;
    bool found = gather_rows(salvage, &image, source);
    /* The number alone may be the damage. */
    if (is_of_newer_format(image.file) && salvage->met_other_schema)
        txn_fail(txn, ERR_STORAGE, "%s was written by a newer stet; upgrade stet to recover it.", path);
    if (!image.log_is_damaged)
        return found;
    /* A log with holes may have put an older page over a newer one. */
    image_free(&image);
    found |= gather_file(salvage, path, source, WITHOUT_LOG);
    txn_run(txn, "DELETE FROM found_whole WHERE source = ?", "i", (int64_t)source);
    return found;
}

static void gather(struct salvage *salvage, const struct recovery *recovery)
{
    struct txn *txn = &salvage->txn;
    gather_prepare(salvage);
    if (!gather_file(salvage, recovery->damaged, SOURCE_STORE, WITH_LOG) && !recovery->backup)
        txn_fail(txn, ERR_STORAGE,
                 "Nothing of a stet store can be read in %s; check the path, or name a backup with --from.",
                 recovery->damaged);
    if (recovery->backup && !gather_file(salvage, recovery->backup, SOURCE_BACKUP, WITH_LOG))
        txn_fail(txn, ERR_STORAGE, "%s is not a backup of a stet store.", recovery->backup);
}

static void rebuild(struct salvage *salvage)
{
    struct txn *txn = &salvage->txn;
    txn_check(txn,
              sqlite3_create_function(txn->store->db, "new_id", 0, SQLITE_UTF8, NULL, new_id, NULL, NULL));
    txn_script(txn, naming);
    txn_script(txn, joining);
    int64_t total = txn_int(txn, "SELECT count(*) FROM named_sessions", "");
    sqlite3_stmt *row = txn_query(txn, "SELECT id FROM named_sessions ORDER BY key, id", "");
    for (int64_t done = 0; txn_row(txn, row); done++) {
        salvage->progress("Rebuilding", done, total);
        replay_session(salvage, column_text(txn, row, 0));
    }
    replay_loose_messages(salvage);
    txn_script(txn, annotating);
}

static json_t *report(struct salvage *salvage)
{
    static const struct {
        const char *name, *sql;
    } counts[] = {
        {"sessions", "SELECT count(*) FROM sessions"},
        {"messages", "SELECT count(*) FROM messages"},
        {"fromBackup",
         "SELECT count(*) FROM found_bodies WHERE source = 1 AND id IN (SELECT id FROM messages)"},
        {"deletedSinceBackup", "SELECT count(*) FROM deleted_sessions"},
        {"lostFileChanges",
         "SELECT count(*) FROM found_file_changes f WHERE source = 0 AND NOT EXISTS"
         " (SELECT 1 FROM messages m JOIN file_changes c ON c.message = m.key"
         " WHERE m.id = " NAME("message", "message") " AND c.call = f.call AND c.path = f.path)"},
        {"lostAndFound", "SELECT count(DISTINCT message) FROM entries WHERE session IN"
                         " (SELECT key FROM sessions WHERE id NOT IN (SELECT id FROM found_sessions))"},
        {"lostSessions", "SELECT count(*) FROM known_sessions WHERE id NOT IN (SELECT id FROM sessions)"},
    };
    struct txn *txn = &salvage->txn;
    json_t *summary = json_object(), *lost_ids = json_array();
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_put(summary, counts[i].name, json_integer(txn_int(txn, counts[i].sql, "")));

    int64_t lost = 0;
    sqlite3_stmt *row = txn_query(txn,
                                  "SELECT name FROM known_messages k LEFT JOIN found_names n ON (source, "
                                  "kind, n.key) = (0, 'message', k.key)"
                                  " WHERE NOT EXISTS (SELECT 1 FROM messages WHERE id = name) ORDER BY k.key",
                                  "");
    for (; txn_row(txn, row); lost++)
        json_array_append_new(lost_ids, json_text(column_text(txn, row, 0)));
    /* Of some, nothing is left but the count in their session's row. */
    int64_t uncounted =
        txn_int(txn,
                "SELECT total(held_count) - (SELECT count(*) FROM messages) FROM found_sessions"
                " WHERE source = 0 AND parent_kind IS NOT 'fork'",
                "");
    bool is_exact = txn_int(
        txn, "SELECT " IS_WHOLE("'messages', 'sqlite_autoindex_messages_1', 'entries', 'entries_by_message'"),
        "");
    json_object_update_new(summary,
                           json_pack("{s:I,s:b,s:o,s:I,s:I,s:O}", "lostMessages",
                                     (json_int_t)(is_exact || lost > uncounted ? lost : uncounted),
                                     "lossIsKnown", is_exact, "lostMessageIds", lost_ids, "lostAttachments",
                                     (json_int_t)salvage->lost_attachments, "badPages",
                                     (json_int_t)salvage->bad_pages, "harmed", salvage->harmed));
    return summary;
}

json_t *store_recover(const struct recovery *recovery, struct error *err)
{
    struct store *store = store_open(recovery->target, 0, err);
    if (!store)
        return NULL;
    /* No journal, since a failure throws the whole file away. */
    AUTO_FREE char *scratch = xasprintf("%s-rows", store_path(store));
    struct txn setup = {.store = store, .err = err, .failed = !file_replace(scratch, "", 0, 0600, err)};
    txn_run(&setup, "ATTACH ? AS scratch", "s", scratch);
    txn_script(&setup, "PRAGMA journal_mode = OFF; PRAGMA scratch.synchronous = OFF;"
                       "PRAGMA main.cache_size = -32000; PRAGMA scratch.cache_size = -32000");
    json_t *summary = NULL;
    if (!setup.failed) {
        json_auto_t *harmed = json_array();
        struct salvage salvage = {
            .txn = txn_begin(store, TXN_SAVE, err), .progress = recovery->progress, .harmed = harmed};
        gather(&salvage, recovery);
        rebuild(&salvage);
        summary = txn_end_with(&salvage.txn, report(&salvage));
    }
    store_close(store);
    return summary;
}
