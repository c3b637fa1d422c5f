/* A layer between SQLite and the disk that shows a test every call, and lets it fail any.
 * Syncs stop here, since no real power cut follows. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum io_file { IO_STORE, IO_WAL, IO_JOURNAL, IO_OTHER_FILE };
enum io_kind {
    IO_OPEN,
    IO_READ,
    IO_SIZE,
    IO_LOCK,
    IO_MAP_MEMORY,
    IO_LOCK_MEMORY, /* `offset` is the number of the lock */
    IO_UNFETCH,
    IO_WRITE,
    IO_TRUNCATE, /* `offset` is the new size */
    IO_DELETE,
    IO_SYNC,
    IO_SYNC_FOLDER,
};

struct io {
    enum io_kind kind;
    enum io_file file;
    int64_t offset;
    const char *bytes; /* of a write */
    size_t length;
};

/* What follows the path of the store, by enum io_file. */
extern const char *const io_suffixes[IO_OTHER_FILE];

/* Runs before the call. Any result but SQLITE_OK is returned in its place. */
typedef int io_hook_fn(const struct io *io);

/* For connections that are opened afterwards. */
void vfs_install(void);
void vfs_set_hook(io_hook_fn *hook); /* accepts NULL */
