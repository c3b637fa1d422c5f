#include "workspace/snapshot/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

/* An edit keeps files that a snapshot would not. */
enum { LARGEST_COMPARED = 1024 * 1024 * 1024 };

struct file_version swap_look(const char *path, size_t limit, struct buf *content)
{
    struct file_version version = {.mode = version_read(path, limit, content)};
    if (version.mode > 0 && version_kind(version.mode) != S_IFDIR)
        version.hash = digest_of(buf_text(content), content->length);
    return version;
}

static bool fail_with_cause(struct error *err)
{
    return errno == ENOTEMPTY || errno == EEXIST ? fail(err, ERR_CONFLICT, "it is not empty")
                                                 : fail(err, ERR_SYSTEM, "%s", strerror(errno));
}

/* No sync, which would slow a large restore a hundredfold: the store has the content, and nothing is
 * replaced. */
static bool create_file(const char *path, struct span content, mode_t permissions, struct error *err)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    if (fd < 0)
        return fail(err, ERR_SYSTEM, "%s", strerror(errno));
    if (file_write_all(fd, content.start, content.length))
        return true;
    fail_with_cause(err);
    unlink(path);
    return false;
}

/* A file with other names gets an inode of its own, since those may lie anywhere and must not change. */
static bool replace_shared(const char *path, struct span content, mode_t permissions, struct error *err)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *temporary = xasprintf("%s/.stet-%s", folder, id_random().text);
    if (!create_file(temporary, content, 0600, err))
        return false;
    if (chmod(temporary, permissions) == 0 && rename(temporary, path) == 0)
        return true;
    fail_with_cause(err);
    unlink(temporary);
    return false;
}

static bool put(const char *path, const struct file_version *found, const struct file_version *wanted,
                struct span content, struct error *err)
{
    const int kind = version_kind(wanted->mode);
    const bool sets_permissions = !(wanted->mode & ANY_PERMISSIONS);
    const mode_t permissions = (mode_t)wanted->mode & PERMISSION_BITS;
    if (!kind)
        return remove(path) == 0 || fail_with_cause(err);
    if (!file_make_parents(path, 0777, err))
        return false;
    if (kind == S_IFLNK)
        return ((!found->mode || unlink(path) == 0) && symlink(content.start, path) == 0) ||
               fail_with_cause(err);

    struct stat info;
    if (kind == S_IFREG && lstat(path, &info) == 0 && info.st_nlink > 1)
        return replace_shared(path, content, sets_permissions ? permissions : info.st_mode & PERMISSION_BITS,
                              err);
    bool is_there = true;
    if (!found->mode && kind == S_IFDIR)
        is_there = mkdir(path, 0777) == 0 || fail_with_cause(err);
    else if (!found->mode)
        is_there = create_file(path, content, sets_permissions ? 0600 : 0666, err);
    else if (!str_equal(found->hash.hex, wanted->hash.hex)) {
        if (!(found->mode & S_IWUSR) && sets_permissions)
            chmod(path, ((mode_t)found->mode & PERMISSION_BITS) | S_IWUSR);
        is_there = file_replace(path, content.start, content.length, 0666, err);
    }
    return is_there && (!sets_permissions || chmod(path, permissions) == 0 || fail_with_cause(err));
}

bool swap_is_direct(const char *path, struct error *err)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *real = path_resolve(folder);
    return str_equal(folder, real) || fail(err, ERR_CONFLICT, "its folder has become a link");
}

bool swap_version(const char *path, const struct swap *swap, bool *has_changed, struct error *err)
{
    if (!swap_is_direct(path, err))
        return false;
    AUTO_BUF struct buf present = {0};
    const struct file_version found = swap_look(path, LARGEST_COMPARED, &present);
    if (found.mode < 0)
        return fail(err, ERR_CONFLICT, "it cannot be read");
    if (version_equal(&found, &swap->wanted) || version_equal(&found, &swap->final))
        return true;
    if (!version_equal(&found, &swap->expected))
        return fail(err, ERR_CONFLICT, "it has changed since");
    /* A folder that its owner has made read-only, as Go does with its cache, is opened for the moment. */
    AUTO_FREE char *folder = path_parent(path);
    struct stat info;
    const bool is_locked = stat(folder, &info) == 0 && !(info.st_mode & S_IWUSR) &&
                           chmod(folder, (info.st_mode & PERMISSION_BITS) | S_IWUSR) == 0;
    *has_changed = put(path, &found, &swap->wanted, swap->content, err);
    if (is_locked)
        chmod(folder, info.st_mode & PERMISSION_BITS);
    return *has_changed;
}
