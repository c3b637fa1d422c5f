#include "exchange/import/database.h"

#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/url.h"

enum { BUSY_MILLISECONDS = 5000, WRITE_VERSION_AT = 18, WAL_VERSION = 2 };

/* Even a read-only connection creates the two files beside a WAL database, unless it is told how not to. */
enum access { ACCESS_PLAIN, ACCESS_AT_REST, ACCESS_SHARED_LOG, ACCESS_LONE_LOG };
static const char *const uri_options[] = {
    [ACCESS_PLAIN] = "mode=ro",
    [ACCESS_AT_REST] = "mode=ro&immutable=1",
    [ACCESS_SHARED_LOG] = "mode=ro&readonly_shm=1",
    [ACCESS_LONE_LOG] = "mode=ro&vfs=unix-none",
};

struct database {
    char *path;
    sqlite3 *sqlite;
    enum access access;
    struct stat opened;
    int failure; /* a SQLite result code */
};

static bool exists_beside(const char *path, const char *suffix)
{
    AUTO_FREE char *name = xasprintf("%s%s", path, suffix);
    return access(name, F_OK) == 0;
}

static bool choose_access(struct database *db, const char *real_path, struct error *err)
{
    CLEANUP(fd_close) int fd = file_open(db->path, err);
    char version = 0;
    if (fd < 0)
        return false;
    if (fstat(fd, &db->opened) != 0 || pread(fd, &version, 1, WRITE_VERSION_AT) < 0)
        return fail_errno(err, "Cannot read %s", db->path);
    if (exists_beside(real_path, "-wal"))
        db->access = exists_beside(real_path, "-shm") ? ACCESS_SHARED_LOG : ACCESS_LONE_LOG;
    else
        db->access = version == WAL_VERSION ? ACCESS_AT_REST : ACCESS_PLAIN;
    return true;
}

static void note(struct database *db, int code)
{
    if (!db->failure && code != SQLITE_DONE)
        db->failure = code;
}

static bool open_snapshot(struct database *db, struct error *err)
{
    AUTO_FREE char *real_path = realpath(db->path, NULL);
    if (!real_path)
        return fail_errno(err, "Cannot read %s", db->path);
    if (!choose_access(db, real_path, err))
        return false;
    AUTO_FREE char *uri = url_of_file(real_path, uri_options[db->access]);
    note(db, sqlite3_open_v2(uri, &db->sqlite, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL));
    if (db->failure)
        return database_check(db, err);
    sqlite3_busy_timeout(db->sqlite, BUSY_MILLISECONDS);
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* The file is not ours, so nothing in its schema gets to run. */
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    if (db->access == ACCESS_LONE_LOG) /* keeps the log's index in memory */
        note(db, sqlite3_exec(db->sqlite, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL));
    note(db, sqlite3_exec(db->sqlite, "BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1", NULL, NULL, NULL));
    return database_check(db, err);
}

struct database *database_open(const char *path, struct error *err)
{
    struct database *db = xzalloc(sizeof *db);
    db->path = xstrdup(path);
    if (!open_snapshot(db, err))
        database_close_at(&db);
    return db;
}

void database_close_at(struct database **db)
{
    if (!*db)
        return;
    sqlite3_close((*db)->sqlite);
    free((*db)->path);
    free(*db);
    *db = NULL;
}

const char *database_path(const struct database *db)
{
    return db->path;
}

bool database_has_column(struct database *db, const char *table, const char *column)
{
    json_auto_t *columns = database_rows(db, "SELECT name FROM pragma_table_info(?)", table, NULL);
    return json_array_find(columns, "name", column) != NULL;
}

static json_t *column_value(sqlite3_stmt *row, int column)
{
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_NULL:
        return NULL;
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(row, column));
    case SQLITE_FLOAT:
        return json_real(sqlite3_column_double(row, column));
    default: {
        const char *text = (const char *)sqlite3_column_text(row, column);
        return text ? json_textn(text, (size_t)sqlite3_column_bytes(row, column)) : NULL;
    }
    }
}

json_t *database_rows(struct database *db, const char *sql, const char *parameter, const char *unwanted)
{
    json_t *rows = json_array();
    sqlite3_stmt *query = NULL;
    if (!db->failure)
        note(db, sqlite3_prepare_v2(db->sqlite, sql, -1, &query, NULL));
    if (query && parameter)
        note(db, sqlite3_bind_text(query, 1, parameter, -1, SQLITE_STATIC));
    while (query && sqlite3_step(query) == SQLITE_ROW) {
        json_t *row = json_object();
        for (int column = 0; column < sqlite3_column_count(query); column++)
            if (!str_equal(sqlite3_column_name(query, column), unwanted))
                json_put(row, sqlite3_column_name(query, column), column_value(query, column));
        json_array_append_new(rows, row);
    }
    note(db, sqlite3_finalize(query));
    return rows;
}

bool database_check(const struct database *db, struct error *err)
{
    struct stat now;
    bool takes_no_locks = db->access == ACCESS_AT_REST || db->access == ACCESS_LONE_LOG;
    if (takes_no_locks && stat(db->path, &now) == 0 &&
        (now.st_mtime != db->opened.st_mtime || now.st_size != db->opened.st_size))
        return fail(err, ERR_INVALID, "%s changed while it was read; import it again.", db->path);
    if (db->failure == SQLITE_ERROR)
        return fail(err, ERR_INVALID, "The tables of %s are not in a shape that stet knows.", db->path);
    return !db->failure ||
           fail(err, ERR_INVALID, "Cannot read %s: %s.", db->path, sqlite3_errstr(db->failure));
}

json_t *database_parse(const json_t *row, const char *column)
{
    const json_t *text = json_get(row, column);
    return json_is_string(text) ? json_parse(json_string_value(text), json_string_length(text), NULL) : NULL;
}
