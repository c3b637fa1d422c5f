#include "sample_store.h"

#include <inttypes.h>
#include <string.h>

#include "base/digest.h"
#include "store/txn.h"

struct sample the;

const char *sample_path(void)
{
    return scratch_path("data/stet.db");
}

struct session *sample_new_session(const char *id, const char *cwd)
{
    struct session_info seed = {.id = (char *)id, .cwd = (char *)cwd, .agent = "stet"};
    struct session *session = session_create(the.store, &seed, &the.err);
    must(session);
    return session;
}

void sample_open(void)
{
    must(the.store = store_open(sample_path(), 0, &the.err));
    the.session = sample_new_session("s", "/work");
}

void sample_close(void)
{
    session_close(the.session);
    store_close(the.store);
    the.session = NULL;
    the.store = NULL;
}

void sample_reopen(void)
{
    sample_close();
    must(the.store = store_open(sample_path(), 0, &the.err));
    must(the.session = session_open(the.store, "s", &the.err));
}

void sample_remove(void)
{
    sample_close();
    pool_drain();
    scratch_remove();
}

json_t *chat_of(const char *words)
{
    json_t *messages = pooled(json_array());
    AUTO_FREE char *copy = xstrdup(words);
    for (char *rest, *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        json_array_append_new(messages,
                              message_new(json_array_size(messages) % 2 ? ROLE_ASSISTANT : ROLE_USER, word));
    return messages;
}

const char *noise_of(int seed, size_t length)
{
    AUTO_BUF struct buf text = {0};
    for (int64_t counter[] = {seed, 0}; text.length < length; counter[1]++)
        buf_puts(&text, digest_of(counter, sizeof counter).hex);
    return pooled_text("%.*s", (int)length, buf_text(&text));
}

json_t *sample_append(const json_t *messages)
{
    json_t *ids = pooled(history_append(the.session, messages, CURRENT_REVISION, &the.err));
    must(ids);
    return ids;
}

json_t *sample_save(const json_t *messages)
{
    json_t *ids = pooled(history_replace(the.session, messages, MATCH_WHOLE, CURRENT_REVISION, &the.err));
    must(ids);
    return ids;
}

bool sample_keep_file(const char *message_id, int64_t call, const char *path, struct span before,
                      struct span after)
{
    const struct kept_file file = {
        .message_id = message_id, .call = call, .path = path, .before = before, .after = after};
    return store_keep_change(the.store, &file, &the.err);
}

const char *id_at(const json_t *ids, size_t index)
{
    return json_string_value(json_array_get(ids, index));
}

json_t *view_of(const char *session_id, enum store_view view, int64_t revision)
{
    struct page_query query = {.view = view, .revision = revision, .limit = INT64_MAX};
    json_t *page = pooled(store_read_page(the.store, session_id, &query, &the.err));
    must(page);
    return json_get(page, "messages");
}

json_t *sample_transcript(void)
{
    return view_of("s", VIEW_TRANSCRIPT, CURRENT_REVISION);
}

static void append_row(struct buf *out, sqlite3_stmt *row)
{
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        bool is_blob = sqlite3_column_type(row, i) == SQLITE_BLOB;
        const char *bytes = sqlite3_column_blob(row, i);
        size_t length = (size_t)sqlite3_column_bytes(row, i);
        buf_puts(out, i ? "|" : out->length ? " " : "");
        if (is_blob)
            base64_append(out, bytes, length);
        else
            buf_add(out, bytes, length);
    }
}

const char *sample_sql(const char *sql)
{
    sqlite3 *db = the.store->db;
    AUTO_BUF struct buf out = {0};
    while (*sql) {
        sqlite3_stmt *row;
        cr_assert_eq(sqlite3_prepare_v2(db, sql, -1, &row, &sql), SQLITE_OK, "%s", sqlite3_errmsg(db));
        while (sqlite3_step(row) == SQLITE_ROW)
            append_row(&out, row);
        cr_assert_eq(sqlite3_finalize(row), SQLITE_OK, "%s", sqlite3_errmsg(db));
    }
    return pooled_text("%s", buf_text(&out));
}

const char *sample_disk_state(void)
{
    return sample_sql(
        sample_sql("SELECT 'SELECT * FROM ' || name || ';' FROM sqlite_schema"
                   " WHERE type = 'table' AND name NOT IN ('search', 'recall', 'sources') ORDER BY name"));
}

const char *memory_state_of(struct session *session)
{
    const json_t *context = session_context(session, &the.err);
    must(context);
    const struct session_info *info = session_info(session);
    return pooled_text("revision %" PRId64 ", %" PRId64 " messages, %" PRId64 " + %" PRId64
                       " tokens, $%g, at %" PRId64 ", titled %s, %s %s",
                       info->revision, info->message_count, info->input_tokens, info->output_tokens,
                       info->cost, info->updated_at, info->title ? info->title : "-",
                       pooled_encoding(info->settings), pooled_encoding(context));
}

void assert_store_is_sound(void)
{
    cr_assert_str_eq(sample_sql("PRAGMA integrity_check"), "ok");
    const char *faults = sample_sql(
        "SELECT 'live count', id FROM sessions s WHERE (message_count, message_count) != (SELECT count(*),"
        "  coalesce(max(position) + 1, 0) FROM entries WHERE session = s.key AND removed_in IS NULL);"
        "SELECT 'held count', id FROM sessions s WHERE held_count !="
        "  (SELECT count(DISTINCT message) FROM entries WHERE session = s.key);"
        "SELECT 'revision', id FROM sessions s WHERE revision != (SELECT count(*) FROM revisions WHERE "
        "session = s.key);"
        "SELECT 'stray entry' FROM entries WHERE message NOT IN (SELECT key FROM messages)"
        "  OR session NOT IN (SELECT key FROM sessions);"
        "SELECT 'stray message', id FROM messages WHERE key NOT IN (SELECT message FROM entries);"
        "SELECT 'stray blob', key FROM blobs b WHERE NOT EXISTS (SELECT 1 FROM attachments WHERE blob = "
        "b.key)"
        "  AND NOT EXISTS (SELECT 1 FROM file_changes WHERE b.key IN (before, after))"
        "  AND NOT EXISTS (SELECT 1 FROM sessions WHERE pin = b.key) AND key NOT IN (SELECT base FROM blobs "
        "WHERE base);"
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.indexed_words USING fts5vocab (main, search, instance);"
        "SELECT 'search index', * FROM (SELECT doc, count(*) FROM indexed_words GROUP BY doc"
        "  EXCEPT SELECT key, word_count FROM messages);"
        "SELECT 'not indexed', id FROM messages WHERE word_count AND key NOT IN (SELECT doc FROM "
        "indexed_words)");
    cr_assert_str_empty(faults, "the tables disagree: %s", faults);
}
