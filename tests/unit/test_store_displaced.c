/* What people do to the store's files while it is open, and reading it on a full disk. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "command_line.h"
#include "varied_store.h"

static void start(void)
{
    command_line_start();
    sample_append(chat_of("backed up"));
    succeed("stet backup backup.db");
    sample_append(chat_of("and later"));
}

TestSuite(displaced, .init = start, .fini = sample_remove, .timeout = 120);

static const char *texts_in(const char *store)
{
    return texts_of(objects_of(
        pooled_text("stet check --db %s >&2 && stet sessions show s --json --db %s", store, store)));
}

static void expect_save_refused(const char *reason)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        expect_failure(history_append(the.session, chat_of("lost"), CURRENT_REVISION, &the.err), ERR_STORAGE);
        expect_in(the.err.text, reason);
    }
}

static void expect_rescued_after(const char *script)
{
    succeed(script);
    expect_save_refused("stet.db.rescued-");
    cr_expect_eq(count_files("data/*rescued*"), 1);
    expect_text(texts_in("data/*rescued*"), "backed up and later");
}

Test(displaced, a_removed_store_is_rescued)
{
    expect_rescued_after("rm data/stet.db");
    succeed("stet export --all --db data/*rescued* | stet import -");
    sample_close();
    expect_text(texts_in("data/stet.db"), "backed up and later");
}

Test(displaced, a_removed_folder_is_rescued)
{
    expect_rescued_after("rm -r data");
}

Test(displaced, a_removed_log_is_rescued_and_saved_at_the_close)
{
    expect_rescued_after("rm data/stet.db-wal");
    sample_close();
    expect_text(texts_in("data/stet.db"), "backed up and later");
}

Test(displaced, a_removed_log_index_is_rescued)
{
    expect_rescued_after("rm data/stet.db-shm");
}

Test(displaced, a_backup_renamed_over_it_stays_whole)
{
    expect_rescued_after("mv backup.db data/stet.db");
    sample_close();
    expect_text(texts_in("data/stet.db"), "backed up");
}

Test(displaced, a_store_moved_aside_takes_its_log_along_at_the_close)
{
    succeed("mv data/stet.db aside.db && cp backup.db data/stet.db");
    sample_close();
    expect_text(texts_in("data/stet.db"), "backed up");
    expect_text(texts_in("aside.db"), "backed up and later");
}

Test(displaced, the_next_process_keeps_the_former_log_out_of_a_backup)
{
    succeed("mv data/stet.db aside.db && cp backup.db data/stet.db && stet sessions rename s restored");
    expect_in(errors, "former-log");
    expect_save_refused("rescued");
    sample_close();
    expect_text(texts_in("data/stet.db"), "backed up");
    succeed("mv data/*former-log* aside.db-wal");
    expect_text(texts_in("aside.db"), "backed up and later");
}

Test(displaced, the_next_process_refuses_a_plain_copy_under_the_former_log)
{
    if (!file_identify(sample_path()).born)
        cr_skip_test("this file system does not tell when a file was made");
    succeed("stet sessions rename s 'has a log now' --db backup.db && mv backup.db data/stet.db");
    expect_refusal("stet sessions list", 1, "former one");
    sample_close();
    expect_text(texts_in("data/stet.db"), "backed up");
}

Test(displaced, a_backup_copied_into_the_open_file_stays_whole)
{
    succeed("cp backup.db data/stet.db");
    expect_save_refused("copied over");
    sample_close();
    expect_text(texts_in("data/stet.db"), "backed up");
}

Test(displaced, a_copy_of_the_whole_folder_keeps_its_log)
{
    succeed("cp -r data copy");
    expect_text(texts_in("copy/stet.db"), "backed up and later");
}

Test(displaced, a_removed_lock_file_is_made_again)
{
    succeed("rm data/stet.db-lock");
    sample_append(chat_of("more"));
    cr_expect_eq(count_files("data/stet.db-lock"), 1);
}

Test(displaced, reading_a_backup_changes_nothing)
{
    succeed(
        "cp backup.db before && for command in check 'sessions list' 'sessions show s' 'sessions search up'"
        " 'export s' 'sessions stats'; do stet $command --db backup.db || exit; done && cmp before "
        "backup.db");
    cr_expect_eq(count_files("backup.db*"), 1);
}

Test(displaced, on_a_full_disk_reading_works_and_saving_does_once_there_is_space)
{
    sample_close();
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit size;
    getrlimit(RLIMIT_FSIZE, &size);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, size.rlim_max});
    the.store = store_open(sample_path(), 0, &the.err);
    the.session = the.store ? session_open(the.store, "s", &the.err) : NULL;
    const bool saved = the.session && store_set_archived(the.store, "s", true, &the.err);
    const json_t *read = the.session ? sample_transcript() : NULL;
    setrlimit(RLIMIT_FSIZE, &size);

    cr_assert_not(saved);
    expect_in(the.err.text, "is full");
    expect_text(texts_of(read), "backed up and later");
    succeed("stet sessions rename s from elsewhere");
    must(session_refresh(the.session, &the.err));
    expect_text(session_info(the.session)->title, "from elsewhere");
    sample_append(chat_of("more"));
    expect_text(texts_in("data/stet.db"), "backed up and later more");
}

Test(displaced, a_rescue_that_fails_says_what_to_mend_and_the_next_save_tries_again)
{
    succeed("mv data aside && touch data");
    expect_failure(store_set_archived(the.store, "s", true, &the.err), ERR_STORAGE);
    expect_in(the.err.text, "leave this editor running");
    expect_rescued_after("rm data");
}

Test(displaced, the_former_log_is_not_moved_while_its_process_writes)
{
    must(store_begin(the.store, STORE_WRITE, &the.err));
    succeed("mv data/stet.db aside.db && cp backup.db data/stet.db");
    expect_failure(store_open(sample_path(), 0, &the.err), ERR_STORE_BUSY);
    cr_expect_eq(count_files("data/*former-log*"), 0);
    must(store_end(the.store, true, &the.err));
}
