/* Files that are not a healthy store on a local disk. None is ever replaced with an empty one. */
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "system.h"
#include "workload.h"

static void open_with_history(void)
{
    vfs_install();
    sample_open();
    sample_append(chat_of("kept safe"));
}

static void clean_up(void)
{
    chmod(scratch_path("data"), 0700);
    sample_remove();
}

TestSuite(store_open, .init = open_with_history, .fini = clean_up, .timeout = 60);

static const char *fingerprint(void)
{
    CLEANUP(disk_free) struct disk disk = disk_read();
    const struct buf *store = &disk.files[IO_STORE], *log = &disk.files[IO_WAL];
    return pooled_text("%s %s", digest_of(store->data, store->length).hex,
                       digest_of(log->data, log->length).hex);
}

static void expect_reason(const char *words)
{
    cr_expect(the.err.kind == ERR_STORAGE && strstr(the.err.text, words), "%s", the.err.text);
}

static void expect_refused_untouched(const char *reason)
{
    sample_close();
    const char *before = fingerprint();
    cr_assert_null(the.store = store_open(sample_path(), 0, &the.err));
    expect_reason(reason);
    expect_text(fingerprint(), before);
}

/* Closes the store with its changes still in the log, as a crash leaves it. */
static void close_without_checkpoint(void)
{
    sqlite3 *bystander;
    sqlite3_open(sample_path(), &bystander);
    sqlite3_db_config(bystander, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    cr_assert_eq(sqlite3_exec(bystander, "SELECT * FROM sessions", NULL, NULL, NULL), SQLITE_OK);
    sample_close();
    sqlite3_close(bystander);
}

Test(store_open, files_are_private_whatever_the_umask)
{
    static const char *const names[] = {"data",
                                        "data/stet.db",
                                        "data/stet.db-wal",
                                        "data/stet.db-shm",
                                        "data/stet.db-lock",
                                        "data/stet.db-turns",
                                        "data/stet.db-turns/1"};
    sample_remove();
    umask(0);
    sample_open();
    sample_append(chat_of("a"));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct stat info;
        cr_expect(stat(scratch_path(names[i]), &info) == 0 && !(info.st_mode & 077), "%s", names[i]);
    }
}

Test(store_open, its_files_cannot_be_read_or_replaced_under_any_name)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-lock"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *path = pooled_text("%s%s", sample_path(), suffixes[i]);
        const char *names[] = {path, scratch_path(pooled_text("hard%zu", i)),
                               scratch_path(pooled_text("soft%zu", i))};
        cr_assert(link(path, names[1]) == 0 && symlink(path, names[2]) == 0);
        for (size_t n = 0; n < COUNT_OF(names); n++) {
            expect_failure(file_open(names[n], &the.err) >= 0, ERR_INVALID);
            expect_failure(file_replace(names[n], "", 0, 0600, &the.err), ERR_INVALID);
        }
    }
}

Test(store_open, a_link_to_the_store_shares_its_locks)
{
    cr_assert_eq(symlink(sample_path(), scratch_path("link")), 0);
    struct store *linked = store_open(scratch_path("link"), 0, &the.err);
    expect_text(store_path(linked), sample_path());
    store_close(linked);
}

Test(store_open, a_newer_store_is_refused_untouched)
{
    sample_sql("PRAGMA user_version = 3");
    close_without_checkpoint();
    expect_refused_untouched("upgrade stet");
}

Test(store_open, another_programs_database_is_refused_untouched)
{
    sample_close();
    disk_write(&(struct disk){0});
    sqlite3 *foreign;
    sqlite3_open(sample_path(), &foreign);
    sqlite3_exec(foreign, "CREATE TABLE recipes (name)", NULL, NULL, NULL);
    sqlite3_close(foreign);
    expect_refused_untouched("another program's database");
}

Test(store_open, a_file_that_is_no_database_is_refused_untouched)
{
    static const char *const texts[] = {"\n", "my notes, which are not a database\n"};
    sample_close();
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        disk_write(&(struct disk){{{(char *)texts[i], strlen(texts[i]), 0}}});
        expect_refused_untouched("not a stet store");
    }
    cr_assert_null(store_open(scratch_dir(), 0, &the.err));
    expect_reason("not a file");
    expect_failure(store_open(scratch_path("data/stet.db/below"), 0, &the.err), ERR_SYSTEM);
}

Test(store_open, a_store_whose_marks_are_damaged_is_not_taken_for_a_new_or_foreign_one)
{
    sample_sql("PRAGMA application_id = 0; PRAGMA user_version = 0");
    expect_refused_untouched("is damaged");
}

Test(store_open, a_store_cut_short_is_refused_untouched)
{
    sample_reopen();
    sample_append(chat_of("logged"));
    close_without_checkpoint();
    cr_assert_eq(truncate(sample_path(), 0), 0);
    expect_refused_untouched("stet recover");
}

