#include "workspace/sandbox/temporary.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/path.h"

/* A younger one may be about to be locked. */
enum { YOUNG_SECONDS = 10 };

/* Go makes its folders read-only. Neither program follows links. */
static void remove_tree(struct ev_loop *loop, const char *path)
{
    const char *argv[] = {"/bin/sh", "-c", "exec >/dev/null 2>&1; chmod -R u+rwx \"$0\"; rm -rf \"$0\"", path,
                          NULL},
               *env[] = {"PATH=/usr/bin:/bin:/run/current-system/sw/bin", NULL};
    struct child_pipes pipes;
    struct error ignored; /* the next sandbox tries again */
    struct child *child = child_start(loop, &(struct child_options){.argv = argv, .env = env, .cwd = "/"},
                                      &pipes, NULL, NULL, &ignored);
    if (child)
        child_detach(child);
    fd_close(&pipes.out);
}

static int open_locked(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0)
        fd_close(&fd);
    return fd;
}

static void remove_abandoned(struct ev_loop *loop, const char *parent)
{
    DIR *entries = opendir(parent);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *path = path_join(parent, entry->d_name);
        struct stat info;
        if (!str_starts(entry->d_name, "tmp-") || lstat(path, &info) != 0 ||
            info.st_mtime > time(NULL) - YOUNG_SECONDS)
            continue;
        CLEANUP(fd_close) int lock = open_locked(path);
        if (lock >= 0)
            remove_tree(loop, path);
    }
    closedir(entries);
}

bool temporary_make(struct temporary_folder *folder, struct ev_loop *loop, const char *cache_dir,
                    struct error *err)
{
    AUTO_FREE char *parent = path_join(cache_dir, "sandbox"), *path = path_join(parent, "tmp-XXXXXX");
    remove_abandoned(loop, parent);
    if (!file_make_parents(path, 0700, err))
        return false;
    if (!mkdtemp(path))
        return fail_errno(err, "Cannot make a folder in %s", parent);
    *folder = (struct temporary_folder){xstrdup(path), open_locked(path)};
    return true;
}

void temporary_remove(struct temporary_folder *folder, struct ev_loop *loop)
{
    if (!folder->path)
        return;
    remove_tree(loop, folder->path);
    fd_close(&folder->lock);
    free(folder->path);
    folder->path = NULL;
}
