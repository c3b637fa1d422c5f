#include "store/upkeep/displaced.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/log.h"
#include "store/maintenance.h"
#include "store/txn.h"

enum displacement { IN_PLACE, DATABASE_GONE, DATABASE_OVERWRITTEN, LOG_GONE };

/* What the lock file holds: which database the log was made for. */
struct log_owner {
    struct file_identity database, log;
};

static struct file_identity identify(const struct store *store, const char *suffix)
{
    AUTO_FREE char *path = xasprintf("%s%s", store->path, suffix);
    return file_identify(path);
}

/* An open file keeps its inode number, so that no other file can have it. */
static bool is_still(struct file_identity opened, const struct store *store, const char *suffix)
{
    struct file_identity now = opened.inode ? identify(store, suffix) : opened;
    return now.inode == opened.inode && now.device == opened.device;
}

static bool is_same_for_good(struct file_identity a, struct file_identity b)
{
    return a.inode == b.inode && a.born == b.born;
}

/* A backup's header says that it has no log. It is read through SQLite's descriptor: closing one of our own
 * would drop SQLite's locks. */
static bool header_denies_log(const struct store *store)
{
    enum { VERSIONS_AT = 18, ROLLBACK_JOURNAL = 1 };
    sqlite3_file *file = NULL;
    unsigned char header[VERSIONS_AT + 2];
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    return file && file->pMethods && file->pMethods->xRead(file, header, sizeof header, 0) == SQLITE_OK &&
           header[VERSIONS_AT] == ROLLBACK_JOURNAL && header[VERSIONS_AT + 1] == ROLLBACK_JOURNAL;
}

static void remove_beside(const struct store *store, const char *suffix)
{
    AUTO_FREE char *path = xasprintf("%s%s", store->path, suffix);
    unlink(path);
}

/* It may hold the last saves of the former database, so it is kept. */
static bool set_log_aside(const struct store *store, struct error *err)
{
    AUTO_FREE char *log = xasprintf("%s-wal", store->path), *aside = store_name_copy(store, "former-log");
    if (rename(log, aside) != 0)
        return fail_errno(err, "%s belongs to a former store, and cannot be moved away", log);
    remove_beside(store, "-shm");
    log_error("The store was replaced, so the log of the former one was moved to %s. To complete the former "
              "store, put the log beside it, under its name with -wal added.",
              aside);
    return true;
}

/* The log first: once it exists, the header of its own database says so. */
static bool has_stray_log(const struct store *store)
{
    return identify(store, "-wal").inode && header_denies_log(store);
}

bool displaced_check_log(struct store *store, struct error *err)
{
    store->displaced.database = identify(store, "");
    AUTO_FREE char *lock_path = xasprintf("%s-lock", store->path);
    CLEANUP(fd_close) int lock = open(lock_path, O_RDONLY | O_CLOEXEC);
    if (has_stray_log(store)) {
        if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            return store_explain(store, SQLITE_BUSY, err);
        return !has_stray_log(store) || set_log_aside(store, err);
    }
    /* A copy made with cp has no such header. It may even be the same database, so the user must decide. */
    struct log_owner owner;
    if (pread(lock, &owner, sizeof owner, 0) != sizeof owner || !owner.log.born ||
        is_same_for_good(owner.database, store->displaced.database) ||
        !is_same_for_good(owner.log, identify(store, "-wal")))
        return true;
    return fail(
        err, ERR_STORAGE,
        "The store %s was replaced, but its -wal and -shm files are still those of the former one, and "
        "would damage it. Close your editors and move both away; if they do belong to it, remove %s.",
        store->path, lock_path);
}

void displaced_remember(struct store *store)
{
    struct displaced *opened = &store->displaced;
    if (opened->log.inode || !store->uses_wal)
        return;
    opened->log = identify(store, "-wal");
    opened->log_index = identify(store, "-shm");
    const struct log_owner owner = {opened->database, opened->log};
    if (store->write_lock >= 0 && pwrite(store->write_lock, &owner, sizeof owner, 0) < 0)
        log_debug("Cannot note whose log it is: %s.", strerror(errno));
}

static enum displacement find_displacement(const struct store *store)
{
    const struct displaced *opened = &store->displaced;
    if (!is_still(opened->database, store, ""))
        return DATABASE_GONE;
    if (opened->log.inode && header_denies_log(store))
        return DATABASE_OVERWRITTEN;
    return is_still(opened->log, store, "-wal") && is_still(opened->log_index, store, "-shm") ? IN_PLACE
                                                                                              : LOG_GONE;
}

/* A database that was only moved becomes whole without its log, which must not meet the next one. */
static void take_log_along(struct store *store)
{
    if (!store->displaced.log.inode || !is_still(store->displaced.log, store, "-wal") ||
        sqlite3_wal_checkpoint_v2(store->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) != SQLITE_OK)
        return;
    remove_beside(store, "-wal");
    if (is_still(store->displaced.log_index, store, "-shm"))
        remove_beside(store, "-shm");
}

/* Only this process can still read all of it, and editors end their agents without warning. */
static bool rescue(struct store *store, struct error *err)
{
    if (store->displaced.rescue)
        return true;
    AUTO_FREE char *path = store_name_copy(store, "rescued");
    if (!file_make_parents(path, 0700, err) || !file_replace(path, "", 0, 0600, err))
        return false;
    if (!store_backup(store, path, NULL, err)) {
        unlink(path);
        return false;
    }
    CLEANUP(fd_close) int fd = open(path, O_RDWR | O_CLOEXEC);
    fsync(fd);
    str_assign(&store->displaced.rescue, path);
    return true;
}

bool displaced_check(struct store *store, struct error *err)
{
    const enum displacement displacement = find_displacement(store);
    if (displacement == IN_PLACE)
        return true;
    if (displacement == DATABASE_OVERWRITTEN)
        return fail(
            err, ERR_STORAGE,
            "Nothing was saved, because another file was copied over the open store %s. Restart every "
            "editor that uses it; what the copy lacks can only come from a backup (`stet recover`).",
            store->path);
    const bool is_rescued = rescue(store, err);
    if (displacement == DATABASE_GONE)
        take_log_along(store);
    const char *what = displacement == LOG_GONE ? "the log of the open store" : "the open store";
    if (!is_rescued)
        return fail(
            err, ERR_STORAGE,
            "Nothing was saved, because %s %s was removed, moved or replaced. To rescue the open copy, "
            "leave this editor running, mend the following and try again: %s",
            what, store->path, err->text);
    return fail(
        err, ERR_STORAGE,
        "Nothing was saved, because %s %s was removed, moved or replaced. The open copy is rescued in %s. "
        "Restart the editor; to bring its sessions back, run `stet export --all --db` on that file and "
        "pipe it to `stet import -`.",
        what, store->path, store->displaced.rescue);
}

bool displaced_close(struct store *store)
{
    const enum displacement displacement = find_displacement(store);
    if (displacement == DATABASE_GONE)
        take_log_along(store);
    /* With only the log gone, a checkpoint saves what it held, unless another log has been begun. */
    return displacement == IN_PLACE || (displacement == LOG_GONE && !identify(store, "-wal").inode);
}
