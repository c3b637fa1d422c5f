/* Opening, creating and closing a store. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/url.h"
#include "store/migration/migration.h"

static char *beside(const struct store *store, const char *suffix)
{
    return xasprintf("%s%s", store->path, suffix);
}

/* SQLite would create it readable by everyone. Its journals copy the mode that it has. */
static bool create_private_file(const char *path, struct error *err)
{
    if (access(path, F_OK) == 0)
        return true;
    if (!file_make_parents(path, 0700, err))
        return false;
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "Cannot create the store %s", path);
    file_sync_parent(path);
    return true;
}

/* The SQL function real_folder(path): one name for a folder, whatever links lead to it. */
static void real_folder(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    const char *path = (const char *)sqlite3_value_text(arguments[0]);
    if (!path) {
        if (sqlite3_value_type(arguments[0]) != SQLITE_NULL)
            sqlite3_result_error_nomem(call);
        return;
    }
    AUTO_FREE char *real = *path == '/' ? realpath(path, NULL) : NULL;
    const char *name = real ? real : path;
    size_t length = strlen(name);
    while (length > 1 && name[length - 1] == '/')
        length--;
    sqlite3_result_text64(call, name, length, SQLITE_TRANSIENT, SQLITE_UTF8);
}

static bool connect_to(struct store *store, struct error *err)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-journal", "-lock"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *path = beside(store, suffixes[i]);
        file_reserve(path);
    }
    txn_forget_statements(store);
    sqlite3_close(store->db);
    store->can_rank = store->can_mark = store->reads_old_format = store->is_migrated = false;
    store->sync = SYNC_UNKNOWN;
    store->format = 0;
    /* A log's index takes 32 KiB. Told that it cannot write one, SQLite keeps it in memory. */
    static const char *const parameters[] = {[ACCESS_READY] = "mode=rw",
                                             [ACCESS_FULL_DISK] = "mode=ro&readonly_shm=1",
                                             [ACCESS_UNLOCKED] = "immutable=1"};
    AUTO_FREE char *uri = url_of_file(store->path, parameters[store->access]);
    struct txn setup = {.store = store, .err = err};
    txn_check(&setup, sqlite3_open_v2(uri, &store->db,
                                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL));
    if (setup.failed)
        return false;
    /* Until the file is known to be ours and the write lock is held, closing must not write to it. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(store->db, (int)(store->patience_seconds * 1000));
    txn_check(&setup, sqlite3_create_function(store->db, "real_folder", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                              NULL, real_folder, NULL, NULL));
    return !setup.failed;
}

/* Returns whether the file is still empty. */
static bool check_format(struct txn *txn)
{
    int64_t application = txn_int(txn, "PRAGMA application_id", "");
    int64_t format = txn_int(txn, "PRAGMA user_version", "");
    if (!application && !format && !txn_int(txn, "SELECT count(*) FROM sqlite_schema", ""))
        return true;
    bool is_marked = application == STORE_APPLICATION_ID && format >= 1 && format <= STORE_LAST_FORMAT;
    if (!is_marked && txn_int(txn, "SELECT 1 FROM sqlite_schema WHERE name = 'entries_by_message'", "") > 0)
        txn_check(txn, SQLITE_CORRUPT); /* our tables under a damaged header */
    else if (application != STORE_APPLICATION_ID || format < 1)
        txn_fail(txn, ERR_STORAGE,
                 "%s is not a stet store but another program's database; set STET_DB to another file.",
                 txn->store->path);
    else if (format > STORE_FORMAT)
        txn_fail(txn, ERR_STORAGE,
                 "The store %s was written by a newer stet (format %d); upgrade stet to open it.",
                 txn->store->path, (int)format);
    txn->store->format = (int)format;
    return false;
}

static bool is_in_wal_mode(struct txn *txn, const char *pragma)
{
    sqlite3_stmt *mode = txn_query(txn, pragma, "");
    bool wal = txn_row(txn, mode) && str_equal(txn_text(txn, mode, 0), "wal");
    txn_check(txn, sqlite3_reset(mode));
    return wal;
}

