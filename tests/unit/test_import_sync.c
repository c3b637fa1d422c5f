/* Importing again and again: what is not read twice, and what is not brought in. */
#include <sched.h>

#include "command_line.h"
#include "exchange/import/import.h"
#include "importing.h"
#include "store/natives.h"

TestSuite(import_sync, .init = command_line_start, .fini = importing_end);

/* A file that has only just been written has no stamp. */
static const char *settled(const char *path)
{
    for (char *stamp = NULL;; sched_yield())
        if ((stamp = import_stamp(path, pooled(json_object())))) {
            free(stamp);
            return path;
        }
}

static const char *import_folder(struct sync_options options)
{
    return import_with(the.store, scratch_path("source"), options);
}

/* Its last line is reported whenever it is read. */
static void write_noisy(const char *name, const char *text)
{
    settled(scratch_write(pooled_text("source/%s", name), pooled_text("%snoise\n", text)));
}

Test(import_sync, a_file_is_read_again_only_when_it_has_changed)
{
    const struct sync_options plain = {0};
    write_noisy("a.jsonl", first_lines(import_fixture("qwen.jsonl"), 5));
    expect_text(import_folder(plain), "skipped:6 added");
    const char *id = imported_id(0), *before = sample_disk_state();
    expect_text(import_folder(plain), "unchanged");
    expect_text(imported_id(0), id);
    expect_text(sample_disk_state(), before);
    expect_text(import_folder((struct sync_options){.repeats_skipped = true}), "skipped:6 unchanged");

    write_noisy("a.jsonl", import_fixture("qwen.jsonl"));
    expect_text(import_folder(plain), "skipped:12 extended");
}

Test(import_sync, a_change_in_a_databases_log_or_in_a_title_beside_a_file_counts)
{
    const struct sync_options plain = {0};
    sqlite3 *db = open_source(import_fixture("hermes-merged.sql"));
    settled(scratch_path("source/what? #1.db"));
    expect_text(import_folder(plain), "added");
    sqlite3_exec(db, "INSERT INTO messages (role, content) VALUES ('assistant', 'more')", NULL, NULL, NULL);
    settled(scratch_path("source/what? #1.db"));
    expect_text(import_folder(plain), "extended");
    sqlite3_close(db);

    const char *rollout = settled(
        scratch_write("codex/sessions/rollout-2026-03-14T09-26-53-t1.jsonl", import_fixture("codex.jsonl")));
    import_into(the.store, rollout);
    scratch_write("codex/session_index.jsonl", "{\"id\":\"t1\",\"thread_name\":\"Renamed\"}\n");
    import_into(the.store, rollout);
    expect_text(session_columns(imported_id(0), "title"), "Renamed");
}

Test(import_sync, a_file_whose_session_was_busy_is_tried_again)
{
    import_text(first_lines(import_fixture("qwen.jsonl"), 5));
    struct session *session = session_open(the.store, imported_id(0), &the.err);
    must(session_lock(session, &the.err));
    settled(scratch_write("source/a.jsonl", import_fixture("qwen.jsonl")));
    expect_text(import_folder((struct sync_options){0}), "failed");
    session_close(session);
    expect_text(import_folder((struct sync_options){0}), "extended");
}

Test(import_sync, a_deleted_session_comes_back_only_when_it_is_asked_for)
{
    const struct sync_options automatic = {.is_automatic = true};
    settled(scratch_write("source/a.jsonl", first_lines(import_fixture("copilot.jsonl"), 8)));
    expect_text(import_folder(automatic), "added");
    must(store_delete_session(the.store, imported_id(0), &the.err));
    settled(scratch_write("source/a.jsonl", import_fixture("copilot.jsonl")));
    expect_text(import_folder(automatic), "");
    expect_text(sample_sql("SELECT id FROM sessions"), "s");
    expect_text(import_folder((struct sync_options){0}), "added added");
}

Test(import_sync, what_wrapping_has_recorded_is_not_imported_a_second_time)
{
    must(store_put_native(the.store, "s", &(struct native){"Copilot", "k1", 0, NULL}, &the.err));
    expect_text(import_text(import_fixture("copilot.jsonl")), "unchanged unchanged");
    expect_text(imported_id(0), "s");
    expect_text(sample_sql("SELECT id FROM sessions"), "s");
}

Test(import_sync, the_agents_own_id_is_kept_with_the_revision_that_it_holds)
{
    import_text(first_lines(import_fixture("qwen.jsonl"), 5));
    import_text(import_fixture("qwen.jsonl"));
    const json_t *row = json_array_get(pooled(store_find_native(the.store, "q1", &the.err)), 0);
    expect_text(json_get_string(row, "sessionId"), imported_id(0));
    cr_expect_eq(json_get_int(row, "revision", 0), 2);
}

Test(import_sync, a_file_of_which_nothing_can_be_read_fails)
{
    scratch_write("odd.jsonl", "{\"role\":\"user\",\"words\":\"a\"}\n");
    expect_refusal("stet import odd.jsonl", 1, "holds no message that stet can read");
}

Test(import_sync, listing_and_searching_bring_in_what_is_new_once_the_user_has_said_so)
{
    hide_real_histories();
    setenv("QWEN_HOME", scratch_path("qwen"), 1);
    scratch_write("qwen/projects/a.jsonl", first_lines(import_fixture("qwen.jsonl"), 5));
    cr_expect_null(strstr(succeed("stet sessions list"), "Count"));
    succeed("stet import --yes");
    expect_in(errors, "\"autoImport\": true");

    scratch_write("config/stet/config.json", "{\"autoImport\": true}");
    scratch_write("qwen/projects/a.jsonl", import_fixture("qwen.jsonl"));
    expect_in(succeed("stet sessions search thanks"), "Thanks");
    scratch_write("qwen/projects/b.jsonl", import_fixture("pi.jsonl"));
    scratch_write("qwen/projects/broken.json", "[{\"role\":\"user\"");
    expect_in(succeed("stet sessions list"), "Renaming");
    expect_text(errors, "");
}

Test(import_sync, a_text_that_was_redacted_does_not_come_back_by_an_extension_a_fork_or_a_repair)
{
    const char *sql =
        pooled_text("%s UPDATE messages SET content = 'a rather long password' WHERE content = 'two';",
                    import_fixture("hermes-merged.sql"));
    const char *more = "INSERT INTO messages (role, content) VALUES ('assistant', 'more');";
    import_database(sql);
    import_text(import_fixture("qwen.jsonl"));
    const char *qwen = imported_id(0);
    succeed("echo a rather long password | stet sessions redact --yes && echo Counting | stet sessions "
            "redact --yes");
    expect_text(import_database(pooled_text("%s%s", sql, more)), "extended");
    expect_text(import_text(first_lines(import_fixture("qwen.jsonl"), 6)), "forked");
    expect_text(session_columns(imported_id(0), "parent"), qwen);
    cr_expect_null(strstr(succeed("stet export --all"), "password"));
    cr_expect_null(strstr(out, "Counting"));

    succeed(pooled_text("stet import --db old.db %s/fixtures/import/release-1.jsonl && echo git status | "
                        "stet sessions redact --yes --db old.db",
                        TESTS_DIR));
    succeed(pooled_text("stet import --db old.db %s/fixtures/import/claude-commands.jsonl", TESTS_DIR));
    cr_expect_null(strstr(succeed("stet export --all --db old.db"), "git status"));
}
