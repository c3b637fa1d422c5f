/* Moving the journals of commands into the store. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "sample_store.h"
#include "session/ingest.h"
#include "workspace/snapshot/journal.h"
#include "workspace/snapshot/version.h"

static const char *reply;
static struct ingest *ingest;

static void open_with_a_turn(void)
{
    sample_open();
    reply = id_at(sample_append(chat_of("ask answer")), 1);
}

static void clean_up(void)
{
    ingest_free(ingest);
    sample_remove();
}

TestSuite(ingest, .init = open_with_a_turn, .fini = clean_up, .timeout = 60);

static const char *journal_path(const char *message_id)
{
    AUTO_FREE char *path = ingest_journal_path(the.store, message_id, 3);
    return pooled_text("%s", path);
}

static bool has_journal(const char *message_id)
{
    return access(journal_path(message_id), F_OK) == 0;
}

/* Of a command that is still running, and has made that many files. */
static struct journal *begin_journal(const char *message_id, int files, const char *text)
{
    struct journal *journal = journal_create(journal_path(message_id), "/work", &the.err);
    must(journal);
    for (int i = 0; i < files; i++)
        journal_write(journal, &(struct journal_entry){.path = pooled_text("/work/%d", i),
                                                       .root_length = 5,
                                                       .after_mode = S_IFREG | 0644,
                                                       .after = span_of_text(text)});
    return journal;
}

static void write_journal(const char *message_id, int files, const char *text)
{
    cr_assert(journal_finish(begin_journal(message_id, files, text)));
}

static const char *kept_count(void)
{
    return sample_sql("SELECT count(*) FROM file_changes");
}

Test(ingest,
     a_journal_becomes_the_changes_of_its_call_unless_its_session_is_gone_and_only_journals_are_removed)
{
    const char *others[] = {scratch_write("data/stet.db-changes/plain", ""),
                            scratch_write("data/stet.db-changes/unnamed.0~", "")};
    write_journal("deleted", 2, "lost");
    write_journal(reply, 1, "new");
    must(ingest_all(the.store, &the.err));
    expect_json(pooled(store_read_file_changes(the.store, reply, &the.err)),
                pooled_text("[{'call':3,'path':'/work/0','after':'%s','afterMode':%d,'root':5}]",
                            digest_of("new", 3).hex, S_IFREG | 0644));
    cr_expect_not(has_journal(reply));
    cr_expect_not(has_journal("deleted"));
    expect_text(kept_count(), "1");
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect_eq(access(others[i], F_OK), 0, "%s", others[i]);
}

Test(ingest, many_or_large_files_go_in_batches_and_one_that_was_cut_off_is_done_again_without_repeats)
{
    write_journal(reply, 201, "new");
    ingest = ingest_new(the.store, NULL);
    must(ingest_step(ingest, &the.err));
    expect_text(kept_count(), "200");
    ingest_free(ingest);
    ingest = NULL;
    cr_expect(has_journal(reply));

    must(ingest_all(the.store, &the.err));
    expect_text(kept_count(), "201");
    cr_expect_not(has_journal(reply));

    sample_sql("DELETE FROM file_changes");
    write_journal(reply, 3, pooled_text("%*s", 600 * 1024, ""));
    ingest = ingest_new(the.store, NULL);
    must(ingest_step(ingest, &the.err));
    expect_text(kept_count(), "2");
    must(ingest_step(ingest, &the.err));
    expect_text(kept_count(), "3");
    cr_expect(ingest_is_done(ingest));
}

Test(ingest, a_journal_that_is_being_written_is_waited_for_only_if_its_message_is_awaited)
{
    struct journal *journal = begin_journal(reply, 1, "new");
    must(ingest_all(the.store, &the.err));
    cr_expect(has_journal(reply));

    ingest = ingest_new(the.store, pooled_json("{'%s':true}", reply));
    expect_failure(ingest_step(ingest, &the.err), ERR_STORE_BUSY);
    expect_text(kept_count(), "0");
    cr_assert(journal_finish(journal));
    must(ingest_all(the.store, &the.err)); /* as another process that came first */
    must(ingest_step(ingest, &the.err));
    cr_expect(ingest_is_done(ingest));
    expect_text(kept_count(), "1");
}

Test(ingest, a_batch_that_cannot_begin_or_fails_half_way_is_read_again_from_its_start)
{
    write_journal(reply, 3, "new");
    CLEANUP(fd_close) int lock = open(pooled_text("%s-lock", sample_path()), O_RDONLY);
    cr_assert_eq(flock(lock, LOCK_EX), 0);
    expect_failure(ingest_all(the.store, &the.err), ERR_STORE_BUSY);
    fd_close(&lock);

    sample_sql("CREATE TEMP TRIGGER refuse BEFORE INSERT ON file_changes WHEN new.path = '/work/1'"
               " BEGIN SELECT RAISE(ABORT, 'refused'); END");
    ingest = ingest_new(the.store, NULL);
    expect_failure(ingest_step(ingest, &the.err), ERR_STORAGE);
    expect_text(kept_count(), "0");
    sample_sql("DROP TRIGGER refuse");
    must(ingest_step(ingest, &the.err));
    expect_text(sample_sql("SELECT path FROM file_changes ORDER BY path"), "/work/0 /work/1 /work/2");
}