/* A WAL needs memory that every process shares, which machines that mount one disk do not have. */
static bool choose_journal(struct store *store, struct error *err)
{
    struct txn setup = {.store = store, .err = err};
    bool wants_wal = !file_is_on_network(store->path);
    store->uses_wal = is_in_wal_mode(&setup, "PRAGMA journal_mode");
    if (store->uses_wal != wants_wal && store->write_lock >= 0 && !setup.failed) {
        setup.failed = !txn_take_write_lock(store, err);
        /* The change is itself journalled. That journal must be gone for good before a log is begun, or a
         * power cut could leave a header that denies the log. */
        txn_script(&setup, "PRAGMA synchronous = EXTRA");
        store->sync = SYNC_UNKNOWN;
        store->uses_wal =
            is_in_wal_mode(&setup, wants_wal ? "PRAGMA journal_mode = WAL" : "PRAGMA journal_mode = DELETE");
        txn_drop_write_lock(store);
    }
    if (!store->uses_wal)
        txn_script(&setup, "PRAGMA journal_mode = TRUNCATE");
    txn_script(&setup, "PRAGMA wal_autocheckpoint = 600; PRAGMA journal_size_limit = 8388608;"
                       " PRAGMA secure_delete = ON; PRAGMA fullfsync = ON");
    return !setup.failed;
}

static bool create_tables(struct store *store, struct error *err)
{
    store->is_migrated = true;
    struct txn txn = txn_begin(store, TXN_SAVE, err);
    if (check_format(&txn)) { /* again, since another process may have come first */
        migration_create_tables(&txn);
        store->format = STORE_FORMAT;
    }
    store->is_migrated = store->format == STORE_FORMAT;
    return txn_end(&txn);
}

static bool open_write_lock(struct store *store, struct error *err)
{
    /* A store that cannot be written can still be read. */
    if (sqlite3_db_readonly(store->db, "main"))
        return true;
    AUTO_FREE char *path = beside(store, "-lock");
    store->write_lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return store->write_lock >= 0 || errno == EACCES || errno == EROFS ||
           fail_errno(err, "Cannot open %s", path);
}

static bool check_file(const struct store *store, struct error *err)
{
    struct stat file, log;
    AUTO_FREE char *log_path = beside(store, "-wal");
    if (stat(store->path, &file) != 0 || !S_ISREG(file.st_mode))
        return fail(err, ERR_STORAGE, "The store %s is not a file; set STET_DB to the path of a file.",
                    store->path);
    /* SQLite would take a file cut to nothing for a new one, and delete the log that holds what is left. */
    bool was_cut = file.st_size <= 1 && (file.st_size || (stat(log_path, &log) == 0 && log.st_size > 0));
    if (was_cut && stat(store->path, &file) == 0 && file.st_size <= 1)
        return store_explain(store, SQLITE_NOTADB, err);
    return true;
}

/* Reading a read-only store leaves these behind with its mode, which would outlast the user's chmod. */
static void make_logs_writable(const struct store *store)
{
    static const char *const suffixes[] = {"-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *path = beside(store, suffixes[i]);
        struct stat log;
        if (stat(path, &log) == 0 && !(log.st_mode & S_IWUSR) && access(store->path, W_OK) == 0)
            chmod(path, (log.st_mode & 0777) | S_IWUSR);
    }
}

/* SQLite does not pass ENOSPC on: it tries again to open the file that it could not create. */
static bool is_disk_full(const struct store *store)
{
    struct statvfs disk;
    return statvfs(store->path, &disk) == 0 && (!disk.f_bavail || (disk.f_files && !disk.f_favail));
}

static bool log_is_empty(const struct store *store)
{
    AUTO_FREE char *path = beside(store, "-wal");
    struct stat log;
    return stat(path, &log) != 0 || !log.st_size;
}

/* Fills `is_empty`. If it fails for want of space, `access` tells what to try next. */
static bool connect_and_read(struct store *store, bool *is_empty, struct error *err)
{
    if (!connect_to(store, err) || !displaced_check_log(store, err))
        return false;
    struct txn txn = {.store = store, .err = err};
    txn_run(&txn, "BEGIN", "");
    *is_empty = check_format(&txn);
    const int code = sqlite3_extended_errcode(store->db);
    if (txn.failed && (code == SQLITE_IOERR_SHMSIZE || code == SQLITE_IOERR_SHMOPEN))
        store->access = ACCESS_FULL_DISK;
    else if (txn.failed && (code & 0xff) == SQLITE_CANTOPEN && is_disk_full(store) && log_is_empty(store))
        store->access = ACCESS_UNLOCKED; /* not even an empty file can be made */
    store->uses_wal = is_in_wal_mode(&txn, "PRAGMA journal_mode");
    txn_run(&txn, "COMMIT", "");
    store_set_cache(store, CACHE_FOR_TURNS);
    return !txn.failed;
}

static bool make_writable(struct store *store, struct error *err)
{
    return (store->write_lock >= 0 || open_write_lock(store, err)) && choose_journal(store, err);
}

