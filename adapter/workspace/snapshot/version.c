#include "workspace/snapshot/version.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/secret.h"
#include "workspace/sensitive.h"

const char *version_unrecorded_reason(int mode)
{
    switch (mode) {
    case UNRECORDED_KEY:
        return "it holds a key, so no copy was kept";
    case UNRECORDED_PROTECTED:
        return "it is a protected file, so no copy was kept";
    case UNRECORDED_LARGE:
        return "it is over 16 MiB, so no copy was kept";
    case UNRECORDED_IGNORED:
        return "git ignores it, so no copy was kept";
    case UNRECORDED_TOO_MANY:
        return "there were too many files to keep a copy of each";
    case UNRECORDED_REPOSITORY:
        return "commits and checkouts are not undone";
    case UNRECORDED_INTERRUPTED:
        return "stet was stopped before it could record what a command did here";
    default:
        return "it could not be read, so no copy was kept";
    }
}

int version_kind(int mode)
{
    return mode > 0 ? mode & S_IFMT : 0;
}

bool version_equal(const struct file_version *a, const struct file_version *b)
{
    const bool has_permissions = !((a->mode | b->mode) & ANY_PERMISSIONS) && version_kind(a->mode) != S_IFLNK;
    return a->mode >= 0 && b->mode >= 0 && version_kind(a->mode) == version_kind(b->mode) &&
           (!has_permissions || a->mode == b->mode) && str_equal(a->hash.hex, b->hash.hex);
}

int version_read(const char *path, size_t limit, struct buf *content)
{
    struct stat info;
    struct error err;
    if (lstat(path, &info) != 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : UNRECORDED_UNREADABLE;
    if (S_ISDIR(info.st_mode))
        return (int)info.st_mode;
    if (S_ISLNK(info.st_mode)) {
        ssize_t length = readlink(path, buf_reserve(content, PATH_MAX), PATH_MAX);
        buf_advance(content, length > 0 ? (size_t)length : 0);
        return length > 0 ? (int)info.st_mode : UNRECORDED_UNREADABLE;
    }
    if (S_ISREG(info.st_mode) && (size_t)info.st_size > limit)
        return UNRECORDED_LARGE;
    return file_read(path, limit, content, &err) ? (int)info.st_mode : UNRECORDED_UNREADABLE;
}

int version_withhold(const char *path, int mode, const struct buf *content)
{
    if (version_kind(mode) != S_IFREG)
        return mode;
    if (secret_is_among(content->data, content->length))
        return UNRECORDED_KEY;
    return sensitive_name_in(path) ? UNRECORDED_PROTECTED : mode;
}

struct span version_content(int mode, const struct buf *content)
{
    const bool has_content = version_kind(mode) == S_IFREG || version_kind(mode) == S_IFLNK;
    return has_content ? span_of_buf(content) : (struct span){0};
}
