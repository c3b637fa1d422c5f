/* What was acknowledged survives a power cut. The workload runs once while its writes and syncs are recorded.
 * Then, for each point in that record, disks are made up that a cut at that point could have left. */
#include <sqlite3.h>
#include <string.h>

#include "../unit/seeded.h"
#include "system.h"
#include "workload.h"

enum { SECTOR = 512, MOST_STEPS = 32 };

static struct io *record;
static size_t record_length, step_count;
static struct outcome {
    size_t acknowledged_at; /* the length of the record when the step returned */
    char *state;
} outcomes[MOST_STEPS];

static void forget_record(void)
{
    while (record_length)
        free((char *)record[--record_length].bytes);
    free(record);
    while (step_count)
        free(outcomes[--step_count].state);
    sample_remove();
}

TestSuite(power_cut, .init = vfs_install, .fini = forget_record, .timeout = 1200);

static int note_io(const struct io *io)
{
    if (io->kind >= IO_WRITE && io->file != IO_OTHER_FILE) {
        record = xrealloc(record, (record_length + 1) * sizeof *record);
        record[record_length] = *io;
        record[record_length++].bytes = xmemdup(io->bytes, io->length);
    }
    return SQLITE_OK;
}

static void record_workload(void)
{
    vfs_set_hook(note_io);
    for (const struct step *step = workload; step->name; step++) {
        cr_assert(step->run(), "%s: %s", step->name, the.err.text);
        outcomes[step_count++] = (struct outcome){record_length, xstrdup(sample_disk_state())};
    }
    sample_close();
    vfs_set_hook(NULL);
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

static struct disk disk_after_cut(size_t cut)
{
    struct disk disk = {0};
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

static void check_cut(size_t cut, size_t round)
{
    size_t oldest = 0, running = 0;
    for (; running + 1 < step_count && outcomes[running].acknowledged_at <= cut; running++)
        oldest = workload[running].is_synced ? running : oldest;
    if (outcomes[running].acknowledged_at <= cut)
        oldest = running;

    seeded_start(round * record_length + cut);
    CLEANUP(disk_free) struct disk disk = disk_after_cut(cut);
    disk_write(&disk);
    const char *where = pooled_text("cut %zu, round %zu, in %s", cut, round, workload[running].name);
    the.store = store_open(sample_path(), 0, &the.err);
    cr_assert_not_null(the.store, "%s: %s", where, the.err.text);
    const char *state = sample_disk_state();
    while (oldest < running && !str_equal(outcomes[oldest].state, state))
        oldest++;
    cr_assert(str_equal(outcomes[oldest].state, state), "%s: a change is lost or half made", where);
    assert_store_is_sound();
    the.session = sample_new_session(NULL, "/");
    sample_append(chat_of("afterwards"));
    sample_close();
    pool_drain();
}

static bool is_next_to_sync_or_acknowledgement(size_t cut)
{
    for (size_t i = 0; i < step_count; i++)
        if (outcomes[i].acknowledged_at == cut)
            return true;
    return cut < record_length && record[cut].kind == IO_SYNC;
}

static void cut_everywhere(const char *mode)
{
    record_workload();
    size_t cuts = 0;
    for (size_t round = 0; round < seeded_rounds(1, 12); round++) {
        for (size_t cut = 0; cut <= record_length; cut++) {
            if (is_next_to_sync_or_acknowledgement(cut) || seeded_one_in(seeded_rounds(16, 1))) {
                check_cut(cut, round);
                cuts++;
            }
        }
    }
    seeded_report("%zu power cuts at %zu points, %s", cuts, record_length + 1, mode);
}

Test(power_cut, the_store_keeps_all_that_was_acknowledged_and_the_rest_whole_or_not_at_all)
{
    cut_everywhere("with a write-ahead log");
}

Test(power_cut, so_does_a_store_on_a_network_file_system)
{
    system_faults.is_on_network = true;
    cut_everywhere("with a rollback journal");
}
