#include "vfs.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <string.h>

const char *const io_suffixes[] = {"", "-wal", "-journal"};

static sqlite3_vfs *real_vfs, layer;
static io_hook_fn *current_hook;

/* The real file follows it in memory. */
struct file {
    sqlite3_file base;
    enum io_file which;
    bool syncs_folder;
};

static sqlite3_file *real(sqlite3_file *file)
{
    return (sqlite3_file *)((struct file *)file + 1);
}

static int announce(struct io io)
{
    return current_hook ? current_hook(&io) : SQLITE_OK;
}

static int announce_at(sqlite3_file *file, enum io_kind kind, int64_t offset)
{
    return announce((struct io){.kind = kind, .file = ((struct file *)file)->which, .offset = offset});
}

#define PASS(method, file, ...) real(file)->pMethods->method(real(file), ##__VA_ARGS__)

static int on_read(sqlite3_file *file, void *bytes, int length, sqlite3_int64 offset)
{
    int code = announce_at(file, IO_READ, offset);
    return code ? code : PASS(xRead, file, bytes, length, offset);
}

static int on_write(sqlite3_file *file, const void *bytes, int length, sqlite3_int64 offset)
{
    int code = announce((struct io){IO_WRITE, ((struct file *)file)->which, offset, bytes, (size_t)length});
    return code ? code : PASS(xWrite, file, bytes, length, offset);
}

static int on_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    int code = announce_at(file, IO_TRUNCATE, size);
    return code ? code : PASS(xTruncate, file, size);
}

/* As on Unix, where the first sync of a journal also syncs its folder. */
static int on_sync(sqlite3_file *file, int flags)
{
    (void)flags;
    struct file *ours = (struct file *)file;
    int code = announce_at(file, IO_SYNC, 0);
    if (code || !ours->syncs_folder)
        return code;
    ours->syncs_folder = false;
    return announce_at(file, IO_SYNC_FOLDER, 0);
}

static int on_size(sqlite3_file *file, sqlite3_int64 *size)
{
    int code = announce_at(file, IO_SIZE, 0);
    return code ? code : PASS(xFileSize, file, size);
}

static int on_lock(sqlite3_file *file, int level)
{
    int code = announce_at(file, IO_LOCK, level);
    return code ? code : PASS(xLock, file, level);
}

static int on_map(sqlite3_file *file, int region, int size, int extend, void volatile **memory)
{
    *memory = NULL;
    int code = announce_at(file, IO_MAP_MEMORY, region);
    return code ? code : PASS(xShmMap, file, region, size, extend, memory);
}

static int on_memory_lock(sqlite3_file *file, int first, int count, int flags)
{
    int code = flags & SQLITE_SHM_LOCK ? announce_at(file, IO_LOCK_MEMORY, first) : SQLITE_OK;
    return code ? code : PASS(xShmLock, file, first, count, flags);
}

static int on_unfetch(sqlite3_file *file, sqlite3_int64 offset, void *page)
{
    int code = announce_at(file, IO_UNFETCH, offset);
    return code ? code : PASS(xUnfetch, file, offset, page);
}

/* clang-format off */
static int on_close(sqlite3_file *file) { return PASS(xClose, file); }
static int on_unlock(sqlite3_file *file, int level) { return PASS(xUnlock, file, level); }
static int on_check_lock(sqlite3_file *file, int *held) { return PASS(xCheckReservedLock, file, held); }
static int on_control(sqlite3_file *file, int op, void *value) { return PASS(xFileControl, file, op, value); }
static int on_sector_size(sqlite3_file *file) { return PASS(xSectorSize, file); }
static int on_device(sqlite3_file *file) { return PASS(xDeviceCharacteristics, file); }
static void on_barrier(sqlite3_file *file) { PASS(xShmBarrier, file); }
static int on_unmap(sqlite3_file *file, int removes) { return PASS(xShmUnmap, file, removes); }
static int on_fetch(sqlite3_file *file, sqlite3_int64 at, int size, void **page) { return PASS(xFetch, file, at, size, page); }
/* clang-format on */

static const sqlite3_io_methods methods = {3,          on_close,       on_read,   on_write,  on_truncate,
                                           on_sync,    on_size,        on_lock,   on_unlock, on_check_lock,
                                           on_control, on_sector_size, on_device, on_map,    on_memory_lock,
                                           on_barrier, on_unmap,       on_fetch,  on_unfetch};

static enum io_file file_named(const char *name)
{
    const char *suffix = name ? strrchr(name, '-') : NULL;
    for (enum io_file file = IO_WAL; suffix && file < IO_OTHER_FILE; file++)
        if (strcmp(suffix, io_suffixes[file]) == 0)
            return file;
    return name && !strstr(name, "-format-") ? IO_STORE : IO_OTHER_FILE;
}

static int on_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *granted)
{
    (void)vfs;
    enum io_file which = file_named(name);
    *(struct file *)file =
        (struct file){.which = which, .syncs_folder = which == IO_WAL || which == IO_JOURNAL};
    int code = announce_at(file, IO_OPEN, 0);
    if (!code)
        code = real_vfs->xOpen(real_vfs, name, real(file), flags, granted);
    file->pMethods = code ? NULL : &methods;
    return code;
}

static int on_delete(sqlite3_vfs *vfs, const char *name, int syncs_folder)
{
    (void)vfs;
    int code = announce((struct io){.kind = IO_DELETE, .file = file_named(name)});
    if (!code)
        code = real_vfs->xDelete(real_vfs, name, false);
    return code || !syncs_folder ? code : announce((struct io){.kind = IO_SYNC_FOLDER});
}

void vfs_install(void)
{
    real_vfs = sqlite3_vfs_find(NULL);
    layer = *real_vfs;
    layer.zName = "faults";
    layer.szOsFile += (int)sizeof(struct file);
    layer.xOpen = on_open;
    layer.xDelete = on_delete;
    sqlite3_vfs_register(&layer, true);
}

void vfs_set_hook(io_hook_fn *hook)
{
    current_hook = hook;
}
