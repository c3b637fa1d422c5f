/* From format 1 to format 2. tests/faults/test_migration_faults.c cuts it short. */
#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "old_store.h"
#include "store/browse.h"
#include "store/migration/migration.h"
#include "store/natives.h"
#include "store/retry.h"
#include "store/upkeep/batches.h"

enum { MESSAGES = 130 }; /* more than one batch */
static json_t *original;

static void open_old_store(void)
{
    old_store_from_fixture(sample_path(), 1);
    old_store_add_session(sample_path(), MESSAGES);
    original = everything_in(sample_path());
    must(the.store = store_open(sample_path(), 0, &the.err));
}

TestSuite(migration, .init = open_old_store, .fini = sample_remove, .timeout = 120);

static const char *backup_path(void)
{
    return pooled_text("%s-format-1", sample_path());
}

static bool write_something(struct store *store)
{
    return store_set_archived(store, "main", false, &the.err);
}

static json_t *stats(void)
{
    return pooled(store_read_stats(the.store, &(struct stats_filter){.active_before = INT64_MAX}, &the.err));
}

Test(migration, reading_leaves_format_1_as_it_is)
{
    expect_text(failed_checks(), "");
    must(stats());
    sample_close();
    cr_expect_eq(old_store_format_of(sample_path()), 1);
    cr_expect_neq(access(backup_path(), F_OK), 0);
}

Test(migration, the_first_write_takes_a_backup_and_converts_every_row)
{
    const json_t *stats_before = stats();
    const int64_t bytes_before = store_disk_bytes(the.store);
    must(write_something(the.store));
    expect_text(sample_sql("SELECT count(*) FROM messages WHERE fingerprint IS NULL; SELECT * FROM backlog"),
                "0");
    expect_text(sample_sql("SELECT count(*) FROM blobs WHERE base"), pooled_text("%d", MESSAGES - 1));
    expect_text(failed_checks(), "");
    cr_expect(json_equal(stats(), stats_before));
    expect_json(pooled(store_find_native(the.store, "theirs", &the.err)),
                "[{'nativeId':'theirs','agent':'other','sessionId':'long','state':{}}]");
    sample_close();

    struct stat store, backup;
    cr_assert(stat(sample_path(), &store) == 0 && stat(backup_path(), &backup) == 0);
    cr_expect_lt(store.st_size, bytes_before / 2);
    cr_expect_eq(backup.st_mode & 077, 0);
    cr_expect(old_store_format_of(sample_path()) == 2 && old_store_format_of(backup_path()) == 1);
    cr_expect(json_equal(everything_in(sample_path()), original));
    cr_expect(json_equal(everything_in(backup_path()), original));
}

Test(migration, its_backup_is_never_migrated_too)
{
    must(write_something(the.store));
    struct store *backup = store_open(backup_path(), 0, &the.err);
    expect_failure(write_something(backup), ERR_STORAGE);
    cr_expect(strstr(the.err.text, "stays as it is"));
    store_close(backup);
    cr_expect_eq(old_store_format_of(backup_path()), 1);
    cr_expect_neq(access(pooled_text("%s-lock", backup_path()), F_OK), 0);
}

Test(migration, a_reader_goes_on_when_another_process_has_migrated)
{
    const char *before = texts_of(view_of("long", VIEW_TRANSCRIPT, CURRENT_REVISION));
    struct store *other = store_open(sample_path(), 0, &the.err);
    must(write_something(other));
    store_close(other);
    expect_text(texts_of(view_of("long", VIEW_TRANSCRIPT, CURRENT_REVISION)), before);
    must(write_something(the.store));
}

Test(migration, a_writer_waits_for_another_processs_backup_and_is_soon_told_why)
{
    CLEANUP(fd_close) int turn = open(pooled_text("%s-migration", sample_path()), O_RDWR | O_CREAT, 0600);
    cr_assert_eq(flock(turn, LOCK_EX), 0);
    expect_failure(write_something(the.store), ERR_STORE_BUSY);
    expect_text(the.err.name, "");
    the.store->waiting_since -= 1;
    expect_failure(write_something(the.store), ERR_STORE_BUSY);
    cr_expect(strstr(the.err.text, "upgrading") &&
              !retry_later(&(struct retry){.since = clock_monotonic() - 1}, NULL, &the.err, NULL, NULL));
    must(stats());
    fd_close(&turn);
    must(write_something(the.store));
}

static int background_starts;

static void count_start(const char *path)
{
    expect_text(path, store_path(the.store));
    background_starts++;
}

Test(migration, a_half_converted_store_is_checked_saved_to_recovered_and_deleted_from)
{
    store_set_background_migration(count_start);
    sample_sql("CREATE TABLE main.ballast AS SELECT zeroblob(3000000); DROP TABLE ballast");
    must(write_something(the.store));
    cr_assert_eq(background_starts, 1);
    struct txn txn = txn_begin(the.store, TXN_SAVE, &the.err);
    must(migration_convert_batch(&txn, no_progress) && txn_end(&txn));
    expect_text(sample_sql("SELECT DISTINCT packed IS NULL FROM messages WHERE key >= 1000"), "1 0");
    expect_text(failed_checks(), "");

    must(the.session = session_open(the.store, "long", &the.err));
    sample_save(view_of("long", VIEW_TRANSCRIPT, CURRENT_REVISION));
    const char *path = scratch_path("copy.db"), *target = scratch_path("recovered.db");
    sample_close();
    AUTO_BUF struct buf bytes = bytes_of(sample_path());
    write_bytes(path, &bytes);
    must(pooled(store_recover(&(struct recovery){.damaged = path, .target = target, .progress = no_progress},
                              &the.err)));
    cr_expect(json_equal(everything_in(path), original) && json_equal(everything_in(target), original));

    must(the.store = store_open(path, 0, &the.err));
    must(store_delete_session(the.store, "long", &the.err) &&
         store_migrate(the.store, no_progress, &the.err));
    must(store_sweep(the.store, no_progress, &the.err));
    expect_text(failed_checks(), "");
    assert_store_is_sound();
}

Test(migration, a_damaged_row_stays_as_it_was_and_the_rest_is_converted)
{
    sample_sql("UPDATE main.messages SET body = replace(body, 'repeated', 'repeatet') WHERE key = 1001");
    must(store_migrate(the.store, no_progress, &the.err));
    expect_text(sample_sql("SELECT key, instr(body, 'repeatet') > 0 FROM messages WHERE fingerprint IS NULL"),
                "1001|1");
    expect_text(failed_checks(), "checksums");
}

/* tests/interop/migration.test.mjs does this with the real program, where there is one. */
Test(migration, the_queries_of_release_1_fail_afterwards)
{
    static const char *const queries[] = {
        "SELECT compaction_retry_at FROM sessions",
        "SELECT m.attachment_count, m.body FROM messages m",
        "INSERT INTO sessions (id, cwd, agent, created_at, updated_at) VALUES ('new', '/', 'stet', 1, 1)",
    };
    must(write_something(the.store));
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        cr_expect_neq(sqlite3_exec(the.store->db, queries[i], NULL, NULL, NULL), SQLITE_OK, "%s", queries[i]);
}
