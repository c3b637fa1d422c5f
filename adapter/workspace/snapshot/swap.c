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

/* Where a path's next version is made. It is the same each time, so a swap finds what a killed one left. The
 * caller frees it. */
static char *temporary_for(const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    return xasprintf("%s/.stet-%.16s.tmp", folder, digest_of(path, strlen(path)).hex);
}

/* No sync, which would slow a large restore a hundredfold: the store has the content. */
static bool create_file(const char *path, struct span content, mode_t permissions)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    return fd >= 0 && file_write_all(fd, content.start, content.length);
}

/* With its permissions from the start, as far as mkdir can give them. */
static bool create_folder(const char *path, mode_t permissions)
{
    const mode_t usual = umask(0);
    const bool is_made = mkdir(path, permissions) == 0;
    umask(usual);
    return is_made;
}

/* A read-only file that must be written in place, as one with an ACL, is opened for the moment. */
static bool replace_content(const char *path, const char *temporary, mode_t permissions, struct span content,
                            struct error *err)
{
    if (file_replace_through(path, temporary, content.start, content.length, 0666, err))
        return true;
    if ((permissions & S_IWUSR) || chmod(path, permissions | S_IWUSR) != 0)
        return false;
    const bool is_written = file_replace_through(path, temporary, content.start, content.length, 0666, err);
    chmod(path, permissions);
    return is_written;
}

/* A kill leaves the old version or the new one, but for the permissions of a file that is replaced. */
static bool put(const char *path, const char *temporary, const struct file_version *found,
                const struct file_version *wanted, struct span content, struct error *err)
{
    const int kind = version_kind(wanted->mode);
    const bool sets_permissions = !(wanted->mode & ANY_PERMISSIONS);
    const mode_t permissions = (mode_t)(sets_permissions ? wanted->mode : found->mode) & PERMISSION_BITS;
    if (!kind)
        return remove(path) == 0 || fail_with_cause(err);
    if (!file_make_parents(path, 0777, err))
        return false;
    if (kind == S_IFLNK)
        return (symlink(content.start, temporary) == 0 && rename(temporary, path) == 0) ||
               fail_with_cause(err);

    /* A file with other names gets an inode of its own, since those may lie anywhere and must not change. */
    struct stat info;
    if (kind == S_IFREG && (!found->mode || (lstat(path, &info) == 0 && info.st_nlink > 1))) {
        const bool has_permissions = sets_permissions || found->mode;
        return (create_file(temporary, content, has_permissions ? 0600 : 0666) &&
                (!has_permissions || chmod(temporary, permissions) == 0) && rename(temporary, path) == 0) ||
               fail_with_cause(err);
    }
    bool is_there = true;
    if (!found->mode) {
        is_there = (sets_permissions ? create_folder(path, permissions) : mkdir(path, 0777) == 0) ||
                   fail_with_cause(err);
    } else if (!str_equal(found->hash.hex, wanted->hash.hex)) {
        /* Where the permissions were not kept, it may be the user who has made the file read-only. */
        is_there = (sets_permissions || file_check_writable(path, err)) &&
                   replace_content(path, temporary, (mode_t)found->mode & PERMISSION_BITS, content, err);
    }
    return is_there && (!sets_permissions || chmod(path, permissions) == 0 || fail_with_cause(err));
}

/* What a kill in put leaves: the new content with the old permissions, perhaps opened for writing. */
static bool lacks_only_permissions(const struct file_version *found, const struct swap *swap)
{
    return version_kind(found->mode) == S_IFREG &&
           (found->mode == swap->expected.mode || found->mode == (swap->expected.mode | S_IWUSR)) &&
           str_equal(found->hash.hex, swap->wanted.hash.hex) &&
           !str_equal(found->hash.hex, swap->expected.hash.hex);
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
    AUTO_FREE char *temporary = temporary_for(path);
    unlink(temporary);
    AUTO_BUF struct buf present = {0};
    const struct file_version found = swap_look(path, LARGEST_COMPARED, &present);
    if (found.mode < 0)
        return fail(err, ERR_CONFLICT, "it cannot be read");
    if (version_equal(&found, &swap->wanted) || version_equal(&found, &swap->final))
        return true;
    if (!version_equal(&found, &swap->expected) && !lacks_only_permissions(&found, swap))
        return fail(err, ERR_CONFLICT, "it has changed since");
    /* A folder that its owner has made read-only, as Go does with its cache, is opened for the moment. */
    AUTO_FREE char *folder = path_parent(path);
    struct stat info;
    const bool is_locked = stat(folder, &info) == 0 && !(info.st_mode & S_IWUSR) &&
                           chmod(folder, (info.st_mode & PERMISSION_BITS) | S_IWUSR) == 0;
    *has_changed = put(path, temporary, &found, &swap->wanted, swap->content, err);
    if (!*has_changed)
        unlink(temporary);
    if (is_locked)
        chmod(folder, info.st_mode & PERMISSION_BITS);
    return *has_changed;
}
