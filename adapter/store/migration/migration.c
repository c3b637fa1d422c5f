#include "store/migration/migration.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "store/browse.h"
#include "store/retry.h"
#include "store/upkeep/batches.h"

enum {
    MEBIBYTE = 1024 * 1024,
    /* Each is about a tenth of a second's work, which an editor's process does itself. */
    QUICK_TO_COPY = 16 * MEBIBYTE,
    QUICK_TO_CONVERT = 2 * MEBIBYTE,
    JOURNAL_MODE_OFFSET = 18, /* in the header of a SQLite file */
    PAGES_PER_STEP = 2048,
    POLL_MICROSECONDS = 20000,
};

/* A request waits this long for the backup before it is told why. */
static const double silent_wait_seconds = 0.5;

extern const char schema_format_1[], schema_format_2[], schema_format_1_as_2[];

static void (*start_in_background)(const char *path);

void store_set_background_migration(void (*start)(const char *path))
{
    start_in_background = start;
}

#define BACKUP_SUFFIX "-format-1"

char *store_migration_backup_path(const char *path)
{
    return xasprintf("%s" BACKUP_SUFFIX, path);
}

bool migration_spare_backup(const struct store *store, struct error *err)
{
    return store->format != 1 || fnmatch("*" BACKUP_SUFFIX, store->path, 0) != 0 ||
           fail(err, ERR_STORAGE,
                "%s is the backup from before the upgrade, and stays as it is; to change it, copy it to "
                "another name.",
                store->path);
}

static char *partial_backup_path(const struct store *store)
{
    return xasprintf("%s" BACKUP_SUFFIX ".partial", store->path);
}

/* The schema */

static void apply_format_2(struct txn *txn)
{
    txn_script(txn, schema_format_2);
    txn_script(txn, "PRAGMA user_version = 2");
}

void migration_create_tables(struct txn *txn)
{
    AUTO_FREE char *mark = xasprintf("PRAGMA application_id = %d", STORE_APPLICATION_ID);
    txn_script(txn, mark);
    txn_script(txn, schema_format_1);
    apply_format_2(txn);
}

/* A change of `temp_store` drops every temporary table and view. */
static bool drop_old_format_views(struct store *store, struct error *err)
{
    struct txn outside = {.store = store, .err = err};
    txn_forget_statements(store);
    txn_script(&outside, "PRAGMA temp_store = DEFAULT");
    store->reads_old_format &= outside.failed;
    return !outside.failed;
}

static bool make_old_format_views(struct store *store, struct error *err)
{
    struct txn outside = {.store = store, .err = err, .failed = !drop_old_format_views(store, err)};
    txn_script(&outside, "PRAGMA temp_store = MEMORY");
    txn_script(&outside, schema_format_1_as_2);
    store->reads_old_format = !outside.failed;
    return !outside.failed;
}

static bool notice_format(struct store *store, struct error *err)
{
    if (store->format != 1)
        return true;
    struct txn outside = {.store = store, .err = err};
    const int64_t format = txn_int(&outside, "PRAGMA main.user_version", "");
    if (outside.failed)
        return false;
    if (format == 1)
        return store->reads_old_format || make_old_format_views(store, err);
    if (!drop_old_format_views(store, err))
        return false;
    store->format = (int)format;
    return true;
}

static bool change_schema(struct store *store, struct error *err)
{
    if (!drop_old_format_views(store, err))
        return false;
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    if (txn_int(&txn, "PRAGMA main.user_version", "") == 1)
        apply_format_2(&txn);
    if (!txn_end(&txn))
        return false;
    store->format = STORE_FORMAT;
    return true;
}

/* The backup */

static bool check_room(const struct store *store, struct error *err)
{
    struct statvfs disk;
    const int64_t needed = store_disk_bytes(store);
    if (statvfs(store->path, &disk) != 0 || (int64_t)(disk.f_bavail * disk.f_frsize) >= needed)
        return true;
    return fail(
        err, ERR_STORAGE,
        "Saving must wait for the upgrade of the store %s, whose backup needs %lld MB; free some space and "
        "try again. Nothing has changed, and reading works.",
        store->path, (long long)needed / 1000000 + 1);
}

