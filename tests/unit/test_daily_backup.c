/* The backup that stet keeps by itself. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "command_line.h"
#include "store/upkeep/daily_backup.h"

TestSuite(daily_backup, .init = command_line_start, .fini = sample_remove, .timeout = 120);

#define AGE_THE_BACKUP "touch -t 202001010000 \"$STET_DB-backup\""
#define TAKE_A_TURN                                                                                          \
    "echo '{\"replies\": [{\"text\": \"ok\"}]}' >script.json && stet run --script script.json hello"

static void age_the_store(void)
{
    sample_append(chat_of("early words"));
    sample_sql("UPDATE sessions SET created_at = created_at - 2 * 24 * 60 * 60 * 1000");
}

static int64_t messages_in_backup(void)
{
    return json_get_int(json_array_get(objects_of("stet check --json --db \"$STET_DB-backup\""), 0),
                        "messages", -1);
}

Test(daily_backup, is_due_once_the_store_is_a_day_old_and_then_once_a_day)
{
    cr_expect_not(daily_backup_is_due(the.store));
    age_the_store();
    cr_expect(daily_backup_is_due(the.store));
    succeed("stet backup --automatic");
    sample_append(chat_of("later"));
    succeed("stet backup --automatic");
    cr_expect_eq(messages_in_backup(), 2);

    succeed(AGE_THE_BACKUP " && stet backup --automatic");
    cr_expect_eq(messages_in_backup(), 3);
    cr_expect_eq(count_files(pooled_text("%s*partial*", sample_path())), 0);
}

Test(daily_backup, an_imported_session_does_not_make_a_new_store_old)
{
    age_the_store();
    sample_sql("UPDATE revisions SET cause = 'import'");
    cr_expect_not(daily_backup_is_due(the.store));
}

Test(daily_backup, a_turn_starts_it_in_the_background_unless_it_is_turned_off)
{
    age_the_store();
    succeed("mkdir -p config/stet && echo '{\"backup\": false}' >config/stet/config.json && " TAKE_A_TURN);
    /* stet starts the backup under its own argv[0], which here is a script that takes notes. */
    const char *count_starts =
        "printf '#!/bin/sh\\necho \"$*\" >>started\\n' >spy && chmod +x spy && "
        "bash -c 'exec -a ./spy \"$STET\" run --script script.json hello' && test ! -e started";
    succeed(count_starts);

    succeed("rm config/stet/config.json && " TAKE_A_TURN);
    AUTO_FREE char *path = daily_backup_path(sample_path());
    while (access(path, F_OK) != 0)
        usleep(1000);
    CLEANUP(fd_close) int lock = daily_backup_lock(the.store, true, &the.err);
    cr_expect_geq(messages_in_backup(), 6);
    cr_expect_eq(count_files("started"), 0);
}

Test(daily_backup, a_damaged_store_never_replaces_it_and_recover_uses_it_unasked)
{
    age_the_store();
    succeed("stet backup --automatic && " AGE_THE_BACKUP " && cp \"$STET_DB-backup\" before");
    sample_sql("UPDATE messages SET checksum = checksum + 1 WHERE key = 1");

    expect_refusal("stet backup --automatic", 1, "damaged");
    succeed("cmp before \"$STET_DB-backup\"");
    cr_expect_not(daily_backup_is_due(the.store), "it would be tried at every start");
    expect_refusal("stet check", 1, "automatic backup was not refreshed");

    const json_t *report = json_array_get(objects_of("stet recover new.db --json"), 0);
    cr_expect_eq(json_get_int(report, "fromBackup", 0), 1);
    cr_expect_eq(json_get_int(report, "lostMessages", -1), 0);
}

Test(daily_backup, recover_brings_back_a_store_that_is_gone)
{
    age_the_store();
    succeed("stet backup --automatic");
    sample_close();
    expect_in(succeed("rm \"$STET_DB\" && stet recover new.db"), "Recovered 2 messages");
}

