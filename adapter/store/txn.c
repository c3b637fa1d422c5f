#include "store/txn.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/secret.h"
#include "store/migration/migration.h"
#include "store/pack.h"

enum { LOCK_POLL_MICROSECONDS = 200 };

bool store_explain(const struct store *store, int sqlite_code, struct error *err)
{
    const char *path = store->path;
    switch (sqlite_code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return fail(err, ERR_STORE_BUSY,
                    "Another process is keeping the store %s locked; end it or try again.", path);
    case SQLITE_FULL:
        return fail(err, ERR_STORAGE,
                    "Saving failed because the disk of %s is full; free some space and try again.", path);
    case SQLITE_READONLY:
    case SQLITE_PERM:
        return fail(err, ERR_STORAGE,
                    "Saving failed because the store %s is read-only; make it and its folder writable, or "
                    "set STET_DB.",
                    path);
    case SQLITE_CORRUPT:
        return fail(err, ERR_STORAGE, "The store %s is damaged; run `stet recover NEW_FILE` to salvage it.",
                    path);
    case SQLITE_NOTADB:
        return fail(err, ERR_STORAGE,
                    "%s is not a stet store, or is a damaged one; set STET_DB to another file, or run `stet "
                    "recover NEW_FILE` to salvage it.",
                    path);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return fail(err, ERR_STORAGE,
                    "Saving or reading failed in the store %s (%s); check that its disk is local, writable "
                    "and has space.",
                    path, sqlite3_errstr(sqlite_code));
    default:
        return fail(err, ERR_STORAGE, "Saving or reading failed in the store %s: %s.", path,
                    store->db && sqlite3_errcode(store->db) ? sqlite3_errmsg(store->db)
                                                            : sqlite3_errstr(sqlite_code));
    }
}