/* Page by page, which is quick and also copies a store with a damaged page. The caller syncs the copy. */
static int copy_pages(struct store *store, const char *path, progress_fn *progress)
{
    sqlite3 *copy = NULL;
    int code = sqlite3_open_v2(path, &copy, SQLITE_OPEN_READWRITE, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL, NULL);
    sqlite3_backup *backup = code == SQLITE_OK ? sqlite3_backup_init(copy, "main", store->db, "main") : NULL;
    if (code == SQLITE_OK && !backup)
        code = SQLITE_NOMEM;
    while (code == SQLITE_OK && (code = sqlite3_backup_step(backup, PAGES_PER_STEP)) == SQLITE_OK)
        progress("Backing up", sqlite3_backup_pagecount(backup) - sqlite3_backup_remaining(backup),
                 sqlite3_backup_pagecount(backup));
    sqlite3_backup_finish(backup);
    sqlite3_close(copy);
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

static bool write_backup(struct store *store, const char *partial, progress_fn *progress, struct error *err)
{
    CLEANUP(fd_close) int fd = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    AUTO_FREE char *path = store_migration_backup_path(store->path);
    if (fd >= 0) {
        struct txn txn = txn_begin(store, TXN_READ, err);
        txn_int(&txn, "PRAGMA main.user_version", ""); /* starts the snapshot that the copy is of */
        txn_check(&txn, txn.failed ? SQLITE_OK : copy_pages(store, partial, progress));
        if (!txn_end(&txn))
            return false;
    }
    /* The header still says that there is a log. Like any backup, this one is a single file. */
    if (fd < 0 || pwrite(fd, "\1\1", 2, JOURNAL_MODE_OFFSET) != 2 || fsync(fd) != 0 ||
        rename(partial, path) != 0)
        return fail(err, ERR_STORAGE,
                    "Saving must wait for the upgrade of the store, whose backup %s cannot be written: %s.",
                    path, strerror(errno));
    file_sync_parent(path);
    return true;
}

static bool back_up(struct store *store, progress_fn *progress, struct error *err)
{
    AUTO_FREE char *partial = partial_backup_path(store);
    unlink(partial);
    const bool is_written = check_room(store, err) && write_backup(store, partial, progress, err);
    unlink(partial);
    return is_written;
}

/* Taking turns. One process at a time migrates, and holds the flock of this file meanwhile. */

static int open_turn(const struct store *store, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s-migration", store->path);
    const int fd = store->write_lock < 0 ? -1 : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        store_explain(store, store->write_lock < 0 ? SQLITE_READONLY : SQLITE_CANTOPEN, err);
    return fd;
}

/* Where there are no locks at all, the write lock says so. */
static bool take_turn(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static bool fail_for_now(struct store *store, struct error *err)
{
    AUTO_FREE char *partial = partial_backup_path(store);
    struct stat copy;
    const int64_t percent =
        stat(partial, &copy) == 0 ? copy.st_size * 100 / (store_disk_bytes(store) + 1) : 0;
    error_set(
        err, ERR_STORE_BUSY,
        "stet is upgrading its store to a new format, and is taking a backup first (%d%% done). Try again in "
        "a moment. Nothing is lost, and sessions can be read meanwhile; `stet migrate` shows the progress.",
        (int)percent);
    if (store->waiting_since == 0)
        store->waiting_since = clock_monotonic();
    if (clock_monotonic() - store->waiting_since > silent_wait_seconds)
        error_set_name(err, RETRY_TAKES_LONG);
    return false;
}

/* The steps */

static bool convert_backlog(struct store *store, progress_fn *progress, struct error *err)
{
    for (bool has_more = true; has_more;) {
        struct txn txn = txn_begin(store, TXN_DRAFT, err);
        has_more = migration_convert_batch(&txn, progress);
        if (!txn_end(&txn) ||
            !store_merge_index(store, has_more ? MERGE_BETWEEN_BATCHES : MERGE_AFTER_BATCHES, err))
            return false;
        if (has_more && store->patience_seconds >= 1)
            store_give_way(store);
    }
    return true;
}

static bool reach_format_2(struct store *store, progress_fn *progress, struct error *err)
{
    return notice_format(store, err) &&
           (store->format != 1 || (back_up(store, progress, err) && change_schema(store, err)));
}

/* A small store gives the freed space back at once. A large one would keep writers waiting for that. */
static bool finish(struct store *store, progress_fn *progress, struct error *err)
{
    struct txn outside = {.store = store, .err = err};
    if (txn_int(&outside, "SELECT 1 FROM backlog", "") < 0)
        return !outside.failed;
    if (!convert_backlog(store, progress, err))
        return false;
    if (store_disk_bytes(store) <= 2 * QUICK_TO_COPY && txn_take_write_lock(store, err)) {
        txn_script(&outside,
                   "PRAGMA auto_vacuum = FULL; VACUUM"); /* a failure leaves it as it is, and whole */
        txn_drop_write_lock(store);
    }
    return true;
}

bool store_migrate(struct store *store, progress_fn *progress, struct error *err)
{
    CLEANUP(fd_close) int turn = store_prepare_for(store, TXN_SAVE, err) ? open_turn(store, err) : -1;
    if (turn < 0)
        return false;
    while (!take_turn(turn)) {
        struct txn outside = {.store = store, .err = err};
        progress("Waiting for another stet's upgrade",
                 notice_format(store, err) ? txn_int(&outside, "SELECT sum(done) FROM backlog", "") : 0,
                 txn_int(&outside, "SELECT sum(last) FROM backlog", ""));
        usleep(POLL_MICROSECONDS);
    }
    store->is_migrated = true; /* so that its own transactions do not start another */
    return store->is_migrated = reach_format_2(store, progress, err) && finish(store, progress, err);
}

static void hand_over(struct store *store, int *turn)
{
    fd_close(turn);
    if (store->handed_over_at == 0 || clock_monotonic() - store->handed_over_at > 1)
        start_in_background(store->path);
    store->handed_over_at = clock_monotonic();
}

/* Does here what is quick, or what a command may as well wait for, and leaves the rest to another process. */
static bool migrate_for_write(struct store *store, struct error *err)
{
    const bool may_wait = store->patience_seconds >= 1;
    CLEANUP(fd_close) int turn = open_turn(store, err);
    if (turn < 0)
        return false;
    while (!take_turn(turn)) {
        if (!notice_format(store, err))
            return false;
        if (store->format != 1 || !may_wait)
            return store->format != 1 || fail_for_now(store, err);
        usleep(POLL_MICROSECONDS);
    }
    const int64_t bytes = start_in_background ? store_disk_bytes(store) : 0;
    if (store->format == 1 && bytes > QUICK_TO_COPY && !may_wait) {
        if (!check_room(store, err))
            return false;
        hand_over(store, &turn);
        return fail_for_now(store, err);
    }
    if (!reach_format_2(store, store_ignore_progress, err))
        return false;
    struct error ignored; /* the store works without step 3, and the next process tries it again */
    if (bytes > QUICK_TO_CONVERT)
        hand_over(store, &turn);
    else
        finish(store, store_ignore_progress, &ignored);
    return true;
}

bool migration_prepare(struct store *store, enum txn_mode mode, struct error *err)
{
    if (!notice_format(store, err))
        return false;
    if (mode == TXN_READ)
        return true;
    struct txn outside = {.store = store, .err = err};
    const bool has_work = store->format == 1 || txn_int(&outside, "SELECT 1 FROM backlog", "") > 0;
    store->is_migrated = true;
    return store->is_migrated = !outside.failed && (!has_work || migrate_for_write(store, err));
}
