/* Writing one snapshot of the store into a file. */
#include "store/browse.h"
#include "store/maintenance.h"
#include "varied_store.h"

TestSuite(store_backup, .init = sample_open, .fini = sample_remove, .timeout = 60);

static int reports;

static void count_report(const char *label, int64_t done, int64_t total)
{
    expect_text(label, "Copying");
    cr_expect(done <= total && total == store_disk_bytes(the.store));
    reports++;
}

Test(store_backup, a_long_copy_reports_its_progress_to_whoever_asks)
{
    sample_sql("CREATE TABLE ballast AS WITH RECURSIVE n (i) AS"
               " (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 3000) SELECT i FROM n");
    must(store_backup(the.store, scratch_write("told.db", ""), count_report, &the.err));
    cr_expect_gt(reports, 0);
    reports = 0;
    must(store_backup(the.store, scratch_write("silent.db", ""), NULL, &the.err));
    cr_expect_eq(reports, 0);
}

Test(store_backup, it_needs_an_empty_file_and_never_writes_over_an_earlier_copy)
{
    const char *path = scratch_write("copy.db", "");
    sample_append(chat_of("early"));
    must(store_backup(the.store, path, NULL, &the.err));
    sample_append(chat_of("late"));
    expect_failure(store_backup(the.store, path, NULL, &the.err), ERR_STORAGE);
    expect_text(texts_of(json_get(json_get(everything_in(path), "s"), "context")), "early");

    expect_failure(store_backup(the.store, scratch_path("missing/copy.db"), NULL, &the.err), ERR_STORAGE);
    cr_expect(str_starts(the.err.text, "Cannot write the backup"), "%s", the.err.text);
}
