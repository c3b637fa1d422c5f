/* Whatever an importer accepts is stored soundly, adds nothing the second time, and survives an export. */
#include "exchange/import/import.h"

#include <sqlite3.h>
#include <string.h>

#include "base/utf8.h"
#include "exchange/export/export.h"
#include "exchange/import/database.h"
#include "exchange/import/merge.h"
#include "fuzz.h"
#include "message/message.h"

struct destination {
    struct store *store; /* opened for the first session */
    const char *name;
    int64_t messages;
};

static bool collect(void *out, const char *bytes, size_t length)
{
    buf_add(out, bytes, length);
    return true;
}

static bool on_session(void *ctx, const struct archive *archive, struct error *err)
{
    struct destination *to = ctx;
    if (!to->store)
        to->store = work_open_store(work_store(to->name));
    struct merge_result result;
    bool ok = merge_archive(to->store, archive, &result, err);
    AUTO_FREE char *id = result.id;
    require_or_show(ok || err->kind != ERR_STORAGE, err->text);
    to->messages += ok ? result.messages : 0;
    return ok;
}

static void on_skipped(void *ctx, const char *path, int64_t line, const char *reason)
{
    (void)ctx;
    require(path && line >= 0 && *reason);
}

static bool import_into(struct destination *to, const char *path, struct error *err)
{
    to->messages = 0;
    return import_file(path, &(struct import_sink){.session = on_session, .skipped = on_skipped, .ctx = to},
                       err);
}

static struct buf export_all(struct store *store)
{
    struct buf text = {0};
    struct error err;
    require_or_show(export_jsonl(store, NULL, &(struct export_output){collect, &text}, &err), err.text);
    return text;
}

static void require_readable(struct store *store)
{
    struct error err;
    json_auto_t *ids = store_read_family(store, NULL, &err);
    json_each(ids, i, id) {
        AUTO_BUF struct buf text = {0};
        const struct export_output output = {collect, &text};
        require_or_show(export_markdown(store, json_string_value(id), &output, &err), err.text);
        size_t page = text.length;
        require_or_show(export_html(store, json_string_value(id), &output, &err), err.text);
        require(utf8_is_valid(text.data, text.length));
        require(!memmem(text.data + page, text.length - page, "<script", 7));
    }
}

static void import_and_check(const char *path)
{
    struct error err;
    struct destination first = {.name = "first.db"}, second = {.name = "second.db"};
    if (!import_into(&first, path, &err))
        require_sound_error(&err);
    if (!first.store)
        return;
    import_into(&first, path, &err);
    require(first.messages == 0);
    require_sound_store(first.store);
    require_readable(first.store);

    AUTO_BUF struct buf exported = export_all(first.store);
    const char *export = work_write("export.jsonl", (struct span){exported.data, exported.length});
    require_or_show(import_into(&second, export, &err), err.text);
    AUTO_BUF struct buf again = export_all(second.store ? second.store : first.store);
    require_or_show(same_bytes(&exported, &again),
                    work_write("again.jsonl", (struct span){again.data, again.length}));
    store_close(first.store);
    store_close(second.store);
}

/* Text files */

static void run_text(struct span input)
{
    import_and_check(work_write("source/session.jsonl", input));
}

static void seed_texts(void)
{
    static const char *const names[] = {
        "fixtures/import/claude.jsonl", "fixtures/import/codex.jsonl",
        "fixtures/import/openai.json",  "fixtures/import/claude-commands.jsonl",
        "fixtures/import/gemini.jsonl", "fixtures/import/qwen.jsonl",
        "fixtures/import/pi.jsonl",     "fixtures/import/copilot.jsonl",
        "fixtures/import/cursor.jsonl", "fuzz/seeds/export.jsonl"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_BUF struct buf text = {0};
        read_fixture(names[i], &text);
        seed_add((struct span){text.data, text.length});
    }
}

FUZZ_TARGET(import, .run = run_text, .quick_runs = 40, .make_seeds = seed_texts)

/* The same files with no store, which is many times quicker and so reaches further into the readers. */

static bool require_storable(void *ctx, const struct archive *archive, struct error *err)
{
    (void)ctx;
    require(archive->info.id && archive->info.agent);
    json_auto_t *ids = json_object();
    const struct archive_revision *revision;
    STAILQ_FOREACH(revision, &archive->revisions, next) {
        json_each(revision->messages, i, item) {
            json_auto_t *again = json_is_string(item) ? json_ref(item) : message_normalize(item, i, err);
            require_or_show(again, err->text);
            require(json_equal(item, again) && archive_item_id(item));
            require_or_show(!archive->is_foreign || !json_get(ids, archive_item_id(item)), json_encode(item));
            json_put(ids, archive_item_id(item), json_true());
        }
    }
    return true;
}