bool txn_take_write_lock(struct store *store, struct error *err)
{
    if (store->write_lock < 0)
        return store_explain(store, SQLITE_READONLY, err);
    double deadline = clock_monotonic() + store->patience_seconds;
    while (flock(store->write_lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return fail(err, ERR_STORAGE,
                        "The file system of %s gives no locks (%s); set STET_DB to a file on a local disk.",
                        store->path, strerror(errno));
        futimens(store->write_lock, NULL); /* for store_lock_is_wanted */
        if (clock_monotonic() >= deadline)
            return store_explain(store, SQLITE_BUSY, err);
        usleep(LOCK_POLL_MICROSECONDS);
    }
    store->holds_write_lock = true;
    store->lock_taken_at = clock_monotonic();
    return true;
}

void txn_drop_write_lock(struct store *store)
{
    if (!store->holds_write_lock)
        return;
    flock(store->write_lock, LOCK_UN);
    store->seconds_held += clock_monotonic() - store->lock_taken_at;
    store->holds_write_lock = false;
}

void txn_fail(struct txn *txn, enum error_kind kind, const char *format, ...)
{
    if (txn->failed)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    txn->failed = !fail(txn->err, kind, "%s", text);
}

void txn_check(struct txn *txn, int sqlite_code)
{
    txn->store->met_damage |= (sqlite_code & 0xff) == SQLITE_CORRUPT;
    txn->store->doubts_index |= sqlite_code != SQLITE_OK && (sqlite_code & 0xff) != SQLITE_BUSY &&
                                txn->store->holds_write_lock && sqlite3_get_autocommit(txn->store->db);
    if (sqlite_code != SQLITE_OK && !txn->failed)
        txn->failed = !store_explain(txn->store, sqlite_code, txn->err);
}

/* Statements */

static sqlite3_stmt *prepare(struct txn *txn, const char *sql)
{
    struct store *store = txn->store;
    for (size_t i = 0; i < store->statement_count; i++)
        if (store->statements[i].sql == sql)
            return store->statements[i].statement;
    sqlite3_stmt *statement = NULL;
    txn_check(txn, sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
    if (statement) {
        store->statements =
            xrealloc(store->statements, (store->statement_count + 1) * sizeof *store->statements);
        store->statements[store->statement_count++] = (struct cached_statement){sql, statement};
    }
    return statement;
}

static int bind_without_keys(sqlite3_stmt *query, int index, const char *text)
{
    if (!text)
        return sqlite3_bind_null(query, index);
    AUTO_BUF struct buf clean = {0};
    buf_puts(&clean, text);
    secret_redact(&clean);
    return sqlite3_bind_text(query, index, buf_text(&clean), -1, SQLITE_TRANSIENT);
}

static int bind(sqlite3_stmt *query, int index, char type, va_list *arguments)
{
    if (type == 'u')
        return bind_without_keys(query, index, va_arg(*arguments, const char *));
    if (type == 's')
        return sqlite3_bind_text(query, index, va_arg(*arguments, const char *), -1, SQLITE_STATIC);
    if (type == 'f')
        return sqlite3_bind_double(query, index, va_arg(*arguments, double));
    if (type == 'i' || type == 'k') {
        int64_t number = va_arg(*arguments, int64_t);
        return type == 'k' && number < 0 ? sqlite3_bind_null(query, index)
                                         : sqlite3_bind_int64(query, index, number);
    }
    struct span bytes = va_arg(*arguments, struct span);
    return type == 't'
               ? sqlite3_bind_text64(query, index, bytes.start, bytes.length, SQLITE_STATIC, SQLITE_UTF8)
               : sqlite3_bind_blob64(query, index, bytes.start, bytes.length, SQLITE_STATIC);
}

static sqlite3_stmt *start(struct txn *txn, const char *sql, const char *types, va_list *arguments)
{
    sqlite3_stmt *query = txn->failed ? NULL : prepare(txn, sql);
    sqlite3_reset(query);
    for (int i = 0; types[i] && !txn->failed; i++)
        txn_check(txn, bind(query, i + 1, types[i], arguments));
    return query;
}

sqlite3_stmt *txn_query(struct txn *txn, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *query = start(txn, sql, types, &arguments);
    va_end(arguments);
    return query;
}

bool txn_row(struct txn *txn, sqlite3_stmt *query)
{
    int code = txn->failed ? SQLITE_DONE : sqlite3_step(query);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        txn_check(txn, code);
    return code == SQLITE_ROW;
}

void txn_run(struct txn *txn, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    txn_row(txn, start(txn, sql, types, &arguments));
    va_end(arguments);
}

int64_t txn_int(struct txn *txn, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *query = start(txn, sql, types, &arguments);
    va_end(arguments);
    bool present = txn_row(txn, query) && sqlite3_column_type(query, 0) != SQLITE_NULL;
    int64_t value = present ? sqlite3_column_int64(query, 0) : -1;
    txn_check(txn, sqlite3_reset(query));
    return value;
}

json_t *txn_objects(struct txn *txn, sqlite3_stmt *query)
{
    json_t *objects = json_array();
    while (txn_row(txn, query)) {
        json_t *object = json_object();
        json_array_append_new(objects, object);
        for (int i = 0; i < sqlite3_column_count(query); i++) {
            const char *name = sqlite3_column_name(query, i);
            txn_check(txn, name ? SQLITE_OK : SQLITE_NOMEM);
            if (name)
                json_put(object, name,
                         sqlite3_column_type(query, i) == SQLITE_INTEGER
                             ? json_integer(sqlite3_column_int64(query, i))
                             : json_text(txn_text(txn, query, i)));
        }
    }
    return objects;
}

json_t *txn_texts(struct txn *txn, sqlite3_stmt *query)
{
    json_t *texts = json_array();
    while (txn_row(txn, query))
        json_array_append_new(texts, json_text(txn_text(txn, query, 0)));
    return texts;
}

bool txn_load_packing(struct txn *txn)
{
    txn->failed = txn->failed || !pack_load(txn->err);
    return !txn->failed;
}

void txn_forget_statements(struct store *store)
{
    while (store->statement_count)
        sqlite3_finalize(store->statements[--store->statement_count].statement);
}

void txn_script(struct txn *txn, const char *sql)
{
    if (!txn->failed)
        txn_check(txn, sqlite3_exec(txn->store->db, sql, NULL, NULL, NULL));
}

const char *txn_text(struct txn *txn, sqlite3_stmt *query, int column)
{
    bool present = sqlite3_column_type(query, column) != SQLITE_NULL;
    const char *text = (const char *)sqlite3_column_text(query, column);
    if (present && !text)
        txn_check(txn, SQLITE_NOMEM);
    return present && !text ? "" : text;
}

struct span txn_bytes(struct txn *txn, sqlite3_stmt *query, int column)
{
    if (sqlite3_column_type(query, column) == SQLITE_NULL)
        return (struct span){0};
    const char *bytes = sqlite3_column_blob(query, column);
    if (!bytes && sqlite3_errcode(txn->store->db) == SQLITE_NOMEM)
        txn_check(txn, SQLITE_NOMEM);
    return (struct span){bytes ? bytes : "", bytes ? (size_t)sqlite3_column_bytes(query, column) : 0};
}

/* Transactions */

static void choose_sync(struct txn *txn)
{
    /* Without a WAL, an unsynced commit could damage the file in a power cut. */
    bool syncs = txn->mode == TXN_SAVE || !txn->store->uses_wal;
    if (txn->store->sync == (syncs ? SYNC_COMMITS : SYNC_CHECKPOINTS))
        return;
    txn_script(txn, syncs ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    txn->store->sync = txn->failed ? SYNC_UNKNOWN : syncs ? SYNC_COMMITS : SYNC_CHECKPOINTS;
}

static void reset_statements(struct store *store)
{
    for (size_t i = 0; i < store->statement_count; i++)
        if (sqlite3_stmt_busy(store->statements[i].statement))
            sqlite3_reset(store->statements[i].statement);
}

/* Ask SQLite: some errors end the transaction, and others leave it open. */
static int roll_back(struct store *store)
{
    if (sqlite3_get_autocommit(store->db))
        return SQLITE_OK;
    reset_statements(store);
    return sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
}

/* An error that ends the transaction while FTS5 reads its totals leaves it remembering zeros, which make a
 * later delete fail as if the store were damaged. It forgets them when a write to it is rolled back. */
static void forget_index_totals(struct txn *txn)
{
    if (!txn->store->doubts_index || txn->store->format != STORE_FORMAT)
        return;
    txn_script(txn, "BEGIN IMMEDIATE; INSERT INTO search (rowid, words) VALUES (0, '');"
                    "INSERT INTO recall (rowid, prose) VALUES (0, ''); ROLLBACK");
    txn->store->doubts_index = txn->failed;
}

struct txn txn_begin(struct store *store, enum txn_mode mode, struct error *err)
{
    struct txn txn = {.store = store, .err = err, .mode = mode};
    if (store->depth) {
        store->depth++;
        /* Some errors end the transaction, after which each statement would commit by itself. */
        if (store->doomed || sqlite3_get_autocommit(store->db) ||
            (mode != TXN_READ && !store->holds_write_lock))
            txn_fail(&txn, ERR_STORAGE, "An earlier step of this change to the store failed.");
        return txn;
    }
    txn_check(&txn, roll_back(store)); /* the last rollback may itself have failed, for want of memory */
    txn.failed = txn.failed || !store_prepare_for(store, mode, err) ||
                 (!store->is_migrated && !migration_prepare(store, mode, err));
    store->depth++;
    if (mode == TXN_READ) {
        txn_run(&txn, "BEGIN", "");
    } else if (!txn.failed) {
        txn.failed = !txn_take_write_lock(store, err) || !displaced_check(store, err);
        choose_sync(&txn);
        forget_index_totals(&txn);
        txn_run(&txn, "BEGIN IMMEDIATE", "");
        displaced_remember(store);
    }
    return txn;
}

bool txn_end(struct txn *txn)
{
    struct store *store = txn->store;
    if (--store->depth) {
        store->doomed |= txn->failed && txn->mode != TXN_READ;
        return !txn->failed;
    }
    if (store->doomed)
        txn_fail(txn, ERR_STORAGE, "An earlier step of this change to the store failed.");
    store->doomed = false;
    reset_statements(store);
    txn_run(txn, "COMMIT", "");
    if (txn->failed)
        roll_back(store);
    txn_drop_write_lock(store);
    index_merge_note_end(store, !txn->failed);
    for (struct store_watcher *watcher; txn->mode != TXN_READ && (watcher = LIST_FIRST(&store->watchers));) {
        store_unwatch(watcher);
        watcher->on_end(watcher->ctx, !txn->failed);
    }
    return !txn->failed;
}

json_t *txn_end_with(struct txn *txn, json_t *result)
{
    if (txn_end(txn))
        return result;
    json_decref(result);
    return NULL;
}

bool store_begin(struct store *store, enum store_access access, struct error *err)
{
    struct txn txn = txn_begin(store, access == STORE_WRITE ? TXN_SAVE : TXN_READ, err);
    return !txn.failed || txn_end(&txn);
}

bool store_end(struct store *store, bool ok, struct error *err)
{
    struct txn txn = {
        .store = store, .err = err, .mode = store->holds_write_lock ? TXN_SAVE : TXN_READ, .failed = !ok};
    return txn_end(&txn);
}

bool store_watch(struct store *store, struct store_watcher *watcher)
{
    if (watcher->is_waiting || !store->depth || !store->holds_write_lock)
        return false;
    LIST_INSERT_HEAD(&store->watchers, watcher, link);
    watcher->is_waiting = true;
    return true;
}

void store_unwatch(struct store_watcher *watcher)
{
    if (watcher->is_waiting)
        LIST_REMOVE(watcher, link);
    watcher->is_waiting = false;
}
