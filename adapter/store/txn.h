/* Inside the store: transactions that remember their first failure. After one, every statement is
 * skipped and txn_end rolls back, so the code in between reads as plain SQL and cannot commit half. */
#pragma once
#include <sqlite3.h>

#include "store/store.h"
#include "store/upkeep/displaced.h"
#include "store/upkeep/index_merge.h"

struct cached_statement {
    const char *sql;
    sqlite3_stmt *statement;
};

struct store {
    char *path;
    sqlite3 *db;
    int write_lock; /* the file whose flock every writer holds */
    double patience_seconds;
    bool uses_wal, holds_write_lock, can_rank, can_mark;
    enum { SYNC_UNKNOWN, SYNC_COMMITS, SYNC_CHECKPOINTS } sync;
    bool doubts_index;                    /* see forget_index_totals */
    bool met_damage;                      /* then closing leaves the files as they are, for `stet recover` */
    int format;                           /* of the file, as last seen */
    bool reads_old_format;                /* through temporary views */
    bool is_migrated;                     /* or another process is seeing to the rest */
    double waiting_since, handed_over_at; /* for the migration; 0: not yet */
    int depth;                            /* of transactions; only the outermost begins and ends */
    bool doomed;                          /* an inner write has failed */
    /* What must be done before the first write: see store_prepare_for. */
    enum { ACCESS_READY, ACCESS_AS_FOUND, ACCESS_FULL_DISK, ACCESS_UNLOCKED } access;
    struct displaced displaced;
    double lock_taken_at, seconds_held; /* of the write lock; the second since it last gave way */
    json_t *staged;                     /* NULL, or {id: the id that it copies, or null} */
    int staging_lock;                   /* while there are any */
    struct index_merge index;
    void (*on_leftovers)(void *ctx);
    void *leftovers_ctx;
    LIST_HEAD(, store_watcher) watchers;
    struct cached_statement *statements;
    size_t statement_count;
};

enum txn_mode { TXN_READ, TXN_SAVE, TXN_DRAFT /* survives a crash, but not a power cut */ };

struct txn {
    struct store *store;
    struct error *err;
    enum txn_mode mode;
    bool failed;
};

/* Every txn_begin needs one txn_end, which commits unless something failed and says whether it did. */
struct txn txn_begin(struct store *store, enum txn_mode mode, struct error *err);
bool txn_end(struct txn *txn);
/* Ends it, and hands on the reference to `result` only if it succeeded. */
json_t *txn_end_with(struct txn *txn, json_t *result);

/* Both keep an earlier failure. */
void txn_fail(struct txn *txn, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
void txn_check(struct txn *txn, int sqlite_code);

/* `sql` is a string literal: it is prepared once and found again by its address. One letter of `types`
 * binds each parameter, and what is bound must last until the last row:
 *   i int64_t    k int64_t, NULL if negative    f double    s C string or NULL
 *   t struct span as text    b struct span as a blob
 *   u as s, for a user's text that is no message: stet's keys in it become "[redacted]" */
sqlite3_stmt *txn_query(struct txn *txn, const char *sql, const char *types, ...);
bool txn_row(struct txn *txn, sqlite3_stmt *query);
void txn_run(struct txn *txn, const char *sql, const char *types, ...);
/* The first column of the first row, or -1 if there is none or it is NULL. */
int64_t txn_int(struct txn *txn, const char *sql, const char *types, ...);
/* An object for each row, with a member for each integer or text, named as its column. */
json_t *txn_objects(struct txn *txn, sqlite3_stmt *query);
/* The first column of each row, as a list of strings without the NULLs. */
json_t *txn_texts(struct txn *txn, sqlite3_stmt *query);
/* Before anything is compressed or expanded. Returns whether the transaction is still sound. */
bool txn_load_packing(struct txn *txn);
/* Outside a transaction: finalizes the prepared statements. */
void txn_forget_statements(struct store *store);
/* Runs statements that are not worth keeping prepared. */
void txn_script(struct txn *txn, const char *sql);

/* Borrowed until the next row. NULL, or no `start`, for SQL's NULL. */
const char *txn_text(struct txn *txn, sqlite3_stmt *query, int column);
struct span txn_bytes(struct txn *txn, sqlite3_stmt *query, int column);

/* The SQLite of some distributions can corrupt a WAL database when one connection checkpoints while
 * another commits. So whatever may write or checkpoint holds the write lock, as txn_begin does. */
bool txn_take_write_lock(struct store *store, struct error *err);
void txn_drop_write_lock(struct store *store);
/* Outside a transaction. Opening leaves a backup as it is and makes do on a full disk; this does the rest. */
bool store_prepare_for(struct store *store, enum txn_mode mode, struct error *err);
/* Fills `err` with what a user can do about a SQLite result code. Returns false. */
bool store_explain(const struct store *store, int sqlite_code, struct error *err);
