/* Telling formats apart by their content, and finding the files to read. */
#include "exchange/import/import.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"
#include "exchange/import/folder.h"
#include "exchange/import/formats/formats.h"

enum { HEAD_BYTES = 1024 * 1024 };

typedef bool text_reader(struct lines *lines, const struct import_sink *sink, struct error *err);

static const struct {
    bool (*recognizes)(struct span line);
    text_reader *read;
} line_formats[] = {
    {stet_recognizes, stet_read},
    {codex_recognizes, codex_read},
    {claude_recognizes, claude_read},
};

void import_note_progress(const struct import_sink *sink, size_t done, size_t total)
{
    if (sink && sink->progress)
        sink->progress(sink->ctx, (int64_t)done, (int64_t)total);
}

static text_reader *detect_text(struct span head)
{
    for (const char *at = head.start, *end = at + head.length; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        struct span line = {at, (size_t)((newline ? newline + 1 : end) - at)};
        for (size_t i = 0; i < COUNT_OF(line_formats); i++)
            if (line_formats[i].recognizes(line))
                return line_formats[i].read;
        at += line.length;
    }
    return openai_recognizes(head) ? openai_read : NULL;
}

/* ERR_NOT_FOUND, which a folder passes over in silence. */
static bool fail_unknown(const char *path, struct span head, struct error *err)
{
    if (head.start && utf8_is_blank(head.start, head.length))
        return fail(err, ERR_NOT_FOUND, "%s is empty.", path);
    if (str_starts(head.start, "\x1f\x8b") || str_starts(head.start, "PK\x03\x04"))
        return fail(err, ERR_NOT_FOUND, "%s is compressed with gzip or zip; unpack it first.", path);
    return fail(
        err, ERR_NOT_FOUND,
        "%s is in no format that stet imports: a stet export, Claude Code or Codex JSONL (one record a "
        "line), a Hermes or opencode database, or a JSON array of messages.",
        path);
}

static bool read_database(const char *path, const struct import_sink *sink, struct error *err)
{
    if (str_equal(path, "-"))
        return fail(err, ERR_INVALID, "A database cannot be read from standard input; give its path.");
    AUTO_DATABASE struct database *db = database_open(path, err);
    if (!db)
        return false;
    if (hermes_recognizes(db))
        return hermes_read(db, sink, err);
    if (opencode_recognizes(db))
        return opencode_read(db, sink, err);
    if (database_has_column(db, "entries", "added_in"))
        return fail(err, ERR_NOT_FOUND,
                    "%s is a stet store; use `stet export --all --db FILE | stet import -`.", path);
    return database_check(db, err) && fail_unknown(path, (struct span){0}, err);
}

static bool read_file(const char *path, const struct import_sink *sink, struct error *err)
{
    AUTO_LINES struct lines *lines = lines_open(path, sink, err);
    if (!lines)
        return false;
    struct span head = lines_peek(lines, HEAD_BYTES);
    if (str_equal(head.start, "SQLite format 3")) {
        lines_close_at(&lines); /* closing it later would drop SQLite's locks on the file */
        return read_database(path, sink, err);
    }
    text_reader *read = detect_text(head);
    return read ? read(lines, sink, err)
                : lines_check(lines, err) && fail_unknown(lines_path(lines), head, err);
}

static bool may_hold_sessions(const char *path)
{
    static const char *const endings[] = {".jsonl", ".ndjson", ".json", ".db", ".sqlite", ".sqlite3"};
    if (file_is_protected(path))
        return false;
    if (path_ends(path, ".zst")) { /* Codex may leave a plain twin, which is the newer */
        AUTO_FREE char *plain = xmemdup(path, strlen(path) - strlen(".zst"));
        return access(plain, F_OK) != 0;
    }
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (path_ends(path, endings[i]))
            return true;
    return false;
}

static bool read_folder(const char *folder, const struct import_sink *sink, struct error *err)
{
    json_auto_t *unreadable = json_array();
    json_auto_t *files = folder_files(folder, unreadable);
    json_each(unreadable, i, name) {
        error_set(err, ERR_SYSTEM, "Cannot list the folder %s; check its permissions.",
                  json_string_value(name));
        if (!sink->failed(sink->ctx, err))
            return false;
    }
    struct import_sink for_one_file = *sink;
    for_one_file.progress = NULL;
    bool found = false;
    json_each(files, i, file) {
        const char *path = json_string_value(file);
        if (!may_hold_sessions(path))
            continue;
        import_note_progress(sink, i, json_array_size(files));
        bool ok = read_file(path, &for_one_file, err);
        if (!ok && err->kind == ERR_NOT_FOUND)
            continue;
        found = true;
        if (!ok && !sink->failed(sink->ctx, err))
            return false;
    }
    return found || fail(err, ERR_NOT_FOUND, "The folder %s holds no file that stet imports.", folder);
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool import_path(const char *path, const struct import_sink *sink, struct error *err)
{
    if (!str_equal(path, "-") && is_folder(path))
        return read_folder(path, sink, err);
    if (!read_file(path, sink, err))
        return false;
    if (!path_ends(path, ".jsonl"))
        return true;
    /* Claude Code keeps a session's subagents in a folder named after it. */
    AUTO_FREE char *subagents = xasprintf("%.*s/subagents", (int)(strlen(path) - strlen(".jsonl")), path);
    return !is_folder(subagents) || read_folder(subagents, sink, err) || err->kind == ERR_NOT_FOUND;
}

static void add_matches(json_t *places, const char *agent, const char *root, const char *pattern)
{
    AUTO_BUF struct buf escaped = {0};
    for (; *root; root++)
        buf_printf(&escaped, strchr("*?[\\", *root) ? "\\%c" : "%c", *root);
    buf_puts(&escaped, pattern);
    glob_t found = {0};
    glob(buf_text(&escaped), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!json_array_find(places, "path", found.gl_pathv[i]))
            json_array_append_new(places, json_pack("{s:s,s:o}", "agent", agent, "path",
                                                    json_string_nocheck(found.gl_pathv[i])));
    globfree(&found);
}

json_t *import_usual_places(void)
{
    static const struct {
        const char *agent, *variable, *under_home, *pattern;
    } usual[] = {
        {"claude-code", "CLAUDE_CONFIG_DIR", ".claude", "/projects"},
        {"codex", "CODEX_HOME", ".codex", "/sessions"},
        {"codex", "CODEX_HOME", ".codex", "/archived_sessions"},
        {"opencode", "OPENCODE_DB", NULL, ""},
        {"opencode", "XDG_DATA_HOME", ".local/share", "/opencode/opencode*.db"},
        {"hermes", "HERMES_HOME", ".hermes", "/state.db"},
        {"hermes", "HERMES_HOME", ".hermes", "/profiles/*/state.db"},
    };
    json_t *places = json_array();
    const char *home = getenv("HOME");
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        const char *chosen = getenv(usual[i].variable);
        AUTO_FREE char *fallback =
            home && usual[i].under_home ? xasprintf("%s/%s", home, usual[i].under_home) : NULL;
        const char *root = chosen && *chosen ? chosen : fallback;
        if (root)
            add_matches(places, usual[i].agent, root, usual[i].pattern);
    }
    return places;
}
