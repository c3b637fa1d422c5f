/* What undo relies on: a journal, git's listing of its index, and the packed versions of a file. */
#include <stdio.h>
#include <string.h>

#include "fuzz.h"
#include "message/message.h"
#include "workspace/snapshot/git.h"
#include "workspace/snapshot/journal.h"
#include "workspace/snapshot/version.h"

enum { MOST_VERSIONS = 6 };

static bool same_span(struct span a, struct span b)
{
    if (!a.start || !b.start)
        return a.start == b.start;
    return a.length == b.length && !memcmp(a.start, b.start, a.length);
}

/* Any journal can be read, and what was read is written and read again as the same. */
static void copy_journal(struct span input)
{
    struct error err;
    struct journal_entry entry, again;
    const char *path = work_write("any", input), *copy_path = work_path("copy");
    struct journal *any = journal_open(path, &err), *copy = journal_create(copy_path, "/folder", &err);
    require_or_show(any && copy, err.text);
    while (journal_read(any, &entry))
        journal_write(copy, &entry);
    copy = journal_finish(copy) ? journal_open(copy_path, &err) : NULL;
    journal_go_back(any);
    while (journal_read(any, &entry)) {
        require(copy && journal_read(copy, &again) && str_equal(entry.path, again.path));
        require(entry.root_length == again.root_length && entry.before_mode == again.before_mode &&
                entry.after_mode == again.after_mode);
        require(same_span(entry.before, again.before) && same_span(entry.after, again.after));
    }
    require(!copy || !journal_read(copy, &again));
    journal_close(any, true);
    if (copy)
        journal_close(copy, true);
}

static void on_tracked(void *ctx, const struct git_entry *entry)
{
    const struct span *listing = ctx;
    require(memmem(listing->start, listing->length, entry->path, strlen(entry->path)));
    require(!entry->object || entry->size <= LARGEST_RECORDED_FILE);
}

static void run_journal(struct span input)
{
    copy_journal(input);
    FILE *listing = input.length ? fmemopen((char *)input.start, input.length, "r") : NULL;
    git_read_listing(listing, INT64_MAX, on_tracked, &input);
    if (listing)
        fclose(listing);
}

static void seed_listing(void)
{
    static const char listing[] = "100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391 0\ta b\0"
                                  "  ctime: 1700000000:5\n  mtime: 1700000000:5\n  dev: 1\tino: 2\n"
                                  "  uid: 3\tgid: 4\n  size: 5\tflags: 0\n";
    seed_add((struct span){listing, sizeof listing - 1});
}

FUZZ_TARGET(journal, .run = run_journal, .quick_runs = 300, .make_seeds = seed_listing)

/* Each line is put into the middle of a file. Every version reads back whole, also once the session that held
 * its base is gone. */

static void keep_version(struct store *store, const char *id, const struct buf *before,
                         const struct buf *after)
{
    struct error err;
    json_auto_t *tail = json_pack("[o]", message_new(ROLE_ASSISTANT, buf_text(after)));
    json_put(json_array_get(tail, 0), "id", json_string(id));
    work_save_session(store, id, tail);
    const struct kept_file file = {.message_id = id,
                                   .path = "/file",
                                   .before = {buf_text(before), before->length},
                                   .after = {buf_text(after), after->length}};
    require_or_show(store_keep_change(store, &file, &err), err.text);
}

static void require_version(struct store *store, const char *id, const struct buf *expected)
{
    struct error err;
    AUTO_BUF struct buf content = {0};
    json_auto_t *changes = store_read_file_changes(store, id, &err);
    const char *hash = json_get_string(json_array_get(changes, 0), "after");
    require_or_show(hash && store_read_blob(store, hash, &content, &err), err.text);
    require(same_bytes(&content, expected));
}

static void run_versions(struct span input)
{
    static const char *const ids[MOST_VERSIONS] = {"a", "b", "c", "d", "e", "f"};
    struct buf versions[MOST_VERSIONS + 1] = {0};
    struct store *store = work_open_store(work_store("stet.db"));
    size_t count = 0;
    for (struct span line; count < MOST_VERSIONS && take_line(&input, &line); count++) {
        const struct buf *before = &versions[count];
        struct buf *after = &versions[count + 1];
        buf_add(after, buf_text(before), before->length / 2);
        buf_add(after, line.start, line.length);
        buf_add(after, buf_text(before) + before->length / 2, before->length - before->length / 2);
        keep_version(store, ids[count], before, after);
    }
    for (size_t gone = 0; gone < count; gone++) {
        struct error err;
        for (size_t i = gone; i < count; i++)
            require_version(store, ids[i], &versions[i + 1]);
        if (gone == count / 2)
            require_sound_store(store);
        require_or_show(store_delete_session(store, ids[gone], &err), err.text);
    }
    store_close(store);
    for (size_t i = 0; i <= count; i++)
        buf_free(&versions[i]);
}

static void seed_versions(void)
{
    AUTO_BUF struct buf text = {0};
    for (int i = 0; i < 400; i++)
        buf_printf(&text, "%d ", i * i * 7919 % 10007);
    buf_puts(&text, "\none\n\ntwo\n");
    seed_add((struct span){text.data, text.length});
}

FUZZ_TARGET(versions, .run = run_versions, .quick_runs = 15, .make_seeds = seed_versions)
