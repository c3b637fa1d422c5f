/* An I/O call fails in a prune or a redaction: the caller is told, the store stays sound, and the
 * job can be run again. */
#include <sqlite3.h>
#include <string.h>

#include "../unit/seeded.h"
#include "../unit/varied_store.h"
#include "store/upkeep/redact.h"
#include "workload.h"

#define SECRET "hunter2hunter2"

static struct disk disk;
static struct redaction *redaction;
static size_t calls_left;
static bool has_struck, persists;

static void make_store(void)
{
    vfs_install();
    must(redaction = redaction_new(span_of_text(SECRET), &the.err));
    sample_open();
    const json_t *ids = sample_append(chat_of(SECRET " noted"));
    must(sample_keep_file(id_at(ids, 1), 0, "/work/.env", span_of_text(SECRET), span_of_text("clean")));
    sample_close();
    disk = disk_read();
}

static void clean_up(void)
{
    redaction_free(redaction);
    disk_free(&disk);
    sample_remove();
}

TestSuite(maintenance_faults, .init = make_store, .fini = clean_up, .timeout = 1200);

static int fail_io(const struct io *io)
{
    const bool strikes = io->kind != IO_UNFETCH && (has_struck ? persists : --calls_left == 0);
    has_struck |= strikes;
    return !strikes ? SQLITE_OK : io->kind == IO_WRITE && persists ? SQLITE_FULL : SQLITE_IOERR;
}

/* `result` tells what the job has brought about. The quick form skips up to `stride` calls at a time. */
static void fail_calls(bool (*job)(void), const char *(*result)(void), const char *expected, size_t stride)
{
    size_t failures = 0;
    seeded_start(0);
    for (size_t number = 1, runs = 0; !runs || has_struck; runs++) {
        disk_write(&disk);
        must(the.store = store_open(sample_path(), 0, &the.err));
        calls_left = number, has_struck = false, persists = runs % 2;
        vfs_set_hook(fail_io);
        const bool succeeded = job();
        vfs_set_hook(NULL);
        failures += !succeeded;
        const char *where = pooled_text("call %zu", number);
        cr_assert(succeeded ||
                      (has_struck && the.err.kind == ERR_STORAGE && !strstr(the.err.text, "damaged")),
                  "%s: %s", where, the.err.text);
        cr_assert(succeeded || job(), "%s: it fails again: %s", where, the.err.text);
        cr_assert_str_eq(result(), expected, "%s: the result is %s", where, result());
        assert_store_is_sound();
        sample_close();
        pool_drain();
        number += 1 + seeded_below(seeded_rounds(stride, 1));
    }
    cr_assert_gt(failures, 0);
}

static const char *transcript(void)
{
    return texts_of(sample_transcript());
}

static bool reclaim(void)
{
    bool is_final;
    return store_reclaim(the.store, &is_final, &the.err);
}

Test(maintenance_faults, a_prune_loses_nothing)
{
    fail_calls(reclaim, transcript, SECRET " noted", 60);
}

static bool redact(void)
{
    return pooled(store_redact_text(the.store, redaction, no_progress, &the.err));
}

static const char *transcript_and_traces(void)
{
    return pooled_text("%s %s", transcript(),
                       pooled_encoding(pooled(store_find_text(the.store, redaction, no_progress, &the.err))));
}

Test(maintenance_faults, a_redaction_never_passes_over_a_place_in_silence)
{
    fail_calls(redact, transcript_and_traces, "[redacted] noted {'sessions':[],'messages':0,'damaged':0}",
               12);
}