static void run_formats(struct span input)
{
    struct error err;
    const struct import_sink sink = {.session = require_storable, .skipped = on_skipped};
    if (!import_file(work_write("session.jsonl", input), &sink, &err))
        require_sound_error(&err);
}

FUZZ_TARGET(formats, .run = run_formats, .quick_runs = 200, .make_seeds = seed_texts)

/* Databases. Each line is [table, row], so that the changes reach stet's readers and not SQLite's. */

static void insert_row(sqlite3 *db, const char *table, json_t *row)
{
    AUTO_BUF struct buf columns = {0}, marks = {0};
    const char *column;
    json_t *value;
    json_object_foreach(row, column, value) {
        buf_printf(&columns, ",[%.*s]", (int)strcspn(column, "]"), column);
        buf_puts(&marks, ",?");
    }
    if (!table || !columns.length)
        return;
    AUTO_FREE char *sql = xasprintf("REPLACE INTO [%.*s] (%s) VALUES (%s)", (int)strcspn(table, "]"), table,
                                    columns.data + 1, marks.data + 1);
    sqlite3_stmt *insert = NULL;
    sqlite3_prepare_v2(db, sql, -1, &insert, NULL);
    int at = 0;
    json_object_foreach(insert ? row : NULL, column, value) {
        at++;
        if (json_is_string(value))
            sqlite3_bind_text(insert, at, json_string_value(value), (int)json_string_length(value),
                              SQLITE_STATIC);
        else if (json_is_integer(value))
            sqlite3_bind_int64(insert, at, json_integer_value(value));
        else if (json_is_real(value))
            sqlite3_bind_double(insert, at, json_real_value(value));
        else if (!json_is_null(value))
            sqlite3_bind_text(insert, at, json_encode(value), -1, free);
    }
    sqlite3_step(insert);
    sqlite3_finalize(insert);
}

static struct buf tables[2]; /* the statements that create those of Hermes, and of opencode */

static void run_database(struct span input)
{
    json_auto_t *rows = parse_lines(input);
    const char *path = work_path("source.db"),
               *first = json_c_string(json_array_get(json_array_get(rows, 0), 0));
    sqlite3 *db;
    require(sqlite3_open(path, &db) == SQLITE_OK && sqlite3_exec(db, "BEGIN", NULL, NULL, NULL) == SQLITE_OK);
    require(sqlite3_exec(db, tables[!str_equal(first, "sessions")].data, NULL, NULL, NULL) == SQLITE_OK);
    json_each(rows, i, row)
        insert_row(db, json_c_string(json_array_get(row, 0)), json_array_get(row, 1));
    require(sqlite3_exec(db, "COMMIT", NULL, NULL, NULL) == SQLITE_OK && sqlite3_close(db) == SQLITE_OK);
    import_and_check(path);
}

static void append_rows(struct buf *seed, struct database *db, const char *table)
{
    AUTO_FREE char *query = xasprintf("SELECT * FROM [%s]", table);
    json_auto_t *rows = database_rows(db, query, NULL, NULL);
    json_each(rows, i, row) {
        const char *column;
        json_t *value;
        json_object_foreach(row, column, value)
            json_put(row, column, json_is_string(value) ? database_parse(row, column) : NULL);
        json_auto_t *line = json_pack("[s,O]", table, row);
        json_append(seed, line);
        buf_putc(seed, '\n');
    }
}

static void seed_database(const char *name, struct buf *creation)
{
    AUTO_BUF struct buf sql = {0}, seed = {0};
    AUTO_FREE char *fixture = xasprintf("fixtures/import/%s.sql", name);
    read_fixture(fixture, &sql);
    sqlite3 *made;
    require(!sqlite3_open(work_path(name), &made) && !sqlite3_exec(made, sql.data, NULL, NULL, NULL) &&
            !sqlite3_close(made));
    struct error err;
    AUTO_DATABASE struct database *db = database_open(work_path(name), &err);
    require_or_show(db, err.text);
    json_auto_t *found =
        database_rows(db, "SELECT name, sql FROM sqlite_master WHERE type = 'table'", NULL, NULL);
    json_each(found, i, table) {
        buf_printf(creation, "%s;", json_get_string(table, "sql"));
        append_rows(&seed, db, json_get_string(table, "name"));
    }
    seed_add((struct span){seed.data, seed.length});
}

static void seed_databases(void)
{
    seed_database("hermes", &tables[0]);
    seed_database("opencode", &tables[1]);
}

FUZZ_TARGET(database, .run = run_database, .quick_runs = 40, .make_seeds = seed_databases)
