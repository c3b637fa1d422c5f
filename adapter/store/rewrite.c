/* Writing the store afresh: into a backup, or in place to make it smaller. */
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "store/browse.h"
#include "store/maintenance.h"
#include "store/rows.h"
#include "store/upkeep/batches.h"

enum {
    STEPS_BETWEEN_REPORTS = 5000,
    CHECKPOINT_ATTEMPTS = 20,
    CHECKPOINT_WAIT_MILLISECONDS = 50,
    PAUSE_MICROSECONDS = 30000, /* lets a writer that retries from a timer take the write lock */
};

struct copy {
    const char *path;
    int64_t expected_bytes;
    progress_fn *progress;
};

static int report_copy(void *ctx)
{
    const struct copy *copy = ctx;
    struct stat file;
    if (copy->progress && stat(copy->path, &file) == 0)
        copy->progress("Copying", file.st_size, copy->expected_bytes);
    return 0;
}

char *store_name_copy(const struct store *store, const char *occasion)
{
    char stamp[32];
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &local));
    char *path = xasprintf("%s.%s-%s", store->path, occasion, stamp);
    for (int number = 2; access(path, F_OK) == 0; number++) {
        free(path);
        path = xasprintf("%s.%s-%s-%d", store->path, occasion, stamp, number);
    }
    return path;
}

bool store_backup(struct store *store, const char *path, progress_fn *progress, struct error *err)
{
    struct copy copy = {path, store_disk_bytes(store), progress};
    struct txn outside = {.store = store, .err = err};
    sqlite3_progress_handler(store->db, STEPS_BETWEEN_REPORTS, report_copy, &copy);
    sqlite3_stmt *vacuum = txn_query(&outside, "VACUUM INTO ?", "s", path);
    int code = outside.failed ? SQLITE_OK : sqlite3_step(vacuum);
    sqlite3_reset(vacuum);
    sqlite3_progress_handler(store->db, 0, NULL, NULL);
    if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
        return fail(err, ERR_STORAGE, "Cannot write the backup (%s); check that its disk has space.",
                    sqlite3_errstr(code));
    txn_check(&outside, code == SQLITE_DONE ? SQLITE_OK : code);
    return !outside.failed;
}

/* A deleted version of a file stays for as long as a later one shares its bytes. */
static bool drop_unused_bases(struct store *store, struct error *err)
{
    struct blob_cursor cursor = {0};
    for (bool has_more = true; has_more; store_give_way(store)) {
        struct txn txn = txn_begin(store, TXN_DRAFT, err);
        has_more = blob_leave_unused_base(&txn, &cursor);
        if (!txn_end(&txn))
            return false;
    }
    return true;
}

static bool vacuum(struct store *store, struct error *err)
{
    struct txn outside = {.store = store, .err = err, .failed = !txn_take_write_lock(store, err)};
    txn_script(&outside, "PRAGMA synchronous = FULL; PRAGMA auto_vacuum = FULL; VACUUM");
    txn_drop_write_lock(store);
    store->sync = SYNC_UNKNOWN;
    return !outside.failed;
}

/* It must wait for readers, which it does in short spells so as not to keep the write lock from writers. */
static bool empty_log(struct store *store, bool *is_empty, struct error *err)
{
    struct txn outside = {.store = store, .err = err};
    int code = SQLITE_BUSY;
    sqlite3_busy_timeout(store->db, CHECKPOINT_WAIT_MILLISECONDS);
    for (int attempt = 0; attempt < CHECKPOINT_ATTEMPTS && code == SQLITE_BUSY && !outside.failed;
         attempt++) {
        usleep(attempt ? PAUSE_MICROSECONDS : 0);
        outside.failed = !txn_take_write_lock(store, err);
        if (!outside.failed)
            code = sqlite3_wal_checkpoint_v2(store->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        txn_drop_write_lock(store);
    }
    sqlite3_busy_timeout(store->db, (int)(store->patience_seconds * 1000));
    txn_check(&outside, code == SQLITE_BUSY ? SQLITE_OK : code);
    *is_empty = code == SQLITE_OK;
    return !outside.failed;
}

bool store_reclaim(struct store *store, bool *is_final, struct error *err)
{
    return store_sweep(store, NULL, err) && drop_unused_bases(store, err) &&
           store_merge_index(store, MERGE_EVERYTHING, err) && vacuum(store, err) &&
           empty_log(store, is_final, err);
}