/* Only an empty file takes these. A compressed message is often 2 kB, which leaves a fifth of SQLite's usual
 * page unused, and pages that a merge of the index or a delete has freed go back to the system. */
static bool choose_layout(struct store *store, struct error *err)
{
    if (store->write_lock < 0 && !open_write_lock(store, err))
        return false;
    struct txn setup = {.store = store, .err = err, .failed = !txn_take_write_lock(store, err)};
    txn_script(&setup, "PRAGMA page_size = 8192; PRAGMA auto_vacuum = FULL");
    txn_drop_write_lock(store);
    return !setup.failed;
}

static bool prepare_store(struct store *store, struct error *err)
{
    bool is_empty = false;
    store->access = ACCESS_READY;
    if (!connect_and_read(store, &is_empty, err))
        return store->access != ACCESS_READY && connect_and_read(store, &is_empty, err);
    /* A backup has no log and no lock file, and only a write gives it those. */
    AUTO_FREE char *lock = beside(store, "-lock");
    if (!is_empty && !store->uses_wal && access(lock, F_OK) != 0) {
        store->access = ACCESS_AS_FOUND;
        return true;
    }
    if ((is_empty && !choose_layout(store, err)) || !make_writable(store, err) ||
        (is_empty && !create_tables(store, err)))
        return false;
    displaced_remember(store);
    return true;
}

/* Once the lock's file is removed, other processes lock a new one. */
static void follow_write_lock(struct store *store)
{
    struct stat lock;
    struct error ignored;
    int removed = store->write_lock;
    if (fstat(removed, &lock) != 0 || lock.st_nlink)
        return;
    if (open_write_lock(store, &ignored) && store->write_lock >= 0)
        fd_close(&removed);
    else
        store->write_lock = removed;
}

bool store_prepare_for(struct store *store, enum txn_mode mode, struct error *err)
{
    const bool writes = mode != TXN_READ;
    /* Without locks, the file can be trusted only while nobody else has begun to write. */
    if ((writes && store->access >= ACCESS_FULL_DISK) ||
        (store->access == ACCESS_UNLOCKED && !log_is_empty(store))) {
        if (!prepare_store(store, err)) {
            store->access = ACCESS_FULL_DISK;
            return false;
        }
        if (writes && store->access >= ACCESS_FULL_DISK)
            return store_explain(store, SQLITE_FULL, err);
    }
    if (!writes)
        return true;
    if (store->access == ACCESS_AS_FOUND &&
        !(migration_spare_backup(store, err) && make_writable(store, err)))
        return false;
    store->access = ACCESS_READY;
    follow_write_lock(store);
    return true;
}

void store_configure_sqlite(void)
{
    /* Else it takes a lock and counts at each allocation, of which FTS5 makes one for each word. */
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

struct store *store_open(const char *path, double patience_seconds, struct error *err)
{
    if (!create_private_file(path, err))
        return NULL;
    char *resolved = realpath(path, NULL);
    struct store *store = xmalloc(sizeof *store);
    *store = (struct store){
        .path = resolved ? resolved : xstrdup(path), .write_lock = -1, .patience_seconds = patience_seconds};
    make_logs_writable(store);
    if (check_file(store, err) && prepare_store(store, err))
        return store;
    fd_close(&store->write_lock);
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    txn_forget_statements(store);

    /* The last connection checkpoints as it closes. If the write lock is taken, a later one will. */
    struct error ignored;
    store->patience_seconds = 0;
    if (!store->met_damage && txn_take_write_lock(store, &ignored) && displaced_close(store))
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    sqlite3_close(store->db);
    txn_drop_write_lock(store);
    fd_close(&store->write_lock);
    staging_release(store);
    free(store->displaced.rescue);
    free(store->statements);
    free(store->path);
    free(store);
}

void store_set_cache(struct store *store, enum store_cache kibibytes)
{
    AUTO_FREE char *pragma = xasprintf("PRAGMA cache_size = -%d", (int)kibibytes);
    sqlite3_exec(store->db, pragma, NULL, NULL, NULL); /* any size is correct, so a failure harms nothing */
}

void store_checkpoint_seldom(struct store *store)
{
    sqlite3_exec(store->db, "PRAGMA wal_autocheckpoint = 2400; PRAGMA journal_size_limit = 33554432", NULL,
                 NULL, NULL);
}

void store_drop_cache(struct store *store)
{
    sqlite3_db_release_memory(store->db);
}

const char *store_path(const struct store *store)
{
    return store->path;
}

bool store_is_backup(const struct store *store)
{
    return store->access == ACCESS_AS_FOUND || store->format == 1;
}
