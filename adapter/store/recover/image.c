#include "store/recover/image.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "store/recover/btree.h"
#include "store/txn.h"

enum { CHUNK_SIZE = 256 * 1024, SECTOR_SIZE = 4096, USUAL_PAGE_SIZE = 4096 };

/* Offsets into the log's header, and into that of each frame. */
enum { LOG_PAGE_SIZE = 8, LOG_SALT = 16, LOG_CHECKSUM = 24, LOG_HEADER_SIZE = 32 };
enum { FRAME_PAGE = 0, FRAME_FILE_PAGES = 4, FRAME_SALT = 8, FRAME_CHECKSUM = 16, FRAME_HEADER_SIZE = 24 };

struct log {
    struct span bytes;
    size_t page_size, frame_count;
    uint64_t salt; /* of the frames written since the log last started over */
    bool has_header;
};

/* Returns an unnamed copy of the file, which is empty if there is none. -1 on failure. */
static int copy_file(const char *path, const char *scratch, struct error *err)
{
    CLEANUP(fd_close) int from = -1;
    if (access(path, F_OK) == 0 && (from = file_open(path, err)) < 0)
        return -1;
    int to = open(scratch, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    off_t size = from < 0 ? 0 : lseek(from, 0, SEEK_END);
    bool ok = to >= 0 && unlink(scratch) == 0;
    AUTO_FREE char *chunk = xmalloc(CHUNK_SIZE);
    for (off_t at = 0; ok && at < size;) {
        ssize_t count = pread(from, chunk, CHUNK_SIZE, at);
        if (count < 0)
            count = pread(from, chunk, SECTOR_SIZE, at);
        if (count <= 0)
            memset(chunk, 0, (size_t)(count = SECTOR_SIZE));
        ok = file_write_all(to, chunk, (size_t)count);
        at += count;
    }
    if (ok)
        return to;
    error_set_errno(err, "Cannot make a working copy of %s", path);
    fd_close(&to);
    return -1;
}

static void unmap(struct span *bytes)
{
    if (bytes->start)
        munmap((void *)bytes->start, bytes->length);
    *bytes = (struct span){0};
}

static bool map(int fd, struct span *bytes, struct error *err)
{
    unmap(bytes);
    off_t size = lseek(fd, 0, SEEK_END);
    void *start = size ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fd, 0) : NULL;
    if (start == MAP_FAILED)
        return fail_errno(err, "Cannot read the working copy of the store");
    *bytes = (struct span){start, (size_t)size};
    return true;
}

/* The log */

/* SQLite's running checksum, as two 32-bit halves. Its words are in the order of the machine that wrote it.
 */
static uint64_t add_to_checksum(uint64_t checksum, const char *bytes, size_t length, bool swapped)
{
    uint32_t high = (uint32_t)(checksum >> 32), low = (uint32_t)checksum, words[2];
    for (size_t at = 0; at < length; at += sizeof words) {
        memcpy(words, bytes + at, sizeof words);
        high += (swapped ? __builtin_bswap32(words[0]) : words[0]) + low;
        low += (swapped ? __builtin_bswap32(words[1]) : words[1]) + high;
    }
    return (uint64_t)high << 32 | low;
}

static const char *frame_at(const struct log *log, size_t index)
{
    return log->bytes.start + LOG_HEADER_SIZE + index * (FRAME_HEADER_SIZE + log->page_size);
}

static uint64_t salt_of(const struct log *log, size_t index)
{
    return btree_big_endian(frame_at(log, index) + FRAME_SALT, 8);
}

/* Each checksum goes on from the stored one before it, so a frame can be tested by itself. */
static bool frame_adds_up(const struct log *log, size_t index)
{
    const char *frame = frame_at(log, index);
    const char *before = index ? frame_at(log, index - 1) + FRAME_CHECKSUM : log->bytes.start + LOG_CHECKSUM;
    for (int swapped = 0; swapped < 2 && btree_big_endian(frame + FRAME_PAGE, 4); swapped++) {
        uint64_t checksum = add_to_checksum(btree_big_endian(before, 8), frame, FRAME_SALT, swapped);
        checksum = add_to_checksum(checksum, frame + FRAME_HEADER_SIZE, log->page_size, swapped);
        if (checksum == btree_big_endian(frame + FRAME_CHECKSUM, 8))
            return true;
    }
    return false;
}

