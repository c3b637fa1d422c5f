/* Call N fails, for every N: the caller is told, memory still matches the disk, and saving resumes. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "../unit/seeded.h"
#include "store/txn.h"
#include "system.h"
#include "workload.h"

static struct fault {
    size_t countdown; /* 0: no fault is set */
    bool persists, has_struck;
    /* Emptying a rollback journal commits. If the sync after that fails, the change is reported as failed,
     * since it may not last, but it stands. */
    bool was_committed;
} fault;
static sqlite3_mem_methods real_memory;
static bool fails_memory;

static bool strikes(void)
{
    if (!(fault.countdown && --fault.countdown == 0) && !(fault.has_struck && fault.persists))
        return false;
    return fault.has_struck = true;
}

static int fail_io(const struct io *io)
{
    if (io->kind != IO_UNFETCH && strikes())
        return io->kind == IO_WRITE && fault.persists ? SQLITE_FULL : SQLITE_IOERR;
    fault.was_committed |= io->kind == IO_TRUNCATE && io->file == IO_JOURNAL && !fault.has_struck;
    return SQLITE_OK;
}

static void *allocate(int size)
{
    return fails_memory && strikes() ? NULL : real_memory.xMalloc(size);
}

static void *reallocate(void *memory, int size)
{
    return fails_memory && strikes() ? NULL : real_memory.xRealloc(memory, size);
}

static void install_faults(void)
{
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &real_memory);
    sqlite3_mem_methods failing = real_memory;
    failing.xMalloc = allocate;
    failing.xRealloc = reallocate;
    cr_assert_eq(sqlite3_config(SQLITE_CONFIG_MALLOC, &failing), SQLITE_OK);
    sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
    vfs_install();
}

static void clean_up(void)
{
    sample_close();
    system_unmount_small_disk();
    sample_remove();
}

TestSuite(failing_calls, .init = install_faults, .fini = clean_up, .timeout = 1200);

/* What the store holds, without the ids and times that differ from run to run. */
static const char *contents(void)
{
    return sample_sql(
        "SELECT key, title, settings, revision, message_count, input_tokens FROM sessions; SELECT * FROM "
        "entries;"
        "SELECT key, fingerprint FROM messages; SELECT hash FROM blobs; SELECT * FROM drafts");
}

static void open_as_before(const struct step *step)
{
    if (step > workload && !the.store)
        must(the.store = store_open(sample_path(), 0, &the.err));
    if (step > workload + 1 && !the.session)
        must(the.session = session_open(the.store, "s", &the.err));
}

static void assert_memory_matches_disk(const char *where)
{
    if (!the.session)
        return;
    AUTO_SESSION struct session *fresh = session_open(the.store, "s", &the.err);
    cr_assert_not_null(fresh, "%s: %s", where, the.err.text);
    const char *memory = memory_state_of(the.session), *disk = memory_state_of(fresh);
    cr_assert(str_equal(memory, disk), "%s: memory has %.200s but the disk %.200s", where, memory, disk);
    cr_assert_not(session_is_locked(the.session), "%s", where);
}

struct trial {
    const struct step *step;
    struct disk disk;
    char *before, *after;
};

/* Returns whether the step made that many calls. */
static bool run_with_fault(const struct trial *trial, size_t number, bool persists)
{
    const char *where =
        pooled_text("%s with call %zu failing%s", trial->step->name, number, persists ? " for good" : "");
    disk_write(&trial->disk);
    open_as_before(trial->step);
    if (the.session)
        must(session_context(the.session, &the.err));

    the.err = (struct error){0};
    fault = (struct fault){.countdown = number, .persists = persists};
    const bool succeeded = trial->step->run();
    const struct fault met = fault;
    fault = (struct fault){0};

    if (!succeeded) {
        cr_assert(met.has_struck && the.err.kind == ERR_STORAGE && *the.err.text, "%s: %s", where,
                  the.err.text);
        cr_assert_null(strstr(the.err.text, "damaged"), "%s: %s", where, the.err.text);
        open_as_before(trial->step);
    }
    if (!succeeded && met.was_committed) {
        session_close(the.session);
        the.session = NULL;
        if (!the.store)
            must(the.store = store_open(sample_path(), 0, &the.err));
    } else if (!succeeded) {
        if (the.store) /* ends a transaction that could not even be rolled back, as any call does */
            must(store_begin(the.store, STORE_READ, &the.err) && store_end(the.store, true, &the.err));
        cr_assert(!trial->before || str_equal(sample_disk_state(), trial->before), "%s: the store changed",
                  where);
        assert_memory_matches_disk(where);
        cr_assert(trial->step->run(), "%s: it fails again: %s", where, the.err.text);
    }
    cr_assert(str_equal(contents(), trial->after), "%s: the result is wrong", where);
    assert_memory_matches_disk(where);
    assert_store_is_sound();
    sample_close();
    pool_drain();
    return met.has_struck;
}