Test(store_open, a_read_only_store_can_be_read_and_says_why_it_cannot_save)
{
    sample_close();
    cr_assert_eq(chmod(sample_path(), 0400), 0);
    system_drop_privileges();
    const char *before = fingerprint();
    sample_reopen();
    expect_text(texts_of(sample_transcript()), "kept safe");
    cr_assert_null(history_append(the.session, chat_of("more"), CURRENT_REVISION, &the.err));
    expect_reason("read-only");
    sample_close();
    expect_text(fingerprint(), before);

    cr_assert_eq(chmod(sample_path(), 0600), 0);
    sample_reopen();
    sample_append(chat_of("more"));
}

Test(store_open, a_lock_file_that_cannot_be_opened_keeps_writers_out)
{
    const char *lock = scratch_path("data/stet.db-lock");
    sample_close();
    cr_assert_eq(chmod(lock, 0400), 0);
    system_drop_privileges();
    sample_reopen();
    cr_assert_not(store_set_archived(the.store, "s", true, &the.err));
    expect_reason("read-only");

    sample_close();
    cr_assert(unlink(lock) == 0 && mkdir(lock, 0700) == 0);
    expect_failure(store_open(sample_path(), 0, &the.err), ERR_SYSTEM);
}

Test(store_open, a_read_only_folder_is_named_as_the_cause)
{
    cr_assert(chmod(scratch_path("data/stet.db-turns"), 0500) == 0);
    system_drop_privileges();
    struct session *other = sample_new_session("other", "/");
    cr_expect_not(session_lock(other, &the.err));
    expect_reason("read-only");
    session_close(other);
    chmod(scratch_path("data/stet.db-turns"), 0700);

    sample_close();
    cr_assert_eq(chmod(scratch_path("data"), 0500), 0);
    expect_refused_untouched("writable");
    expect_failure(store_open(scratch_path("data/new/stet.db"), 0, &the.err), ERR_SYSTEM);
}

static int refuse_shared_memory(const struct io *io)
{
    return io->kind == IO_MAP_MEMORY ? SQLITE_IOERR_SHMMAP : SQLITE_OK;
}

Test(store_open, on_a_network_file_system_two_agents_share_it_without_shared_memory)
{
    system_faults.is_on_network = true;
    sample_reopen();
    vfs_set_hook(refuse_shared_memory);
    struct store *second = store_open(sample_path(), 0, &the.err);
    must(second && store_set_title(second, "s", "from afar", true, &the.err));
    sample_append(chat_of("more"));
    store_close(second);
    expect_text(texts_of(sample_transcript()), "kept safe more");
    expect_text(session_info(the.session)->title, "from afar");

    vfs_set_hook(NULL);
    system_faults.is_on_network = false;
    sample_reopen();
    expect_text(sample_sql("PRAGMA journal_mode"), "wal");
}

Test(store_open, a_disk_without_shared_memory_is_refused_with_a_reason)
{
    sample_close();
    vfs_set_hook(refuse_shared_memory);
    expect_refused_untouched("local");
}

Test(store_open, a_disk_without_locks_can_be_read_but_never_written)
{
    system_faults.has_no_locks = true;
    sample_reopen();
    cr_assert_null(history_append(the.session, chat_of("more"), CURRENT_REVISION, &the.err));
    expect_reason("gives no locks");
    cr_assert_not(store_set_archived(the.store, "s", true, &the.err));
    expect_reason("gives no locks");
    expect_text(texts_of(sample_transcript()), "kept safe");
}

Test(store_open, another_program_that_holds_the_write_lock_makes_it_busy_not_broken)
{
    sqlite3 *holder;
    sqlite3_open(sample_path(), &holder);
    cr_assert_eq(sqlite3_exec(holder, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    sample_reopen();
    expect_failure(history_append(the.session, chat_of("more"), CURRENT_REVISION, &the.err), ERR_STORE_BUSY);
    sqlite3_close(holder);
    sample_append(chat_of("more"));
    expect_text(texts_of(sample_transcript()), "kept safe more");
}

Test(store_open, a_database_with_only_a_part_of_the_marks_is_another_programs)
{
    static const char *const marks[] = {"PRAGMA user_version = 2", "PRAGMA application_id = 0x73746574"};
    sample_close();
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        disk_write(&(struct disk){0});
        sqlite3 *foreign;
        sqlite3_open(sample_path(), &foreign);
        cr_assert_eq(sqlite3_exec(foreign, marks[i], NULL, NULL, NULL), SQLITE_OK);
        sqlite3_close(foreign);
        expect_refused_untouched("another program's database");
    }
}

static int refuse_to_open_the_log(const struct io *io)
{
    return io->kind == IO_OPEN && io->file == IO_WAL ? SQLITE_CANTOPEN : SQLITE_OK;
}

Test(store_open, a_log_or_a_lock_file_that_cannot_be_made_on_a_disk_with_room_is_a_reason_to_refuse)
{
    sample_close();
    vfs_set_hook(refuse_to_open_the_log);
    expect_refused_untouched("unable to open");

    cr_assert_eq(mkdir(scratch_path("new.db-lock"), 0700), 0);
    expect_failure(store_open(scratch_path("new.db"), 0, &the.err), ERR_SYSTEM);
    cr_expect(strstr(the.err.text, "new.db-lock"), "%s", the.err.text);
}
