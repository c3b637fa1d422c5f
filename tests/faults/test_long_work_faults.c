/* Work that takes many transactions shows whole or not at all, wherever the power is cut or a call fails, and
 * the next sweep removes what it left. */
#include <sqlite3.h>
#include <string.h>

#include "../unit/seeded.h"
#include "../unit/varied_store.h"
#include "exchange/import/merge.h"
#include "power.h"
#include "store/upkeep/batches.h"

enum { IMPORTED_MESSAGES = 12, IMPORTED_WORDS = 6000 };

static bool import_staged(void)
{
    CLEANUP(archive_free) struct archive archive;
    archive_init(&archive);
    str_assign(&archive.info.id, "imported");
    str_assign(&archive.info.cwd, "/");
    str_assign(&archive.info.agent, "stet");
    json_t *messages = archive_add_revision(&archive.revisions, "turn", 1, 0);
    for (int i = 0; i < IMPORTED_MESSAGES; i++) {
        AUTO_BUF struct buf words = {0};
        for (int word = 0; word < IMPORTED_WORDS; word++)
            buf_printf(&words, "word%d ", i + word % 50);
        json_array_append(
            messages,
            pooled_json("{'id':'i%d','role':'user','content':[{'type':'text','text':'%s'}]}", i, words.data));
    }
    struct merge_result result = {0};
    const bool merged = merge_archive(the.store, &archive, &result, &the.err);
    free(result.id);
    return merged;
}

static bool fork_staged(void)
{
    AUTO_SESSION struct session *source = session_open(the.store, "s", &the.err), *fork = NULL;
    while (source && !(fork = history_fork(source, NULL, NULL, &the.err)) && the.err.kind == ERR_STORE_BUSY)
        continue;
    return fork != NULL;
}

/* The delete stands even if its sweep fails. */
static bool delete_and_sweep(void)
{
    if (!store_delete_session(the.store, "imported", &the.err))
        return false;
    store_sweep(the.store, NULL, &the.err);
    return true;
}

static struct trial {
    bool (*job)(void);
    struct disk disk;
    char *before, *after;
    size_t unfinished; /* faults that left hidden rows */
} trial;

static void clean_up(void)
{
    disk_free(&trial.disk);
    free(trial.before);
    free(trial.after);
    power_forget();
    sample_remove();
}

TestSuite(long_work_faults, .init = vfs_install, .fini = clean_up, .timeout = 1200);

static const char *what_shows(void)
{
    return sample_sql(
        "SELECT title, revision, message_count, (SELECT count(*) || ':' ||"
        " sum(m.fingerprint % 1000003 * (position + 1)) FROM entries JOIN messages m"
        " ON m.key = message WHERE session = s.key) FROM sessions s WHERE NOT state ORDER BY 1, 2");
}

static void open_disk(const struct disk *disk)
{
    disk_write(disk);
    must(the.store = store_open(sample_path(), 0, &the.err));
}

/* Runs the job once, and returns the length of the record when it was acknowledged. */
static size_t record(bool (*job)(void))
{
    sample_open();
    json_t *messages = pooled(json_array());
    for (int i = 0; i < (job == fork_staged ? STORE_COPIED_AT_ONCE + 1 : 2); i++)
        json_array_append_new(messages, message_new(ROLE_USER, i ? "." : "kept"));
    must(pooled(save_session(the.session, KEEP_ALL, messages, "turn", &the.err)));
    must(job != delete_and_sweep || import_staged());
    trial = (struct trial){.job = job, .before = xstrdup(what_shows())};
    sample_close();
    trial.disk = disk_read();

    vfs_set_hook(power_record);
    must(the.store = store_open(sample_path(), 0, &the.err));
    must(job());
    const size_t acknowledged_at = power_length();
    trial.after = xstrdup(what_shows());
    cr_assert_str_neq(trial.before, trial.after);
    sample_close();
    vfs_set_hook(NULL);
    return acknowledged_at;
}

