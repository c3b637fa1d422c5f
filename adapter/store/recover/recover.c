/* store_recover: the steps in their order, and the report. */
#include "base/digest.h"
#include "base/file.h"
#include "store/migration/migration.h"
#include "store/recover/btree.h"
#include "store/recover/salvage.h"

enum { FORMAT_OFFSET = 60, APPLICATION_OFFSET = 68 };

extern const char recover_join_sql[], recover_annotate_sql[], recover_report_sql[];

static void new_id(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    sqlite3_result_text(call, xstrdup(id_random().text), -1, free);
}

static bool is_of_newer_format(struct span file)
{
    if (file.length < APPLICATION_OFFSET + 4)
        return false;
    uint64_t format = btree_big_endian(file.start + FORMAT_OFFSET, 4);
    return btree_big_endian(file.start + APPLICATION_OFFSET, 4) == STORE_APPLICATION_ID &&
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
    bool found = salvage_gather_rows(salvage, &image, source);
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
    salvage_gather_prepare(salvage);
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
    txn_script(txn, recover_join_sql);
    int64_t total = txn_int(txn, "SELECT count(*) FROM named_sessions", "");
    sqlite3_stmt *row = txn_query(txn, "SELECT id FROM named_sessions ORDER BY key, id", "");
    for (int64_t done = 0; txn_row(txn, row); done++) {
        salvage->progress("Rebuilding", done, total);
        salvage_session(salvage, txn_text(txn, row, 0));
    }
    salvage_loose_messages(salvage);
    txn_script(txn, recover_annotate_sql);
    while (migration_convert_batch(txn, salvage->progress))
        continue;
}

static json_t *report(struct salvage *salvage)
{
    struct txn *txn = &salvage->txn;
    json_t *summary = json_object();
    sqlite3_stmt *row = txn_query(txn, recover_report_sql, "");
    while (txn_row(txn, row))
        json_put(summary, txn_text(txn, row, 0), json_integer(sqlite3_column_int64(row, 1)));
    row = txn_query(txn, "SELECT id FROM lost_messages WHERE id NOT NULL ORDER BY key", "");
    json_put(summary, "lossIsKnown", json_boolean(json_get_int(summary, "lossIsKnown", 0)));
    json_put(summary, "lostMessageIds", txn_texts(txn, row));
    json_put(summary, "lostAttachments", json_integer(salvage->lost_attachments));
    json_put(summary, "badPages", json_integer(salvage->bad_pages));
    json_put(summary, "harmed", json_ref(salvage->harmed));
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
    store->uses_wal = false;
    store->displaced = (struct displaced){0};
    json_t *summary = NULL;
    if (!setup.failed) {
        json_auto_t *harmed = json_array();
        struct salvage salvage = {
            .txn = txn_begin(store, TXN_SAVE, err), .progress = recovery->progress, .harmed = harmed};
        gather(&salvage, recovery);
        rebuild(&salvage);
        json_auto_t *found = txn_end_with(&salvage.txn, report(&salvage));
        summary = found && store_merge_index(store, MERGE_AFTER_BATCHES, err) ? json_incref(found) : NULL;
    }
    store_close(store);
    return summary;
}
