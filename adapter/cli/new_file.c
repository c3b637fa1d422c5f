#include "cli/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

#define PARTIAL_NAME "new.db"

/* All that SQLite and a recovery may put into the folder. A signal handler cannot list one. */
static const char *const scratch_names[] = {
    PARTIAL_NAME,         PARTIAL_NAME "-wal",  PARTIAL_NAME "-shm",  PARTIAL_NAME "-journal",
    PARTIAL_NAME "-lock", PARTIAL_NAME "-rows", PARTIAL_NAME "-image"};
static const char *const sidecar_suffixes[] = {"-wal", "-shm", "-journal", "-lock", "-turns"};
static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static const char *volatile open_folder;

static void remove_folder(void)
{
    const char *path = open_folder;
    int folder = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(scratch_names); i++)
        unlinkat(folder, scratch_names[i], 0);
    close(folder);
    rmdir(path);
}

static void on_stop_signal(int number)
{
    remove_folder();
    raise(number);
}

static void remove_when_interrupted(const char *folder)
{
    open_folder = folder;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction old, action = {.sa_handler = on_stop_signal, .sa_flags = (int)SA_RESETHAND};
        if (sigaction(stop_signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(stop_signals[i], &action, NULL);
    }
}

static char *resolve(const char *path, struct error *err)
{
    const char *name = path_name(path);
    AUTO_FREE char *folder = name > path ? xmemdup(path, (size_t)(name - path)) : xstrdup(".");
    AUTO_FREE char *resolved = *name ? realpath(folder, NULL) : NULL;
    if (resolved)
        return path_join(resolved, name);
    if (*name)
        error_set_errno(err, "Cannot write %s", path);
    else
        error_set(err, ERR_INVALID, "'%s' is not the name of a file.", path);
    return NULL;
}

static bool fail_taken(const char *path, struct error *err)
{
    return fail(err, ERR_INVALID, "%s already exists, and is never overwritten; choose a new name.", path);
}

static bool check_name(const char *path, const char *store, struct error *err)
{
    struct stat existing;
    if (lstat(path, &existing) == 0)
        return fail_taken(path, err);
    AUTO_FREE char *store_file = realpath(store, NULL);
    for (size_t i = 0; i < COUNT_OF(sidecar_suffixes); i++) {
        if (str_starts(path, store_file) && str_equal(path + strlen(store_file), sidecar_suffixes[i]))
            return fail(err, ERR_INVALID, "The store needs the name %s for itself; choose another.", path);
        /* SQLite would replay another database's leftover log into this one. */
        AUTO_FREE char *sidecar = xasprintf("%s%s", path, sidecar_suffixes[i]);
        if (lstat(sidecar, &existing) == 0 && S_ISREG(existing.st_mode) && existing.st_size)
            return fail(err, ERR_INVALID,
                        "%s is left from another database; move it away, or choose a new name.", sidecar);
    }
    return true;
}

bool new_file_begin(struct new_file *file, const char *path, const char *store, struct error *err)
{
    file->path = resolve(path, err);
    if (!file->path || !check_name(file->path, store, err))
        return false;
    file->folder = xasprintf("%s.partial-XXXXXX", file->path);
    if (!mkdtemp(file->folder))
        return fail_errno(err, "Cannot write %s", path);
    remove_when_interrupted(file->folder);
    file->partial = xasprintf("%s/" PARTIAL_NAME, file->folder);
    CLEANUP(fd_close) int fd = open(file->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 || fail_errno(err, "Cannot write %s", path);
}

/* Unlike rename, link refuses a name that is taken. FAT has no links: there an empty file reserves it. */
static bool take_name(const struct new_file *file)
{
    if (link(file->partial, file->path) == 0)
        return true;
    CLEANUP(fd_close)
    int holder = errno == EEXIST ? -1 : open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return holder >= 0 && rename(file->partial, file->path) == 0;
}

bool new_file_publish(struct new_file *file, struct error *err)
{
    CLEANUP(fd_close) int fd = open(file->partial, O_RDWR | O_CLOEXEC);
    if (fd < 0 || fsync(fd) != 0 || !take_name(file))
        return errno == EEXIST ? fail_taken(file->path, err) : fail_errno(err, "Cannot write %s", file->path);
    file_sync_parent(file->path);
    return true;
}

void new_file_end(struct new_file *file)
{
    remove_folder();
    open_folder = NULL;
    free(file->path);
    free(file->partial);
    free(file->folder);
    *file = (struct new_file){0};
}
