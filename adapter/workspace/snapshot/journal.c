/* A journal is JSON lines: its folder, its entries, and `true`. Bytes are in base64, paths too. */
#include "workspace/snapshot/journal.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "workspace/snapshot/wire.h"

struct journal {
    char *path;
    FILE *file;
    bool has_entries;

    struct buf folder, entry_path, before, after;
    off_t place;
    bool has_ended;
};

static struct journal *journal_new(const char *path, int fd, const char *access)
{
    struct journal *journal = xmalloc(sizeof *journal);
    *journal = (struct journal){.path = xstrdup(path), .file = fdopen(fd, access)};
    return journal;
}

void journal_close(struct journal *journal, bool removes)
{
    if (removes)
        unlink(journal->path);
    fclose(journal->file);
    struct buf *const owned[] = {&journal->folder, &journal->entry_path, &journal->before, &journal->after};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        buf_free(owned[i]);
    free(journal->path);
    free(journal);
}

struct journal *journal_create(const char *path, const char *folder, struct error *err)
{
    /* It gets its name only once it is locked, or a reader could take it for one that was given up. */
    AUTO_FREE char *unnamed = xasprintf("%s~", path);
    int fd = file_make_parents(path, 0700, err)
                 ? open(unnamed, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0 || flock(fd, LOCK_EX) != 0 || rename(unnamed, path) != 0) {
        error_set_errno(err, "Cannot write %s", path);
        fd_close(&fd);
        return NULL;
    }
    struct journal *journal = journal_new(path, fd, "w");
    wire_write_line(journal->file, wire_text(folder));
    fflush(journal->file);
    return journal;
}

void journal_write(struct journal *journal, const struct journal_entry *entry)
{
    journal->has_entries = true;
    wire_write_line(journal->file, json_pack("{s:o,s:I,s:i,s:i,s:o*,s:o*}", "path", wire_text(entry->path),
                                             "root", (json_int_t)entry->root_length, "beforeMode",
                                             entry->before_mode, "afterMode", entry->after_mode, "before",
                                             wire_bytes(entry->before), "after", wire_bytes(entry->after)));
}

bool journal_finish(struct journal *journal)
{
    const bool has_entries = journal->has_entries;
    if (!ferror(journal->file))
        wire_write_line(journal->file, json_true());
    journal_close(journal, !has_entries);
    return has_entries;
}

struct journal *journal_open(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_taken = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0;
    if (fd < 0 || is_taken || access(path, F_OK) != 0) {
        error_set(err, is_taken ? ERR_SESSION_BUSY : ERR_NOT_FOUND, "The journal %s cannot be opened.", path);
        fd_close(&fd);
        return NULL;
    }
    struct journal *journal = journal_new(path, fd, "r");
    json_auto_t *folder = wire_read_line(journal->file);
    wire_take_bytes(folder, &journal->folder);
    journal_keep_place(journal);
    return journal;
}

bool journal_read(struct journal *journal, struct journal_entry *entry)
{
    json_auto_t *line = journal->has_ended ? json_true() : wire_read_line(journal->file);
    const char *path = wire_take_bytes(json_get(line, "path"), &journal->entry_path).start;
    journal->has_ended = !path;
    if (!path) {
        *entry = (struct journal_entry){.path = buf_text(&journal->folder),
                                        .root_length = journal->folder.length,
                                        .before_mode = UNRECORDED_INTERRUPTED,
                                        .after_mode = UNRECORDED_INTERRUPTED};
        return !json_is_true(line) && journal->folder.length;
    }
    *entry = (struct journal_entry){path,
                                    (size_t)json_get_int(line, "root", 0),
                                    (int)json_get_int(line, "beforeMode", UNRECORDED_UNREADABLE),
                                    (int)json_get_int(line, "afterMode", UNRECORDED_UNREADABLE),
                                    wire_take_bytes(json_get(line, "before"), &journal->before),
                                    wire_take_bytes(json_get(line, "after"), &journal->after)};
    return true;
}

void journal_keep_place(struct journal *journal)
{
    journal->place = ftello(journal->file);
}

void journal_go_back(struct journal *journal)
{
    fseeko(journal->file, journal->place, SEEK_SET);
    journal->has_ended = false;
}