static void assert_sweep_leaves_nothing(const char *where)
{
    const char *shown = what_shows();
    trial.unfinished += *sample_sql("SELECT 1 FROM sessions WHERE state") != '\0';
    cr_assert_str_eq(failed_checks(), "", "%s", where);
    cr_assert(store_sweep(the.store, NULL, &the.err), "%s: %s", where, the.err.text);
    cr_assert_str_empty(sample_sql("SELECT key FROM sessions WHERE state"), "%s: rows are left", where);
    cr_assert_str_eq(what_shows(), shown, "%s: the sweep took too much", where);
    assert_store_is_sound();
    sample_close();
    pool_drain();
}

static void cut_the_power(size_t acknowledged_at, const char *name)
{
    const size_t stride = seeded_rounds(power_length() / 3, 1);
    size_t cuts = 0;
    for (size_t cut = 0; cut <= power_length(); cut += stride, cuts++) {
        seeded_start(cut);
        CLEANUP(disk_free) struct disk disk = power_disk_after(cut, &trial.disk);
        open_disk(&disk);
        const char *where = pooled_text("cut %zu", cut), *shown = what_shows();
        cr_assert(str_equal(shown, trial.after) || (cut < acknowledged_at && str_equal(shown, trial.before)),
                  "%s: it is lost or half made", where);
        assert_sweep_leaves_nothing(where);
    }
    cr_assert(stride > 1 || trial.unfinished, "it takes only one transaction, so it must be made larger");
    seeded_report("%zu power cuts in %s, of which %zu left rows to sweep", cuts, name, trial.unfinished);
}

static size_t calls_left;
static bool has_struck, persists;

static int fail_io(const struct io *io)
{
    const bool strikes = io->kind != IO_UNFETCH && (has_struck ? persists : --calls_left == 0);
    has_struck |= strikes;
    return !strikes ? SQLITE_OK : io->kind == IO_WRITE && persists ? SQLITE_FULL : SQLITE_IOERR;
}

static void fail_calls(const char *name)
{
    const size_t stride = seeded_rounds(power_length(), 1);
    size_t runs = 0;
    trial.unfinished = 0;
    seeded_start(0);
    for (size_t number = 0; !runs || has_struck; runs++) {
        number += 1 + seeded_below(stride);
        open_disk(&trial.disk);
        calls_left = number, has_struck = false, persists = runs % 2;
        vfs_set_hook(fail_io);
        const bool succeeded = trial.job();
        vfs_set_hook(NULL);
        const char *where = pooled_text("call %zu", number);
        cr_assert(succeeded || (the.err.kind == ERR_STORAGE && !strstr(the.err.text, "damaged")), "%s: %s",
                  where, the.err.text);
        /* Ends a transaction that could not even be rolled back, as any call does. */
        must(store_begin(the.store, STORE_READ, &the.err) && store_end(the.store, true, &the.err));
        cr_assert_str_eq(what_shows(), succeeded ? trial.after : trial.before, "%s", where);
        cr_assert(succeeded || trial.job(), "%s: it fails again: %s", where, the.err.text);
        cr_assert_str_eq(what_shows(), trial.after, "%s: the result is wrong", where);
        assert_sweep_leaves_nothing(where);
    }
    seeded_report("%zu failures of I/O calls in %s", runs - 1, name);
}

static void interrupt(bool (*job)(void), const char *name)
{
    cut_the_power(record(job), name);
    fail_calls(name);
}

Test(long_work_faults, a_staged_import_shows_whole_or_not_at_all)
{
    interrupt(import_staged, "a staged import");
}

Test(long_work_faults, so_does_a_staged_fork)
{
    interrupt(fork_staged, "a staged fork");
}

Test(long_work_faults, a_deleted_session_goes_at_once_and_its_sweep_goes_on)
{
    interrupt(delete_and_sweep, "a delete and its sweep");
}
