#include "old_store.h"

#include <sqlite3.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"

static void run_sql(const char *path, const char *sql)
{
    sqlite3 *db;
    cr_assert_eq(sqlite3_open(path, &db), SQLITE_OK);
    cr_assert_eq(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK, "%s", sqlite3_errmsg(db));
    sqlite3_close(db);
}

void old_store_from_fixture(const char *path, int format)
{
    AUTO_BUF struct buf sql = bytes_of(pooled_text(TESTS_DIR "/fixtures/format-%d.sql", format));
    must(file_make_parents(path, 0700, &the.err));
    run_sql(path, pooled_text("PRAGMA synchronous = OFF; %s", buf_text(&sql)));
}

static void append_message(struct buf *sql, int index)
{
    AUTO_BUF struct buf words = {0};
    for (int i = 0; i < 200; i++)
        buf_printf(&words, "repeated%d ", (index + i) % 7);
    AUTO_FREE char *body = json_encode(
        pooled_json("{'id':'long%d','role':'assistant','content':[{'type':'text','text':'%s'}],'model':'old',"
                    "'createdAt':'2026-01-01T00:00:00.000Z'}",
                    index, words.data));
    const char *file = pooled_text("%s%d", noise_of(0, 4000), index);
    buf_printf(
        sql,
        "INSERT INTO messages VALUES (1000 + %1$d, 'long%1$d', 'assistant', NULL, NULL, NULL, 0, 0, 0, 0, 0, "
        "200, %2$lld, '%3$s');"
        "INSERT INTO search (rowid, words) VALUES (1000 + %1$d, '%4$s');"
        "INSERT INTO entries VALUES (100, %1$d, 1, NULL, 1000 + %1$d, %1$d, NULL, NULL, 0);"
        "INSERT INTO blobs VALUES (1000 + %1$d, '%5$s', CAST('%6$s' AS BLOB));"
        "INSERT INTO file_changes VALUES (1000 + %1$d, 0, '/long', nullif(999 + %1$d, 999), 1000 + %1$d);",
        index, (long long)digest_checksum(body, strlen(body)), body, words.data,
        digest_of(file, strlen(file)).hex, file);
}

void old_store_add_session(const char *path, int messages)
{
    AUTO_BUF struct buf sql = {0};
    buf_printf(
        &sql,
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN;"
        "INSERT INTO sessions (key, id, cwd, agent, created_at, updated_at, revision, message_count, "
        "held_count, settings)"
        " VALUES (100, 'long', '/work/', 'other', 1, 1, 1, %1$d, %1$d, '{\"source\":{\"id\":\"theirs\"}}');"
        "INSERT INTO revisions VALUES (100, 1, 'save', 1, 0, %1$d);",
        messages);
    for (int i = 0; i < messages; i++)
        append_message(&sql, i);
    buf_puts(&sql, "COMMIT");
    run_sql(path, sql.data);
}

int old_store_format_of(const char *path)
{
    sqlite3 *db;
    sqlite3_stmt *row;
    cr_assert_eq(sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL), SQLITE_OK, "%s", path);
    cr_assert_eq(sqlite3_prepare_v2(db, "PRAGMA user_version", -1, &row, NULL), SQLITE_OK, "%s",
                 sqlite3_errmsg(db));
    cr_assert_eq(sqlite3_step(row), SQLITE_ROW);
    const int format = sqlite3_column_int(row, 0);
    sqlite3_finalize(row);
    sqlite3_close(db);
    return format;
}
