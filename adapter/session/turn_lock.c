#include "session/turn_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"

/* Keys are never reused, so a file that was removed with its session is never locked again. */
static char *lock_path(const char *store_path, int64_t session_key)
{
    return xasprintf("%s-turns/%" PRId64, store_path, session_key);
}

static int open_lock_file(const char *path, struct error *err)
{
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC;
    int fd = open(path, flags, 0600);
    if (fd < 0 && errno == ENOENT && file_make_parents(path, 0700, err))
        fd = open(path, flags, 0600);
    if (fd < 0 && errno == EMFILE)
        error_set(err, ERR_STORAGE, "%s", file_too_many_text);
    else if (fd < 0)
        error_set(err, ERR_STORAGE, "Saving failed because the store's folder is read-only or full (%s: %s).",
                  path, strerror(errno));
    return fd;
}

static void explain_refusal(int fd, const char *path, struct error *err)
{
    if (errno != EWOULDBLOCK) {
        error_set(err, ERR_STORAGE,
                  "The file system of %s gives no locks (%s); set STET_DB to a file on a local disk.", path,
                  strerror(errno));
        return;
    }
    int64_t holder = 0;
    if (pread(fd, &holder, sizeof holder, 0) != sizeof holder)
        holder = 0;
    error_set(err, ERR_SESSION_BUSY,
              "This session is in a turn in process %" PRId64 "; wait for it to end, or cancel it.", holder);
    err->number = holder;
}

/* Only for the message that others get, so a failure does not matter. */
static bool sign(int fd)
{
    int64_t self = getpid(), last = 0;
    return (pread(fd, &last, sizeof last, 0) == sizeof last && last == self) ||
           pwrite(fd, &self, sizeof self, 0) == sizeof self;
}

int turn_lock_take(const char *store_path, int64_t session_key, struct error *err)
{
    AUTO_FREE char *path = lock_path(store_path, session_key);
    int fd = open_lock_file(path, err);
    if (fd < 0)
        return -1;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        sign(fd);
        return fd;
    }
    explain_refusal(fd, path, err);
    fd_close(&fd);
    return -1;
}

void turn_lock_release(int *fd, const char *store_path, int64_t session_key, bool remove)
{
    if (remove) {
        AUTO_FREE char *path = lock_path(store_path, session_key);
        unlink(path);
    }
    flock(*fd, LOCK_UN); /* a child between fork and exec shares the descriptor */
    fd_close(fd);
}