/* Where SQLite stops at the first bad frame, this goes on. The one after a lost header has only its salt. */
static bool frame_is_sound(const struct log *log, size_t index)
{
    bool is_testable = index ? salt_of(log, index - 1) == log->salt : log->has_header;
    return salt_of(log, index) == log->salt && (!is_testable || frame_adds_up(log, index));
}

static struct log open_log(struct span bytes, size_t page_size)
{
    struct log log = {.bytes = bytes, .page_size = page_size};
    if (bytes.length < LOG_HEADER_SIZE)
        return log;
    uint64_t checksum = btree_big_endian(bytes.start + LOG_CHECKSUM, 8);
    uint64_t stated = btree_big_endian(bytes.start + LOG_PAGE_SIZE, 4);
    log.has_header = stated >= 512 && stated <= 65536 && stated % 512 == 0 &&
                     (checksum == add_to_checksum(0, bytes.start, LOG_CHECKSUM, false) ||
                      checksum == add_to_checksum(0, bytes.start, LOG_CHECKSUM, true));
    log.page_size = log.has_header ? (size_t)stated : page_size;
    log.frame_count = (bytes.length - LOG_HEADER_SIZE) / (FRAME_HEADER_SIZE + log.page_size);
    log.salt = btree_big_endian(bytes.start + LOG_SALT, 8);
    if (log.has_header)
        return log;
    size_t first = 0;
    while (first < log.frame_count && !frame_adds_up(&log, first))
        first++;
    if (first < log.frame_count)
        log.salt = salt_of(&log, first);
    else
        log.frame_count = 0;
    return log;
}

static bool play_log(struct image *image, struct span bytes, int file, struct error *err)
{
    const struct log log = open_log(bytes, image->page_size);
    image->page_size = log.page_size;
    image->log_is_damaged = bytes.length && !log.has_header;
    size_t committed = log.frame_count;
    uint64_t pages = 0; /* the file's size, which only the last frame of a transaction has */
    while (committed && !(frame_is_sound(&log, committed - 1) &&
                          (pages = btree_big_endian(frame_at(&log, committed - 1) + FRAME_FILE_PAGES, 4))))
        committed--;

    for (size_t i = 0; i < committed; i++) {
        uint64_t page = btree_big_endian(frame_at(&log, i) + FRAME_PAGE, 4);
        if (!frame_is_sound(&log, i))
            image->log_is_damaged = true;
        else if (page && page <= pages &&
                 (lseek(file, (off_t)((page - 1) * log.page_size), SEEK_SET) < 0 ||
                  !file_write_all(file, frame_at(&log, i) + FRAME_HEADER_SIZE, log.page_size)))
            return fail_errno(err, "Cannot make a working copy of the store");
    }
    /* What lies past the end was given up by a prune. */
    bool has_shrunk = pages && !image->log_is_damaged && pages * log.page_size < image->file.length;
    return !has_shrunk || ftruncate(file, (off_t)(pages * log.page_size)) == 0 ||
           fail_errno(err, "Cannot make a working copy of the store");
}

bool image_take(struct image *image, const char *path, enum image_log log, const char *scratch,
                struct error *err)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (!resolved)
        return fail_errno(err, "Cannot read %s", path);
    AUTO_FREE char *log_path = xasprintf("%s-wal", resolved), *lock_path = xasprintf("%s-lock", resolved);
    struct store original = {.path = resolved,
                             .write_lock = open(lock_path, O_RDONLY | O_CLOEXEC),
                             .patience_seconds = STORE_BUSY_SECONDS};
    bool is_still = original.write_lock < 0 || txn_take_write_lock(&original, err);
    CLEANUP(fd_close) int file = is_still ? copy_file(resolved, scratch, err) : -1;
    CLEANUP(fd_close) int log_file = file >= 0 ? copy_file(log_path, scratch, err) : -1;
    fd_close(&original.write_lock);

    CLEANUP(unmap) struct span log_bytes = {0};
    if (log_file < 0 || !map(file, &image->file, err) || !map(log_file, &log_bytes, err))
        return false;
    image->page_size = btree_guess_page_size(image->file);
    image->page_size = image->page_size ? image->page_size : USUAL_PAGE_SIZE;
    return log == WITHOUT_LOG || (play_log(image, log_bytes, file, err) && map(file, &image->file, err));
}

void image_free(struct image *image)
{
    unmap(&image->file);
}
