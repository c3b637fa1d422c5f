#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/vfs.h>
#include <sys/xattr.h>
#else
#include <copyfile.h>
#include <sys/mount.h>
#endif

#include "base/digest.h"
#include "base/utf8.h"

struct reserved_file {
    LIST_ENTRY(reserved_file) link;
    char *path;
};

static LIST_HEAD(, reserved_file) reserved_files;

void file_reserve(const char *path)
{
    const struct reserved_file *p;
    LIST_FOREACH(p, &reserved_files, link)
        if (str_equal(p->path, path))
            return;
    struct reserved_file *added = xmalloc(sizeof *added);
    *added = (struct reserved_file){.path = xstrdup(path)};
    LIST_INSERT_HEAD(&reserved_files, added, link);
}

bool file_is_reserved(const char *path)
{
    struct stat file, guarded;
    if (stat(path, &file) != 0)
        return false;
    const struct reserved_file *p;
    LIST_FOREACH(p, &reserved_files, link)
        if (stat(p->path, &guarded) == 0 && guarded.st_dev == file.st_dev && guarded.st_ino == file.st_ino)
            return true;
    return false;
}

struct file_identity file_identify(const char *path)
{
    const int64_t second = 1000000000;
#ifdef STATX_BTIME
    struct statx extended;
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &extended) == 0)
        return (struct file_identity){
            (uint64_t)extended.stx_dev_major << 32 | extended.stx_dev_minor, extended.stx_ino,
            extended.stx_mask & STATX_BTIME ? extended.stx_btime.tv_sec * second + extended.stx_btime.tv_nsec
                                            : 0};
#endif
    struct stat file;
    if (stat(path, &file) != 0)
        return (struct file_identity){0};
    struct file_identity identity = {.device = (uint64_t)file.st_dev, .inode = file.st_ino};
#ifdef __APPLE__
    identity.born = file.st_birthtimespec.tv_sec * second + file.st_birthtimespec.tv_nsec;
#else
    (void)second;
#endif
    return identity;
}

static bool check_unreserved(const char *path, struct error *err)
{
    return !file_is_reserved(path) ||
           fail(err, ERR_INVALID, "%s is part of stet's live store, which cannot be used as a file.", path);
}

void fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

int file_open(const char *path, struct error *err)
{
    if (!check_unreserved(path, err))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        error_set_errno(err, "Cannot read %s", path);
    else if (!S_ISREG(info.st_mode))
        error_set(err, ERR_INVALID, "%s is %s.", path,
                  S_ISDIR(info.st_mode) ? "a folder" : "not a regular file");
    else
        return fd;
    fd_close(&fd);
    return -1;
}

const char file_too_many_text[] =
    "stet has too many open files; run fewer turns at once, or raise `ulimit -Hn`.";

static bool fail_too_large(const char *path, size_t limit, struct error *err)
{
    const size_t mebibyte = (size_t)1 << 20;
    bool is_round = limit % mebibyte == 0;
    error_set(err, ERR_TOO_LARGE, "%s is larger than the limit of %zu %s.", path,
              is_round ? limit / mebibyte : limit, is_round ? "MiB" : "bytes");
    err->number = (int64_t)limit;
    return false;
}

ssize_t file_read_some(int fd, struct buf *out, size_t limit)
{
    ssize_t count;
    do
        count = read(fd, buf_reserve(out, limit), limit);
    while (count < 0 && errno == EINTR);
    buf_advance(out, count > 0 ? (size_t)count : 0);
    return count;
}

bool file_read(const char *path, size_t limit, struct buf *out, struct error *err)
{
    const size_t step = 64 * 1024;
    CLEANUP(fd_close) int fd = file_open(path, err);
    if (fd < 0)
        return false;
    struct stat info;
    if (fstat(fd, &info) == 0 && (uint64_t)info.st_size > limit)
        return fail_too_large(path, limit, err);

    for (size_t start = out->length; out->length - start <= limit;) {
        ssize_t count = file_read_some(fd, out, step);
        if (count == 0)
            return true;
        if (count < 0)
            return fail_errno(err, "Cannot read %s", path);
    }
    return fail_too_large(path, limit, err);
}

const char *file_utf16_encoding(const struct buf *raw)
{
    const unsigned char *b = (const unsigned char *)buf_text(raw);
    bool long_enough = raw->length >= 4;
    if (raw->length < 2)
        return NULL;
    if ((b[0] == 0xff && b[1] == 0xfe) || (long_enough && b[0] && !b[1] && b[2] && !b[3]))
        return "UTF-16LE";
    if ((b[0] == 0xfe && b[1] == 0xff) || (long_enough && !b[0] && b[1] && !b[2] && b[3]))
        return "UTF-16BE";
    return NULL;
}

bool file_read_text(const char *path, size_t limit, struct buf *out, struct error *err)
{
    AUTO_BUF struct buf raw = {0};
    if (!file_read(path, limit, &raw, err))
        return false;
    const char *encoding = file_utf16_encoding(&raw);
    if (encoding && !utf8_convert(&raw, encoding))
        return fail(err, ERR_INVALID, "%s looks like UTF-16 but is not valid; save it as UTF-8.", path);
    const char *text = buf_text(&raw);
    for (size_t at = str_starts(text, UTF8_BOM) ? 3 : 0; at < raw.length; at++)
        if (text[at] != '\r' || text[at + 1] != '\n')
            buf_putc(out, text[at]);
    return true;
}

