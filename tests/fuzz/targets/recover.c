/* `stet recover`: its page scanner on any bytes, and all of it on a store with any bytes changed. */
#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "exchange/import/import.h"
#include "exchange/import/merge.h"
#include "fuzz.h"
#include "store/maintenance.h"
#include "store/recover/btree.h"

static void read_every_byte(void *ctx, uint32_t page, const struct record *record)
{
    const struct btree_reader *reader = ctx;
    require(page >= 1 && (page - 1) * reader->page_size < reader->file.length);
    require(record->count >= 1 && record->count <= MOST_VALUES);
    for (const struct value *value = record->values; value < record->values + record->count; value++) {
        if (value->type != VALUE_TEXT && value->type != VALUE_BLOB)
            continue;
        require(value->bytes.start && value->bytes.length <= reader->file.length);
        free(xmemdup(value->bytes.start, value->bytes.length));
    }
}

static void run_pages(struct span input)
{
    AUTO_FREE char *bare = memcpy(xmalloc(input.length), input.start, input.length);
    CLEANUP(btree_reader_free)
    struct btree_reader reader = {.file = {bare, input.length}, .visit = read_every_byte, .ctx = &reader};
    size_t guess = btree_guess_page_size(reader.file);
    reader.page_size = guess ? guess : 512;
    for (int64_t root = 0; root < 4; root++) {
        int64_t bad_before = reader.bad_pages;
        require(!btree_read_tree(&reader, root) || reader.bad_pages == bad_before);
    }
    btree_read_strays(&reader);
}

/* Not file_read, which refuses the files of an open store. */
static void copy_file(const char *path, struct buf *out)
{
    CLEANUP(fd_close) int fd = open(path, O_RDONLY);
    for (ssize_t count; (count = read(fd, buf_reserve(out, 4096), 4096)) > 0;)
        buf_advance(out, (size_t)count);
    require(out->length);
}

/* Interior pages, an index, an overflow chain and a free block, in a few of the smallest pages. */
static void seed_pages(void)
{
    static const char sql[] = "PRAGMA page_size = 512; CREATE TABLE t (a, b); CREATE INDEX i ON t (a);"
                              "INSERT INTO t VALUES (NULL, 0.5), (-70000, x'00ff'), (1, printf('%.300c', "
                              "'a')), ('k', printf('%.1100c', 'b')),"
                              " (2, 'gone'), (3, printf('%.300c', 'c')); DELETE FROM t WHERE a = 2";
    sqlite3 *db;
    require(!sqlite3_open(work_path("small.db"), &db) && !sqlite3_exec(db, sql, NULL, NULL, NULL) &&
            !sqlite3_close(db));
    AUTO_BUF struct buf file = {0};
    copy_file(work_path("small.db"), &file);
    seed_add((struct span){file.data, file.length});
}

FUZZ_TARGET(pages, .run = run_pages, .quick_runs = 2000, .make_seeds = seed_pages)

/* A sound store, followed by its log. */
static struct buf sound;
static size_t log_start;

static bool merge(void *store, const struct archive *archive, struct error *err)
{
    struct merge_result result;
    bool ok = merge_archive(store, archive, &result, err);
    free(result.id);
    return ok;
}

static void seed_recover(void)
{
    struct error err;
    AUTO_BUF struct buf export = {0};
    read_fixture("fuzz/seeds/export.jsonl", &export);
    const char *path = work_store("sound.db"),
               *source = work_write("source.jsonl", (struct span){export.data, export.length});
    struct store *store = work_open_store(path);
    require_or_show(import_file(source, &(struct import_sink){.session = merge, .ctx = store}, &err),
                    err.text);
    store_close(store);
    store = work_open_store(path);
    require_or_show(store_set_title(store, "s1", "In the log", true, &err), err.text);
    copy_file(path, &sound);
    log_start = sound.length;
    copy_file(work_path("sound.db-wal"), &sound);
    store_close(store);
    seed_add((struct span){"a\nbcdefg", 8});
}

/* Each three bytes are a place and what to put there. Most of a small store is empty, so a place counts only
 * the bytes that are not zero. */
static void damage(char *bytes, struct span input)
{
    AUTO_FREE uint32_t *places = xmalloc(sound.length * sizeof *places);
    size_t count = 0;
    for (uint32_t at = 0; at < sound.length; at++)
        if (sound.data[at])
            places[count++] = at;
    require(count);
    for (size_t i = 0; i + 3 <= input.length; i += 3)
        bytes[places[(uint64_t)digest_checksum(input.start + i, 2) % count]] = input.start[i + 2];
}

static void run_recover(struct span input)
{
    AUTO_FREE char *bytes = xmemdup(sound.data, sound.length);
    damage(bytes, input);
    work_write("damaged.db-wal", (struct span){bytes + log_start, sound.length - log_start});
    const struct recovery recovery = {.damaged = work_write("damaged.db", (struct span){bytes, log_start}),
                                      .target = work_store("new/stet.db"),
                                      .progress = ignore_progress};
    struct error err;
    json_auto_t *report = store_recover(&recovery, &err);
    if (!report) {
        require_or_show(strstr(err.text, "Nothing of a stet store") || strstr(err.text, "newer stet"),
                        err.text);
        return;
    }
    require_round_trip(report);
    struct store *store = work_open_store(recovery.target);
    require_sound_store(store);
    store_close(store);
}

FUZZ_TARGET(recover, .run = run_recover, .quick_runs = 25, .make_seeds = seed_recover)
