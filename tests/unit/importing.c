#include "importing.h"

#include "base/file.h"

static struct store *other;
static json_t *ids;

static void on_session(void *log, const struct merge_result *result)
{
    static const char *const names[] = {"added", "extended", "forked", "unchanged"};
    buf_printf(log, " %s",
               result->repaired && result->outcome == MERGE_EXTENDED ? "repaired" : names[result->outcome]);
    json_array_append_new(ids, json_string(result->id));
}

static void on_skipped(void *log, const char *path, int64_t line, const char *reason)
{
    (void)path, (void)reason;
    buf_printf(log, " skipped:%d", (int)line);
}

static void on_failed(void *log, const struct error *err)
{
    the.err = *err;
    buf_puts(log, " failed");
}

const char *import_with(struct store *store, const char *path, struct sync_options options)
{
    AUTO_BUF struct buf log = {0};
    ids = pooled(json_array());
    options.events = (struct sync_events){on_session, on_skipped, on_failed, NULL};
    options.ctx = &log;
    struct error err;
    if (sync_path(store, path, &options, &err))
        return pooled_text("%s", log.length ? log.data + 1 : "");
    the.err = err;
    return NULL;
}

static const char *try_import(struct store *store, const char *path)
{
    return import_with(store, path, (struct sync_options){.repeats_skipped = true});
}

const char *import_into(struct store *store, const char *path)
{
    const char *log = try_import(store, path);
    must(log);
    return log;
}

const char *import_text(const char *text)
{
    return import_into(the.store, scratch_write("source.jsonl", text));
}

const char *import_refusal(const char *path)
{
    cr_assert_null(try_import(the.store, path), "%s was imported", path);
    return the.err.text;
}

const char *imported_id(size_t index)
{
    return id_at(ids, index);
}

const char *import_fixture(const char *name)
{
    AUTO_BUF struct buf text = {0};
    must(file_read(pooled_text("%s/fixtures/import/%s", TESTS_DIR, name), SIZE_MAX, &text, &the.err));
    return pooled_text("%s", text.data);
}

const char *first_lines(const char *text, int count)
{
    const char *end = text;
    while (count--)
        end = strchr(end, '\n') + 1;
    return pooled_text("%.*s", (int)(end - text), text);
}

sqlite3 *open_source(const char *sql)
{
    sqlite3 *db;
    cr_assert_eq(sqlite3_open(scratch_write("source/what? #1.db", ""), &db), SQLITE_OK);
    cr_assert_eq(sqlite3_exec(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF", NULL, NULL, NULL),
                 SQLITE_OK);
    cr_assert_eq(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK, "%s", sqlite3_errmsg(db));
    return db;
}

const char *import_database(const char *sql)
{
    sqlite3_close(open_source(sql));
    return import_into(the.store, scratch_path("source/what? #1.db"));
}

const char *outline_of(const char *id, enum store_view view)
{
    AUTO_BUF struct buf out = {0};
    json_t *messages = view_of(id, view, CURRENT_REVISION);
    json_each(messages, i, message) {
        const char *text = json_get_string(json_array_get(json_get(message, "content"), 0), "text");
        buf_printf(&out, "%s%c%s:%.*s", i ? " " : "", *json_get_string(message, "role"),
                   message_is_for(message, "user") ? "" : "-", text ? (int)strcspn(text, " >") : 0,
                   text ? text : "");
    }
    return pooled_text("%s", buf_text(&out));
}

const json_t *message_field(const char *id, size_t position, const char *name)
{
    return json_get(json_array_get(view_of(id, VIEW_TRANSCRIPT, CURRENT_REVISION), position), name);
}

const char *session_columns(const char *id, const char *names)
{
    return sample_sql(pooled_text("SELECT %s FROM sessions WHERE id = '%s'", names, id));
}

void hide_real_histories(void)
{
    static const char *const variables[] = {"CLAUDE_CONFIG_DIR", "CODEX_HOME",          "COPILOT_HOME",
                                            "CURSOR_DATA_DIR",   "GEMINI_CLI_HOME",     "HERMES_HOME",
                                            "OPENCODE_DB",       "PI_CODING_AGENT_DIR", "QWEN_HOME",
                                            "QWEN_RUNTIME_DIR",  "XDG_DATA_HOME"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    setenv("HOME", scratch_dir(), 1);
}

bool collect_export(void *ctx, const char *bytes, size_t length)
{
    buf_add(ctx, bytes, length);
    return true;
}

const char *exported(struct store *store, const char *id, exporter *export)
{
    AUTO_BUF struct buf out = {0};
    const struct export_output output = {collect_export, &out};
    must(export(store, id, &output, &the.err));
    return pooled_text("%s", buf_text(&out));
}

struct store *other_store(void)
{
    if (!other)
        other = store_open(scratch_path("other/stet.db"), 1, &the.err);
    must(other);
    return other;
}

void importing_end(void)
{
    store_close(other);
    other = NULL;
    sample_remove();
}