Test(daily_backup, that_of_a_store_that_was_emptied_is_kept_aside)
{
    age_the_store();
    succeed("stet backup --automatic && " AGE_THE_BACKUP);
    sample_close();
    const char *take_a_turn_and_refresh =
        TAKE_A_TURN " && touch -t 202001010000 \"$STET_DB\" && stet backup --automatic && " AGE_THE_BACKUP;
    succeed("mkdir -p config/stet && echo '{\"backup\": false}' >config/stet/config.json && : >\"$STET_DB\"");
    succeed(take_a_turn_and_refresh);
    expect_in(succeed("stet export --all --db \"$STET_DB\".former-backup-* | grep early"), "early");

    succeed(take_a_turn_and_refresh);
    cr_expect_eq(messages_in_backup(), 4);
    cr_expect_eq(count_files(pooled_text("%s*former-backup*", sample_path())), 1);
}

Test(daily_backup, recover_does_without_one_that_is_unreadable)
{
    age_the_store();
    expect_in(succeed("echo rubbish >\"$STET_DB-backup\" && stet recover new.db"), "Recovered 2 messages");
}

Test(daily_backup, a_copy_that_cannot_be_finished_leaves_the_old_one)
{
    age_the_store();
    succeed("stet backup --automatic && " AGE_THE_BACKUP " && echo killed >\"$STET_DB-backup.partial\"");
    sample_append(chat_of("later"));
    expect_refusal("ulimit -f 16 && stet backup --automatic", 1, "Cannot write the backup");
    cr_expect_eq(messages_in_backup(), 2);
    cr_expect_eq(count_files(pooled_text("%s*partial*", sample_path())), 0);
}

Test(daily_backup, is_skipped_when_space_is_short)
{
    age_the_store();
    /* A log with a hole counts at its full size, and takes no room. */
    if (truncate(pooled_text("%s-wal", sample_path()), INT64_C(1) << 43) != 0)
        cr_skip_test("this file system has no files of 8 TiB");
    expect_refusal("stet backup --automatic", 1, "Space is short");
    cr_expect_eq(count_files(pooled_text("%s*-backup", sample_path())), 0);
}

static bool refresh(void)
{
    CLEANUP(fd_close) int lock = daily_backup_lock(the.store, false, &the.err);
    return lock >= 0 && daily_backup_refresh(the.store, lock, &the.err);
}

static const char *last_failure(void)
{
    AUTO_FREE char *reason = daily_backup_last_failure(sample_path());
    return pooled_text("%s", reason ? reason : "none");
}

Test(daily_backup, is_refreshed_only_under_its_lock)
{
    cr_assert_eq(mkdir(pooled_text("%s-backup.status", sample_path()), 0700), 0);
    expect_failure(refresh(), ERR_SYSTEM);
    expect_in(the.err.text, "stet.db-backup.status");
    cr_assert_eq(rmdir(pooled_text("%s-backup.status", sample_path())), 0);

    CLEANUP(fd_close) int lock = daily_backup_lock(the.store, false, &the.err);
    expect_failure(refresh(), ERR_STORE_BUSY);
    fd_close(&lock);
    must(refresh());
}

Test(daily_backup, the_reason_of_a_failure_is_kept_until_a_refresh_succeeds)
{
    static const char *const names[] = {"stet.db-backup.partial", "stet.db-backup"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *folder = scratch_path(pooled_text("data/%s", names[i]));
        cr_assert_eq(mkdir(folder, 0700), 0);
        expect_failure(refresh(), ERR_SYSTEM);
        expect_in(last_failure(), pooled_text("Cannot write %s:", folder));
        cr_assert_eq(rmdir(folder), 0);
    }
    must(refresh());
    expect_text(last_failure(), "none");

    /* A page that nothing refers to, which a copy would pass over. */
    sample_sql("CREATE TABLE lost (x); PRAGMA writable_schema = ON;"
               "DELETE FROM sqlite_schema WHERE name = 'lost'; PRAGMA writable_schema = RESET");
    expect_failure(refresh(), ERR_STORAGE);
    expect_in(last_failure(), "is damaged");
}
