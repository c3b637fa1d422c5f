#include "store/upkeep/daily_backup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "store/browse.h"
#include "store/maintenance.h"
#include "store/txn.h"

enum {
    HOUR = 60 * 60 * 1000,
    DAY = 24 * HOUR,
    WAIT_AFTER_FAILURE = 6 * HOUR,
    SPARE_BYTES = 64 << 20,
    LONGEST_STATUS = 4096,
};

char *daily_backup_path(const char *store_path)
{
    return xasprintf("%s-backup", store_path);
}

/* The file that is locked during an attempt. It holds the reason why the last one failed, or nothing. */
static char *status_path(const char *store_path)
{
    return xasprintf("%s-backup.status", store_path);
}

/* A time far in the future is the work of a wrong clock, and must not put the backup off until then. */
static bool was_written_within(const char *path, int64_t milliseconds)
{
    struct stat file;
    return stat(path, &file) == 0 && file.st_size &&
           llabs(clock_now() - (int64_t)file.st_mtime * 1000) < milliseconds;
}

/* Not every file system knows when a file was made, and a store that was moved to another disk is as old as
 * its first session. An imported session tells nothing, since it keeps the time that it had elsewhere. */
static bool is_a_day_old(struct store *store)
{
    struct error ignored;
    struct txn txn = txn_begin(store, TXN_READ, &ignored);
    const int64_t first_session =
        txn_int(&txn,
                "SELECT created_at FROM (SELECT * FROM sessions ORDER BY key LIMIT 1) WHERE NOT"
                " EXISTS (SELECT 1 FROM revisions WHERE session = key AND number = 1"
                " AND cause = 'import')",
                "");
    const int64_t made = file_identify(store->path).born / 1000000, yesterday = clock_now() - DAY;
    return txn_end(&txn) && ((first_session > 0 && first_session < yesterday) || (made && made < yesterday) ||
                             !was_written_within(store->path, DAY));
}

bool daily_backup_is_due(struct store *store)
{
    AUTO_FREE char *backup = daily_backup_path(store->path), *status = status_path(store->path);
    return !was_written_within(backup, DAY) && !was_written_within(status, WAIT_AFTER_FAILURE) &&
           access(store->path, W_OK) == 0 && is_a_day_old(store);
}

char *daily_backup_last_failure(const char *store_path)
{
    struct error ignored;
    AUTO_FREE char *path = status_path(store_path);
    AUTO_BUF struct buf reason = {0};
    return file_read(path, LONGEST_STATUS, &reason, &ignored) && reason.length ? buf_take(&reason) : NULL;
}

int daily_backup_lock(const struct store *store, bool waits, struct error *err)
{
    AUTO_FREE char *path = status_path(store->path);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, waits ? LOCK_EX : LOCK_EX | LOCK_NB) == 0)
        return lock;
    if (errno == EWOULDBLOCK)
        error_set(err, ERR_STORE_BUSY, "Another process is refreshing the automatic backup.");
    else
        error_set_errno(err, "Cannot lock %s", path);
    fd_close(&lock);
    return -1;
}

/* The store itself must be able to go on growing beside the copy. */
static bool check_space(const struct store *store, struct error *err)
{
    struct statvfs disk;
    const uint64_t needed = 2 * (uint64_t)store_disk_bytes(store) + SPARE_BYTES;
    return statvfs(store->path, &disk) != 0 || (uint64_t)disk.f_bavail * disk.f_frsize >= needed ||
           fail(err, ERR_STORAGE, "Space is short: it needs %llu MiB free beside the store.",
                (unsigned long long)(needed >> 20));
}

/* Copying goes through SQLite, which passes over some kinds of damage in silence. */
static bool check_pages(struct store *store, struct error *err)
{
    struct txn txn = txn_begin(store, TXN_READ, err);
    sqlite3_stmt *verdict = txn_query(&txn, "PRAGMA quick_check(1)", "");
    if (txn_row(&txn, verdict) && !str_equal(txn_text(&txn, verdict, 0), "ok"))
        txn_check(&txn, SQLITE_CORRUPT);
    return txn_end(&txn);
}

static bool check_copy(const struct store *store, const char *path, struct error *err)
{
    struct store *copy = store_open(path, 0, err);
    json_auto_t *findings = copy ? store_check(copy, store_ignore_progress, err) : NULL;
    store_close(copy);
    return findings && (json_get_bool(findings, "ok") || store_explain(store, SQLITE_CORRUPT, err));
}

static void remove_sidecars(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal", "-lock"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *sidecar = xasprintf("%s%s", path, suffixes[i]);
        unlink(sidecar);
    }
}

/* A store gives no key out twice. One that has not reached the backup's newest message, or has another under
 * its key, was emptied, removed or replaced since. An unreadable backup tells nothing. */
static bool is_of_former_store(struct store *store, const char *backup)
{
    struct error ignored;
    struct store *old = access(backup, F_OK) == 0 ? store_open(backup, 0, &ignored) : NULL;
    if (!old)
        return false;
    struct txn txn = txn_begin(old, TXN_READ, &ignored);
    sqlite3_stmt *newest = txn_query(&txn, "SELECT key, id FROM messages ORDER BY key DESC LIMIT 1", "");
    struct txn outside = {.store = store, .err = &ignored};
    const bool is_former =
        txn_row(&txn, newest) &&
        txn_int(&outside,
                "SELECT 1 FROM sqlite_sequence WHERE name = 'messages' AND seq >= ?1"
                " AND NOT EXISTS (SELECT 1 FROM messages WHERE key = ?1 AND id != ?2)",
                "is", (int64_t)sqlite3_column_int64(newest, 0), txn_text(&txn, newest, 1)) < 0;
    txn_end(&txn);
    store_close(old);
    return is_former;
}

/* It may be all that is left of that store. */
static bool keep_former_backup(struct store *store, const char *backup, struct error *err)
{
    if (!is_of_former_store(store, backup))
        return true;
    AUTO_FREE char *kept = store_name_copy(store, "former-backup");
    return rename(backup, kept) == 0 || fail_errno(err, "Cannot write %s", kept);
}

static bool replace_backup(struct store *store, const char *partial, const char *backup, struct error *err)
{
    if (!check_space(store, err) || !check_pages(store, err))
        return false;
    CLEANUP(fd_close) int fd = open(partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "Cannot write %s", partial);
    if (!store_backup(store, partial, store_ignore_progress, err) || !check_copy(store, partial, err) ||
        !keep_former_backup(store, backup, err))
        return false;
    if (fsync(fd) != 0 || rename(partial, backup) != 0)
        return fail_errno(err, "Cannot write %s", backup);
    remove_sidecars(backup); /* someone may have opened the old one with --db */
    file_sync_parent(backup);
    return true;
}

bool daily_backup_refresh(struct store *store, int lock, struct error *err)
{
    AUTO_FREE char *backup = daily_backup_path(store->path), *partial = xasprintf("%s.partial", backup);
    unlink(partial); /* a kill may have left it */
    remove_sidecars(partial);
    bool ok = replace_backup(store, partial, backup, err);
    unlink(partial);
    remove_sidecars(partial);
    if (ftruncate(lock, 0) == 0 && !ok)
        file_write_all(lock, err->text, strlen(err->text));
    return ok;
}
