#include "power.h"

#include <sqlite3.h>
#include <string.h>

#include "../unit/seeded.h"

enum { SECTOR = 512 };

static struct io *record;
static size_t record_length;

int power_record(const struct io *io)
{
    if (io->kind >= IO_WRITE && io->file != IO_OTHER_FILE) {
        record = xrealloc(record, (record_length + 1) * sizeof *record);
        record[record_length] = *io;
        record[record_length++].bytes = xmemdup(io->bytes, io->length);
    }
    return SQLITE_OK;
}

void power_forget(void)
{
    while (record_length)
        free((char *)record[--record_length].bytes);
    free(record);
    record = NULL;
}

size_t power_length(void)
{
    return record_length;
}

bool power_is_sync(size_t point)
{
    return point < record_length && record[point].kind == IO_SYNC;
}

/* Room for a write, with zeros in any gap before it. */
static char *room_at(struct buf *file, size_t start, size_t end)
{
    size_t added = end > file->length ? end - file->length : 0;
    memset(buf_reserve(file, added), 0, added);
    buf_advance(file, added);
    return file->data + start;
}

/* Of a torn write, each sector is written, skipped or garbled. */
static void apply(struct disk *disk, const struct io *io, bool is_torn)
{
    struct buf *file = &disk->files[io->file];
    const size_t start = (size_t)io->offset, end = start + io->length;
    if (io->kind == IO_TRUNCATE || io->kind == IO_DELETE)
        buf_truncate(file, start);
    for (size_t at = start, next; at < end; at = next) {
        next = (at / SECTOR + 1) * SECTOR < end ? (at / SECTOR + 1) * SECTOR : end;
        if (is_torn && seeded_one_in(2))
            continue;
        char *sector = room_at(file, at, next);
        memcpy(sector, io->bytes + (at - start), next - at);
        if (is_torn && seeded_one_in(4))
            memset(sector, (int)seeded_below(256), next - at);
    }
}

static bool is_synced_before(size_t index, size_t cut)
{
    const struct io *io = &record[index];
    for (const struct io *later = io + 1; later < record + cut; later++)
        if (io->kind == IO_DELETE ? later->kind == IO_SYNC_FOLDER
                                  : later->kind == IO_SYNC && later->file == io->file)
            return true;
    return false;
}

struct disk power_disk_after(size_t cut, const struct disk *start)
{
    struct disk disk = {0};
    for (enum io_file file = IO_STORE; file < IO_OTHER_FILE; file++)
        buf_add(&disk.files[file], start->files[file].data, start->files[file].length);
    AUTO_FREE size_t *unsynced = xmalloc(cut * sizeof *unsynced);
    size_t count = 0;
    for (size_t i = 0; i < cut; i++) {
        if (record[i].kind >= IO_SYNC)
            continue;
        if (is_synced_before(i, cut))
            apply(&disk, &record[i], false);
        else
            unsynced[count++] = i;
    }
    /* From losing everything to losing nothing. A disk that loses little is the one that looks whole. */
    const size_t mishap_odds = SEEDED_PICK(((size_t[]){1, 2, 8, count + 1, SIZE_MAX}));
    const bool reorders = seeded_one_in(2);
    for (size_t i = 0; i < count; i++) {
        size_t pick = reorders ? i + seeded_below(count - i) : i, index = unsynced[pick];
        unsynced[pick] = unsynced[i];
        bool has_mishap = seeded_one_in(mishap_odds);
        if (!has_mishap || (mishap_odds > 1 && seeded_one_in(2)))
            apply(&disk, &record[index], has_mishap);
    }
    return disk;
}
