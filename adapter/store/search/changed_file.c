#include "store/search/changed_file.h"

#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "message/searchable.h"
#include "message/words.h"

struct changed_file {
    struct txn *txn;
    const char *path;
    char *real;       /* of an absolute path that exists, or NULL */
    json_t *sessions; /* a set of ids */
};

/* Follows the columns of the message in a query: its key, and then a path or NULL. */
#define HOLDER_COLUMNS                                                                                       \
    "s.id, s.cwd, s.folder, iif(s.parent_kind = 'delegate', s.parent, NULL), s.key, e.sequence"
#define HOLDERS_OF(message)                                                                                  \
    " CROSS JOIN entries e INDEXED BY entries_by_message ON e.message = " message " AND e.sequence NOT NULL" \
    " CROSS JOIN sessions s ON s.key = e.session"
enum holder_column { MESSAGE, PATH, SESSION_ID, CWD, FOLDER, DELEGATED_BY, SESSION_KEY, SEQUENCE };

static const char *without_dot(const char *path)
{
    while (str_starts(path, "./"))
        path += strlen("./");
    return path;
}

static bool is_named(const struct changed_file *file, const char *folder, const char *rest)
{
    AUTO_FREE char *whole = xasprintf("%s/%s", str_equal(folder, "/") ? "" : folder, rest);
    if (*file->path == '/')
        return path_below(file->path, whole) || (file->real && path_below(file->real, whole));
    AUTO_FREE char *ended = xasprintf("%s/", whole), *wanted = xasprintf("/%s/", file->path);
    return strstr(ended, wanted) != NULL;
}

static const char *part_below(const char *folder, const char *path)
{
    return folder && str_starts(path, folder) && path[strlen(folder)] == '/' ? path + strlen(folder) + 1
                                                                             : NULL;
}

/* A path in the session's folder counts under both of that folder's names. */
static bool is_the_file(const struct changed_file *file, sqlite3_stmt *row, const char *path)
{
    const char *cwd = txn_text(file->txn, row, CWD), *folder = txn_text(file->txn, row, FOLDER);
    if (!path || !cwd)
        return false;
    const char *rest = *path == '/' ? part_below(cwd, path) : without_dot(path);
    if (!rest && !(rest = part_below(folder, path)))
        return is_named(file, "/", path + 1);
    return is_named(file, cwd, rest) || (folder && is_named(file, folder, rest));
}

static bool is_known(const struct changed_file *file, sqlite3_stmt *row)
{
    const char *id = txn_text(file->txn, row, SESSION_ID);
    return !id || json_object_get(file->sessions, id);
}

static void add_session(const struct changed_file *file, sqlite3_stmt *row)
{
    const char *parent = txn_text(file->txn, row, DELEGATED_BY);
    json_object_set_new(file->sessions, txn_text(file->txn, row, SESSION_ID), json_true());
    if (parent)
        json_object_set_new(file->sessions, parent, json_true());
}

static bool shows_the_file(const struct changed_file *file, sqlite3_stmt *row, const json_t *shown)
{
    json_auto_t *paths = searchable_changed_paths(json_get(shown, "display"));
    json_each(paths, i, path)
        if (is_the_file(file, row, json_string_value(path)))
            return true;
    return false;
}

/* An edit that was refused has a diff too. Its result is among the next messages of the session. */
static bool has_failed(const struct changed_file *file, sqlite3_stmt *row, const json_t *call, size_t calls)
{
    sqlite3_stmt *next = txn_query(file->txn,
                                   "SELECT " BODY_COLUMNS " FROM entries e INDEXED BY entries_by_sequence"
                                   " CROSS JOIN messages m ON m.key = e.message"
                                   " WHERE e.session = ? AND e.sequence > ? ORDER BY e.sequence LIMIT ?",
                                   "iii", sqlite3_column_int64(row, SESSION_KEY),
                                   sqlite3_column_int64(row, SEQUENCE), (int64_t)calls);
    while (json_get_string(call, "id") && txn_row(file->txn, next)) {
        json_auto_t *result = body_read(file->txn, next);
        if (json_member_is(result, "toolCallId", json_get_string(call, "id")))
            return json_get_bool(result, "isError");
    }
    return false;
}

static bool has_diff(const struct changed_file *file, sqlite3_stmt *row)
{
    json_auto_t *message = body_read_by_key(file->txn, sqlite3_column_int64(row, MESSAGE));
    const json_t *calls = json_get(message, "toolCalls");
    json_each(calls, i, call)
        if (shows_the_file(file, row, call) && !has_failed(file, row, call, json_array_size(calls)))
            return true;
    return shows_the_file(file, row, message) && !json_get_bool(message, "isError");
}

json_t *changed_file_sessions(struct txn *txn, const char *path)
{
    AUTO_FREE char *real = *path == '/' ? realpath(path, NULL) : NULL;
    json_auto_t *sessions = json_object();
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    AUTO_FREE char *trimmed = xmemdup(path, length);
    const struct changed_file file = {txn, without_dot(trimmed), real, sessions};
    const char *name = path_name(real && str_is_listed(path_name(trimmed), ". ..") ? real : trimmed);
    const bool may_be_folder = real ? file_is_folder(real) : path[length] || !strchr(name, '.');

    sqlite3_stmt *row =
        txn_query(txn,
                  "SELECT f.message, f.path, " HOLDER_COLUMNS " FROM file_changes f" HOLDERS_OF(
                      "f.message") " WHERE instr(f.path || '/', ?1 || '/') OR instr(f.path, ?2) = 1",
                  "ss", name, real);
    while (txn_row(txn, row))
        if (!is_known(&file, row) && is_the_file(&file, row, txn_text(txn, row, PATH)))
            add_session(&file, row);

    AUTO_BUF struct buf words = {0};
    words_fold(&words, name, strlen(name));
    /* The names of folders are only among the words of calls, of which far more have to be read. */
    row = txn_query(txn,
                    "SELECT recall.rowid, NULL, " HOLDER_COLUMNS
                    " FROM recall" HOLDERS_OF("recall.rowid") " WHERE recall MATCH ? || ': \"' || ? || '\"'",
                    "ss", may_be_folder ? "{calls files}" : "files", buf_text(&words));
    while (txn_row(txn, row))
        if (!is_known(&file, row) && has_diff(&file, row))
            add_session(&file, row);

    json_t *ids = json_array(), *unused;
    const char *id;
    json_object_foreach(sessions, id, unused)
        json_array_append_new(ids, json_text(id));
    return ids;
}