/* The quick form skips up to `widest_stride` calls at a time. */
static void fail_every_call(const char *what, size_t widest_stride)
{
    size_t runs = 0;
    seeded_start(0);
    for (const struct step *step = workload; step->name; step++) {
        struct trial trial = {.step = step, .disk = disk_read()};
        open_as_before(step);
        trial.before = the.store ? xstrdup(sample_disk_state()) : NULL;
        must(step->run());
        trial.after = xstrdup(contents());
        sample_close();
        CLEANUP(disk_free) struct disk next = disk_read();

        /* SQLite reads the schema again after each ALTER, so creating a store allocates more than all the
         * rest. */
        const size_t stride = fails_memory && step == workload ? seeded_rounds(10 * widest_stride, 200)
                                                               : seeded_rounds(widest_stride, 1);
        for (int persists = 0; persists < 2; persists++)
            for (size_t number = 0; run_with_fault(&trial, number += 1 + seeded_below(stride), persists);)
                runs++;
        disk_write(&next);
        disk_free(&trial.disk);
        free(trial.before);
        free(trial.after);
    }
    cr_assert_gt(runs, 0);
    seeded_report("%zu failures of %s", runs, what);
}

Test(failing_calls, any_io_call_may_fail)
{
    vfs_set_hook(fail_io);
    fail_every_call("I/O calls, with a write-ahead log", 30);
}

Test(failing_calls, any_io_call_may_fail_on_a_network_file_system)
{
    system_faults.is_on_network = true;
    vfs_set_hook(fail_io);
    fail_every_call("I/O calls, with a rollback journal", 50);
}

Test(failing_calls, any_allocation_of_sqlite_may_fail)
{
    fails_memory = true;
    fail_every_call("SQLite's allocations", 700);
}

static int arm_at_search_index(unsigned event, void *number, void *statement, void *sql)
{
    (void)event, (void)statement;
    if (str_starts(sql, "INSERT INTO search ")) {
        sqlite3_trace_v2(the.store->db, 0, NULL, NULL); /* tracing allocates too */
        fault.countdown = *(size_t *)number;
    }
    return 0;
}

Test(failing_calls, a_failure_inside_the_search_index_does_not_make_a_later_delete_fail)
{
    fails_memory = true;
    for (size_t number = 1; number <= 40; number++) {
        sample_open();
        sample_append(chat_of("some older words"));
        sample_reopen();
        sqlite3_trace_v2(the.store->db, SQLITE_TRACE_STMT, arm_at_search_index, &number);
        pooled(history_append(the.session, chat_of("lost"), CURRENT_REVISION, &the.err));
        cr_assert(fault.has_struck);
        fault = (struct fault){0};
        sample_append(chat_of("saved"));
        sample_reopen();
        cr_assert(session_delete(the.session, &the.err), "allocation %zu: %s", number, the.err.text);
        sample_remove();
    }
}

/* Appends until a save fails. */
static void fill_the_disk(void)
{
    const char *disk = NULL, *memory = NULL;
    int saves = 0;
    do {
        cr_assert_lt(saves, 100, "the disk never filled");
        disk = sample_disk_state();
        memory = memory_state_of(the.session);
    } while (session_add(the.session, pooled_json("{'role':'user','content':'%s'}", noise_of(saves++, 40000)),
                         "turn", &the.err));
    cr_expect(saves > 1 && the.err.kind == ERR_STORAGE && strstr(the.err.text, "space"), "%s", the.err.text);
    cr_expect(str_equal(sample_disk_state(), disk) && str_equal(memory_state_of(the.session), memory));
    sample_reopen();
    cr_expect(str_equal(sample_disk_state(), disk));
}

static void expect_saving_to_resume(void)
{
    int64_t count = session_info(the.session)->message_count;
    sample_append(chat_of("resumed"));
    sample_reopen();
    cr_expect_eq((int64_t)json_array_size(sample_transcript()), count + 1);
    assert_store_is_sound();
}

Test(failing_calls, a_full_disk_is_reported_and_saving_resumes_when_there_is_room)
{
    if (!system_mount_small_disk(scratch_dir(), 1500))
        cr_skip("this user may not mount a disk");
    sample_open();
    fill_the_disk();
    cr_assert(system_mount_small_disk(scratch_dir(), 6000));
    expect_saving_to_resume();
}

Test(failing_calls, so_is_a_limit_on_the_size_of_files)
{
    struct rlimit old;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &old), 0);
    signal(SIGXFSZ, SIG_IGN);
    sample_open();
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1500 * 1024, old.rlim_max}), 0);
    fill_the_disk();
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &old), 0);
    expect_saving_to_resume();
}
