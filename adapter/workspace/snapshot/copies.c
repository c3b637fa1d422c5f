#include "workspace/snapshot/copies.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

struct copies {
    int fd;
    off_t size;
};

struct copies *copies_new(const char *folder, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/copies-XXXXXX", folder);
    if (!file_make_parents(path, 0700, err))
        return NULL;
    const int fd = mkstemp(path);
    if (fd < 0) {
        error_set_errno(err, "Cannot write in %s", folder);
        return NULL;
    }
    unlink(path);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    struct copies *copies = xmalloc(sizeof *copies);
    *copies = (struct copies){.fd = fd};
    return copies;
}

void copies_free(struct copies *copies)
{
    close(copies->fd);
    free(copies);
}

off_t copies_size(const struct copies *copies)
{
    return copies->size;
}

struct file_copy copies_add(struct copies *copies, int mode, const struct buf *content)
{
    const struct file_copy copy = {.mode = mode, .size = content->length, .offset = copies->size};
    if (mode <= 0)
        return (struct file_copy){.mode = mode};
    if (pwrite(copies->fd, buf_text(content), copy.size, copy.offset) != (ssize_t)copy.size)
        return (struct file_copy){.mode = UNRECORDED_UNREADABLE};
    copies->size += (off_t)copy.size;
    return copy;
}

int copies_read(const struct copies *copies, const struct file_copy *copy, struct buf *content)
{
    if (copy->mode <= 0 || !copy->size)
        return copy->mode;
    if (*copy->object)
        return git_read(copy->git, copy->object, copy->size, content) ? copy->mode : UNRECORDED_UNREADABLE;
    if (pread(copies->fd, buf_reserve(content, copy->size), copy->size, copy->offset) != (ssize_t)copy->size)
        return UNRECORDED_UNREADABLE;
    buf_advance(content, copy->size);
    return copy->mode;
}
