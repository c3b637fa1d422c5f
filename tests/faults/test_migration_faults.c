/* The migration survives a kill, a power cut, a failing call and a full disk at any point. */
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#include "../unit/old_store.h"
#include "../unit/seeded.h"
#include "power.h"
#include "store/maintenance.h"
#include "system.h"

static json_t *original;
static struct disk old_disk;

static void make_old_store(void)
{
    vfs_install();
    old_store_from_fixture(sample_path(), 1);
    old_store_add_session(sample_path(), (int)seeded_rounds(4, 12));
    original = json_incref(everything_in(sample_path()));
    old_disk = disk_read();
}

static void clean_up(void)
{
    json_decref(original);
    disk_free(&old_disk);
    power_forget();
    sample_close();
    system_unmount_small_disk();
    sample_remove();
}

TestSuite(migration_faults, .fini = clean_up, .timeout = 1200);

static const char *backup_path(void)
{
    return pooled_text("%s-format-1", sample_path());
}

static bool migrate(void)
{
    return (the.store || (the.store = store_open(sample_path(), 0, &the.err))) &&
           store_migrate(the.store, no_progress, &the.err);
}

/* Whatever state it was left in, it reads whole, and the migration then goes to its end. */
static void assert_nothing_is_lost(const char *where)
{
    cr_assert(json_equal(everything_in(sample_path()), original), "%s: it reads differently", where);
    cr_assert(migrate(), "%s: %s", where, the.err.text);
    cr_assert_str_eq(failed_checks(), "", "%s", where);
    cr_assert_str_eq(sample_sql("SELECT count(*) FROM messages WHERE fingerprint IS NULL"), "0", "%s", where);
    sample_close();
    cr_assert(json_equal(everything_in(sample_path()), original), "%s: it ends differently", where);
    cr_assert(json_equal(everything_in(backup_path()), original), "%s: the backup is not whole", where);
    pool_drain();
}

static int record_after_backup(const struct io *io)
{
    cr_assert(io->kind != IO_WRITE || io->file == IO_OTHER_FILE || access(backup_path(), F_OK) == 0,
              "the store was written before its backup had its name");
    return power_record(io);
}

/* A kill is the cut that loses no write, which is among those that power_disk_after makes. */
static void cut_everywhere(const char *mode)
{
    must(the.store = store_open(sample_path(), 0, &the.err));
    sample_close(); /* it has the journal that it will keep */
    disk_free(&old_disk);
    old_disk = disk_read();
    vfs_set_hook(record_after_backup);
    must(migrate());
    sample_close();
    vfs_set_hook(NULL);

    size_t cuts = 0;
    for (size_t cut = 0; cut <= power_length(); cut++) {
        seeded_start(cut);
        if (!power_is_sync(cut) && !seeded_one_in(seeded_rounds(40, 1)))
            continue;
        CLEANUP(disk_free) struct disk disk = power_disk_after(cut, &old_disk);
        disk_write(&disk);
        scratch_write("data/stet.db-format-1.partial", "what a kill left of a backup");
        assert_nothing_is_lost(pooled_text("cut %zu", cut));
        cuts++;
    }
    seeded_report("%zu power cuts in the migration, %s", cuts, mode);
}

Test(migration_faults, a_power_cut_or_a_kill_loses_nothing)
{
    make_old_store();
    cut_everywhere("with a write-ahead log");
}

Test(migration_faults, nor_on_a_network_file_system)
{
    system_faults.is_on_network = true;
    make_old_store();
    cut_everywhere("with a rollback journal");
}

static size_t calls_left;
static bool has_struck, persists;

static int fail_io(const struct io *io)
{
    const bool strikes = io->kind != IO_UNFETCH && (has_struck ? persists : --calls_left == 0);
    has_struck |= strikes;
    return !strikes ? SQLITE_OK : io->kind == IO_WRITE && persists ? SQLITE_FULL : SQLITE_IOERR;
}

Test(migration_faults, any_io_call_may_fail_once_or_for_good)
{
    make_old_store();
    size_t runs = 0;
    seeded_start(0);
    for (size_t number = 1; !runs || has_struck; number += 1 + seeded_below(seeded_rounds(100, 1)), runs++) {
        disk_write(&old_disk);
        unlink(backup_path());
        calls_left = number, has_struck = false, persists = runs % 2;
        vfs_set_hook(fail_io);
        const bool migrated = migrate();
        vfs_set_hook(NULL);
        const char *where = pooled_text("call %zu", number);
        cr_assert(migrated || (the.err.kind == ERR_STORAGE && !strstr(the.err.text, "damaged")), "%s: %s",
                  where, the.err.text);
        assert_nothing_is_lost(where);
    }
    seeded_report("%zu failures of I/O calls in the migration", runs);
}

Test(migration_faults, a_full_disk_is_named_and_the_store_reads_on)
{
    if (!system_mount_small_disk(scratch_dir(), 16000))
        cr_skip("this user may not mount a disk");
    make_old_store();
    const int used = (int)(old_disk.files[IO_STORE].length / 1024);
    size_t failures = 0;
    for (int room = 64; room < 4 * used; room += used / (int)seeded_rounds(2, 20)) {
        disk_write(&old_disk);
        unlink(backup_path());
        cr_assert(system_mount_small_disk(scratch_dir(), used + room));
        const bool migrated = migrate();
        failures += !migrated;
        cr_assert(migrated || strstr(the.err.text, "space"), "%s", the.err.text);
        cr_assert(json_equal(everything_in(sample_path()), original), "with %d KiB of room", room);
        cr_assert(system_mount_small_disk(scratch_dir(), 16000));
        assert_nothing_is_lost(pooled_text("%d KiB of room", room));
    }
    cr_expect_gt(failures, 0);
    seeded_report("%zu full disks in the migration", failures);
}
