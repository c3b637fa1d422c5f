/* Whole files, and the guard that keeps the store's own files from being opened twice. */
#pragma once
#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* Closing any descriptor of a file drops the process's POSIX locks on it, which SQLite relies on.
 * So the store registers its files here, and all else opens files through file_open. */
void file_reserve(const char *path);
/* Compares the device and inode, so no link or other name gets past it. */
bool file_is_reserved(const char *path);

/* Opens a regular file to read, close-on-exec, never waiting on a FIFO or a device. -1 on failure. */
int file_open(const char *path, struct error *err);
/* Appends the whole file. Fails with ERR_TOO_LARGE past `limit` bytes. */
bool file_read(const char *path, size_t limit, struct buf *out, struct error *err);
/* Reads a file that a person saved: UTF-16 is converted, a BOM is dropped, and CRLF becomes LF. */
bool file_read_text(const char *path, size_t limit, struct buf *out, struct error *err);
/* "UTF-16LE", "UTF-16BE" or NULL, from a BOM or from the zero half of two leading ASCII characters. */
const char *file_utf16_encoding(const struct buf *raw);

/* Fails for a regular file that this user may not write. */
bool file_check_writable(const char *path, struct error *err);
/* Writes a synced temporary file and renames it, so that a crash leaves the old content or the new.
 * It writes through a symbolic link, and a file that exists keeps its identity: where a rename would lose a
 * hard link, a mount, its owner or extended attributes, it is written in place. A new file gets `mode` less
 * the umask. */
bool file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct error *err);
/* The same, for a caller that must find the `temporary` file again after a crash. NULL picks a name. It also
 * replaces a read-only file, if a rename can. */
bool file_replace_through(const char *path, const char *temporary, const void *bytes, size_t length,
                          mode_t mode, struct error *err);
/* One read of up to `limit` bytes, which it appends. Returns what read does, and never fails with EINTR. */
ssize_t file_read_some(int fd, struct buf *out, size_t limit);
bool file_write_all(int fd, const void *bytes, size_t length);
/* A file that is not there counts as removed. */
bool file_remove(const char *path, struct error *err);
bool file_is_folder(const char *path); /* or a link to one */
/* Creates the folders that lead to `path`. */
bool file_make_parents(const char *path, mode_t mode, struct error *err);
/* Makes the creation or renaming of `path` last through a power cut, where the system can. */
void file_sync_parent(const char *path);
/* Whether `path` is on a file system that shares no memory between the machines that mount it. */
bool file_is_on_network(const char *path);

/* Which file has a name just now. Zeroed if none has. Inode numbers are reused, and `born` tells those apart.
 */
struct file_identity {
    uint64_t device, inode;
    int64_t born; /* nanoseconds since 1970, or 0 where the file system does not say */
};
struct file_identity file_identify(const char *path);

/* For `CLEANUP(fd_close) int fd = -1`. Leaves -1 behind. */
void fd_close(int *fd);

/* What to tell the user of EMFILE. */
extern const char file_too_many_text[];
