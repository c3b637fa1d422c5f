/* Telling formats apart by their content, and where each agent keeps its files. */
#include "exchange/import/import.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file_time.h"
#include "base/utf8.h"
#include "exchange/import/formats/formats.h"
#include "workspace/wildcard.h"

enum { HEAD_BYTES = 1024 * 1024 };

#define ADDRESS_OF(name) &name##_format,
static const struct import_format *const formats[] = {IMPORT_FORMATS(ADDRESS_OF)};

void import_note_progress(const struct import_sink *sink, size_t done, size_t total)
{
    if (sink && sink->progress)
        sink->progress(sink->ctx, (int64_t)done, (int64_t)total);
}

static const struct import_format *detect_text(struct span head)
{
    for (const char *at = head.start, *end = at + head.length; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        struct span line = {at, (size_t)((newline ? newline + 1 : end) - at)};
        for (size_t i = 0; i < COUNT_OF(formats); i++)
            if (formats[i]->recognizes_line && formats[i]->recognizes_line(line))
                return formats[i];
        at += line.length;
    }
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognizes_head && formats[i]->recognizes_head(head))
            return formats[i];
    return NULL;
}

/* ERR_NOT_FOUND, which a folder passes over in silence. */
static bool fail_unknown(const char *path, struct span head, struct error *err)
{
    if (head.start && utf8_is_blank(head.start, head.length))
        return fail(err, ERR_NOT_FOUND, "%s is empty.", path);
    if (str_starts(head.start, "\x1f\x8b") || str_starts(head.start, "PK\x03\x04"))
        return fail(err, ERR_NOT_FOUND, "%s is compressed with gzip or zip; unpack it first.", path);
    AUTO_BUF struct buf names = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        buf_printf(&names, "%s%s", i ? ", " : "", formats[i]->name);
    return fail(err, ERR_NOT_FOUND,
                "%s is in no format that stet imports (%s). JSONL must have one record a line.", path,
                names.data);
}

static bool read_database(const char *path, const struct import_sink *sink, struct error *err)
{
    if (str_equal(path, "-"))
        return fail(err, ERR_INVALID, "A database cannot be read from standard input; give its path.");
    AUTO_DATABASE struct database *db = database_open(path, err);
    if (!db)
        return false;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognizes_database && formats[i]->recognizes_database(db))
            return formats[i]->read_database(db, sink, err);
    if (database_has_column(db, "entries", "added_in"))
        return fail(err, ERR_NOT_FOUND,
                    "%s is a stet store; use `stet export --all --db FILE | stet import -`.", path);
    return database_check(db, err) && fail_unknown(path, (struct span){0}, err);
}

bool import_file(const char *path, const struct import_sink *sink, struct error *err)
{
    AUTO_LINES struct lines *lines = lines_open(path, sink, err);
    if (!lines)
        return false;
    struct span head = lines_peek(lines, HEAD_BYTES);
    if (str_equal(head.start, "SQLite format 3")) {
        lines_close_at(&lines); /* closing it later would drop SQLite's locks on the file */
        return read_database(path, sink, err);
    }
    const struct import_format *format = detect_text(head);
    if (!format)
        return lines_check(lines, err) && fail_unknown(lines_path(lines), head, err);
    return format->read_text(lines, sink, err);
}

/* Returns whether the file has been as it is for long enough that any further write will change its time. */
static bool add_file_state(struct buf *stamp, const char *path)
{
    const int64_t clock_tick_milliseconds = 20;
    struct stat info;
    if (stat(path, &info) != 0)
        return true;
    const int64_t changed = (int64_t)FILE_CTIME(info).tv_sec * 1000000000 + FILE_CTIME(info).tv_nsec,
                  age = clock_now() - changed / 1000000;
    buf_printf(stamp, " %lld %lld %lld", (long long)info.st_size, (long long)info.st_mtime,
               (long long)changed);
    return S_ISREG(info.st_mode) && (age < -clock_tick_milliseconds || age > clock_tick_milliseconds);
}

char *import_stamp(const char *path, json_t *cache)
{
    AUTO_BUF struct buf stamp = {0};
    AUTO_FREE char *log = xasprintf("%s-wal", path); /* where a database's changes go first */
    buf_printf(&stamp, "%d", ARCHIVE_READER_VERSION);
    if (!add_file_state(&stamp, path) || !add_file_state(&stamp, log))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        AUTO_FREE char *title = formats[i]->find_title ? formats[i]->find_title(path, cache) : NULL;
        if (title)
            buf_printf(&stamp, " %lld", (long long)digest_checksum(title, strlen(title)));
    }
    return buf_take(&stamp);
}

bool import_knows_agent(const char *agent)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (str_equal(formats[i]->agent, agent))
            return true;
    return false;
}

struct import_place *import_add_place(struct import_places *places, const char *agent, const char *path)
{
    struct import_place *place;
    STAILQ_FOREACH(place, places, next)
        if (agent && str_equal(place->path, path))
            return place;
    place = xzalloc(sizeof *place + strlen(path) + 1);
    place->agent = agent;
    memcpy(place->path, path, strlen(path) + 1);
    STAILQ_INSERT_TAIL(places, place, next);
    return place;
}

void import_free_places(struct import_places *places)
{
    for (struct import_place *place; (place = STAILQ_FIRST(places)); free(place))
        STAILQ_REMOVE_HEAD(places, next);
}

static void add_matches(struct import_places *places, const char *agent, const struct import_glob *usual)
{
    const char *chosen = getenv(usual->variable), *home = getenv("HOME");
    AUTO_FREE char *root = chosen && *chosen ? xstrdup(chosen)
                           : home && usual->under_home
                               ? xasprintf("%s%s%s", home, *usual->under_home ? "/" : "", usual->under_home)
                               : NULL;
    if (!root)
        return;
    AUTO_STRING_LIST struct string_list found = {0};
    wildcard_find_files(&found, root, usual->pattern);
    for (size_t i = 0; i < found.count; i++)
        import_add_place(places, agent, found.items[i])->is_further_project = i && usual->is_by_project;
}

void import_add_usual_places(struct import_places *places)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (size_t j = 0; j < COUNT_OF(formats[i]->places) && formats[i]->places[j].pattern; j++)
            add_matches(places, formats[i]->agent, &formats[i]->places[j]);
}
