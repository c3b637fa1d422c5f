#include "cli/sessions/traces.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/console.h"
#include "store/upkeep/redact.h"
#include "tool/spill.h"
#include "workspace/wildcard.h"

enum { READ_BYTES = 4 << 20, OVERLAP = 8 * REDACTION_LONGEST, LONGEST_LIST = 16 << 20 };

static const char *const own_suffixes[] = {"", "-wal", "-journal", "-shm", "-lock"};

static bool is_in_bytes(const struct redaction *redaction, const char *path)
{
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO_FREE char *bytes = xmalloc(READ_BYTES);
    for (off_t at = 0;; at += READ_BYTES - OVERLAP) {
        const ssize_t count = pread(fd, bytes, READ_BYTES, at);
        if (count > 0 && redaction_is_in(redaction, (struct span){bytes, (size_t)count}))
            return true;
        if (count < READ_BYTES)
            return false;
    }
}

bool traces_are_in_store(const struct redaction *redaction, const char *store_path)
{
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(own_suffixes) && !found; i++) {
        AUTO_FREE char *path = xasprintf("%s%s", store_path, own_suffixes[i]);
        found = is_in_bytes(redaction, path);
    }
    return found;
}

/* Bodies are compressed, so the raw bytes of a store do not tell all. */
static bool is_in_backup(const struct redaction *redaction, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || !file.st_size)
        return false;
    if (is_in_bytes(redaction, path))
        return true;
    struct error ignored;
    AUTO_STORE struct store *backup = store_open(path, 0, &ignored);
    json_auto_t *places = backup ? store_find_text(backup, redaction, console_progress, &ignored) : NULL;
    return json_array_size(json_get(places, "sessions")) || json_get_int(places, "messages", 0);
}

/* Each path in it ends with a NUL. */
static char *list_path(const char *store_path)
{
    return xasprintf("%s-backups.list", store_path);
}

void traces_note_backup(const char *store_path, const char *backup)
{
    AUTO_FREE char *path = list_path(store_path);
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    file_write_all(fd, backup, strlen(backup) + 1); /* a backup must work on a full or read-only disk too */
}

static bool is_own_file(const char *path, const char *store_path)
{
    for (size_t i = 0; str_starts(path, store_path) && i < COUNT_OF(own_suffixes); i++)
        if (str_equal(path + strlen(store_path), own_suffixes[i]))
            return true;
    return false;
}

void traces_find_backups(const struct redaction *redaction, const char *store_path, struct string_list *found)
{
    AUTO_STRING_LIST struct string_list paths = {0};
    wildcard_find_files(&paths, store_path, "[.-]*");
    AUTO_FREE char *list = list_path(store_path);
    AUTO_BUF struct buf noted = {0};
    struct error ignored;
    file_read(list, LONGEST_LIST, &noted, &ignored);
    for (size_t at = 0; at < noted.length; at += strlen(noted.data + at) + 1)
        if (!string_list_has(&paths, noted.data + at))
            string_list_add(&paths, noted.data + at);
    for (size_t i = 0; i < paths.count; i++)
        if (!is_own_file(paths.items[i], store_path) && is_in_backup(redaction, paths.items[i]))
            string_list_add(found, paths.items[i]);
}

bool traces_remove_output(const struct redaction *redaction, struct error *err)
{
    AUTO_FREE char *folder = spill_root();
    AUTO_STRING_LIST struct string_list paths = {0};
    if (folder)
        wildcard_find_files(&paths, folder, "/*/*");
    bool are_gone = true;
    for (size_t i = 0; i < paths.count; i++)
        if (is_in_bytes(redaction, paths.items[i]) && unlink(paths.items[i]) != 0)
            are_gone = fail_errno(err, "The kept output %s still holds the text", paths.items[i]);
    return are_gone;
}
