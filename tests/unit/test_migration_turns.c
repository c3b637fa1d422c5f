/* Who migrates a store: one process at a time, and for a large store one in the background. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "old_store.h"
#include "store/browse.h"
#include "store/migration/migration.h"

static int turn = -1;
static int calls;

static void open_old_store(void)
{
    old_store_from_fixture(sample_path(), 1);
    old_store_add_session(sample_path(), 2);
    must(the.store = store_open(sample_path(), 0, &the.err));
}

static void clean_up(void)
{
    fd_close(&turn);
    sample_remove();
}

TestSuite(migration_turns, .init = open_old_store, .fini = clean_up, .timeout = 60);

static const char *beside(const char *suffix)
{
    return pooled_text("%s%s", sample_path(), suffix);
}

/* As another process that migrates. */
static void take_the_turn(void)
{
    turn = open(beside("-migration"), O_RDWR | O_CREAT, 0600);
    cr_assert_eq(flock(turn, LOCK_EX | LOCK_NB), 0);
}

static bool write_something(void)
{
    return store_set_archived(the.store, "main", false, &the.err);
}

static const char *format(void)
{
    return sample_sql("PRAGMA main.user_version");
}

static void expect_refused(bool succeeded, enum error_kind kind, const char *words)
{
    expect_failure(succeeded, kind);
    cr_expect(strstr(the.err.text, words), "%s", the.err.text);
    expect_text(format(), "1");
}

/* A log with a hole counts at its full size, and takes no room. */
static void make_it_seem(int64_t bytes)
{
    if (truncate(beside("-wal"), bytes) != 0)
        cr_skip_test("this file system has no files of that size");
}

static void count_start(const char *path)
{
    expect_text(path, store_path(the.store));
    calls++;
}

static void end_the_turn_at_the_second_report(const char *label, int64_t done, int64_t total)
{
    (void)done, (void)total;
    if (str_starts(label, "Waiting") && ++calls == 2)
        fd_close(&turn);
}

Test(migration_turns, a_writer_is_told_how_far_anothers_backup_is_and_the_command_waits_for_its_turn)
{
    take_the_turn();
    const char *partial = scratch_write("data/stet.db-format-1.partial", "");
    cr_assert_eq(truncate(partial, store_disk_bytes(the.store) / 2 + 1), 0);
    expect_refused(write_something(), ERR_STORE_BUSY, "(50% done)");
    must(store_migrate(the.store, end_the_turn_at_the_second_report, &the.err));
    cr_expect_eq(calls, 2);
    expect_text(format(), "2");
    expect_text(failed_checks(), "");
}

Test(migration_turns, an_editor_leaves_the_backup_of_a_large_store_to_the_background_and_a_command_takes_it)
{
    store_set_background_migration(count_start);
    make_it_seem(17 << 20);
    expect_refused(write_something(), ERR_STORE_BUSY, "upgrading");
    cr_expect_eq(calls, 1);
    the.store->handed_over_at += 3600;
    expect_refused(write_something(), ERR_STORE_BUSY, "upgrading");
    cr_expect_eq(calls, 1);
    the.store->handed_over_at -= 2;
    expect_refused(write_something(), ERR_STORE_BUSY, "upgrading");
    cr_expect_eq(calls, 2);

    the.store->patience_seconds = STORE_BUSY_SECONDS;
    must(write_something());
    expect_text(format(), "2");
    cr_expect_eq(old_store_format_of(beside("-format-1")), 1);
}

Test(migration_turns, nothing_is_started_without_room_for_the_backup)
{
    store_set_background_migration(count_start);
    make_it_seem(INT64_C(1) << 43);
    expect_refused(write_something(), ERR_STORAGE, "free some space");
    cr_expect_eq(calls, 0);
}

Test(migration_turns, it_stays_of_format_1_while_the_file_of_the_turn_or_the_backup_cannot_be_written)
{
    cr_assert_eq(mkdir(beside("-migration"), 0700), 0);
    expect_refused(write_something(), ERR_STORAGE, "unable to open");
    expect_refused(store_migrate(the.store, no_progress, &the.err), ERR_STORAGE, "unable to open");
    cr_assert_eq(rmdir(beside("-migration")), 0);

    static const char *const names[] = {"-format-1.partial", "-format-1"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        cr_assert_eq(mkdir(beside(names[i]), 0700), 0);
        expect_refused(write_something(), ERR_STORAGE, "cannot be written");
        cr_assert_eq(rmdir(beside(names[i])), 0);
    }
    must(write_something());
    expect_text(format(), "2");
}

Test(migration_turns, the_command_spares_the_backup_but_migrates_a_copy_under_another_name)
{
    must(write_something());
    sample_close();
    must(the.store = store_open(beside("-format-1"), 0, &the.err));
    expect_refused(store_migrate(the.store, no_progress, &the.err), ERR_STORAGE, "stays as it is");
    sample_close();

    cr_assert_eq(rename(beside("-format-1"), scratch_path("copy.db")), 0);
    must(the.store = store_open(scratch_path("copy.db"), 0, &the.err));
    must(store_migrate(the.store, no_progress, &the.err));
    expect_text(format(), "2");
}