bool file_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)bytes + done, length - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

bool file_remove(const char *path, struct error *err)
{
    return unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR ||
           fail_errno(err, "Cannot remove %s", path);
}

bool file_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static char *parent_of(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    return xstrdup(dirname(copy));
}

void file_sync_parent(const char *path)
{
    AUTO_FREE char *parent = parent_of(path);
    CLEANUP(fd_close) int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        fsync(fd);
}

/* An ACL counts as one. SELinux's label does not: every file there has it, and a new one gets it. */
static bool has_extended_attributes(const char *path)
{
#ifdef __linux__
    char names[sizeof "security.selinux"];
    ssize_t length = listxattr(path, names, sizeof names);
    return length < 0 ? errno == ERANGE : length > 0 && !str_equal(names, "security.selinux");
#else
    return copyfile(path, NULL, NULL, COPYFILE_CHECK | COPYFILE_XATTR | COPYFILE_ACL) > 0;
#endif
}

/* What lies past the old end is written first, so that a full disk leaves the old content. */
static bool write_in_place(const char *path, const char *bytes, size_t length, off_t old_size)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    size_t overlap = (size_t)old_size < length ? (size_t)old_size : length;
    if (fd < 0 || lseek(fd, (off_t)overlap, SEEK_SET) < 0)
        return false;
    if (!file_write_all(fd, bytes + overlap, length - overlap)) {
        int cause = errno;
        errno = ftruncate(fd, old_size) == 0 ? cause : errno;
        return false;
    }
    return lseek(fd, 0, SEEK_SET) == 0 && file_write_all(fd, bytes, overlap) &&
           ftruncate(fd, (off_t)length) == 0 && fsync(fd) == 0;
}

/* `old` is NULL for a new file. */
static bool write_and_rename(const char *path, const char *temporary, const void *bytes, size_t length,
                             mode_t mode, const struct stat *old)
{
    CLEANUP(fd_close) int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : mode);
    if (fd < 0)
        return false;
    if (!file_write_all(fd, bytes, length) ||
        (old && (fchown(fd, old->st_uid, old->st_gid) != 0 || fchmod(fd, old->st_mode & 07777) != 0)) ||
        fsync(fd) != 0 || rename(temporary, path) != 0) {
        int cause = errno;
        unlink(temporary);
        errno = cause;
        return false;
    }
    file_sync_parent(path);
    return true;
}

bool file_check_writable(const char *path, struct error *err)
{
    struct stat info;
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, W_OK) != 0)
        return fail_errno(err, "Cannot write %s", path);
    return true;
}

bool file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct error *err)
{
    /* A rename needs no right to the file itself, and would defeat a read-only mode. */
    return file_check_writable(path, err) && file_replace_through(path, NULL, bytes, length, mode, err);
}

bool file_replace_through(const char *path, const char *temporary, const void *bytes, size_t length,
                          mode_t mode, struct error *err)
{
    if (!check_unreserved(path, err))
        return false;
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *target = resolved ? resolved : path;
    struct stat old;
    bool exists = stat(target, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return fail(err, ERR_INVALID, "%s is not a regular file.", path);

    AUTO_FREE char *parent = parent_of(target);
    AUTO_FREE char *picked = xasprintf("%s/.stet-%.8s.tmp", parent, id_random().text);
    bool may_rename = !exists || (old.st_nlink == 1 && !has_extended_attributes(target));
    if (may_rename &&
        write_and_rename(target, temporary ? temporary : picked, bytes, length, mode, exists ? &old : NULL))
        return true;
    /* A mount point, another user's file, or a folder that takes no new file. */
    bool needs_same_file = !may_rename || errno == EBUSY || errno == EXDEV || errno == EPERM ||
                           errno == EINVAL || errno == EACCES || errno == EROFS;
    return (exists && needs_same_file && write_in_place(target, bytes, length, old.st_size)) ||
           fail_errno(err, "Cannot write %s", path);
}

bool file_make_parents(const char *path, mode_t mode, struct error *err)
{
    AUTO_FREE char *parent = parent_of(path);
    if (access(parent, F_OK) == 0 || str_equal(parent, path))
        return true;
    if (!file_make_parents(parent, mode, err))
        return false;
    if (mkdir(parent, mode) != 0 && errno != EEXIST)
        return fail_errno(err, "Cannot create the folder %s", parent);
    file_sync_parent(parent);
    return true;
}

bool file_is_on_network(const char *path)
{
    struct statfs system;
    if (statfs(path, &system) != 0)
        return false;
#ifdef __linux__
    enum {
        NFS = 0x6969,
        SMB = 0x517b,
        PLAN9 = 0x01021997,
        AFS = 0x5346414f,
        CEPH = 0x00c36400,
        FUSE = 0x65735546
    };
    static const uint32_t remote[] = {NFS,       SMB, PLAN9, AFS, CEPH, FUSE, 0xff534d42 /* CIFS */,
                                      0xfe534d42 /* SMB2 */};
    for (size_t i = 0; i < COUNT_OF(remote); i++)
        if ((uint32_t)system.f_type == remote[i])
            return true;
    return false;
#else
    return !(system.f_flags & MNT_LOCAL);
#endif
}
