/* session_commit, and what memory holds around a transaction. */
#include "sample_store.h"

TestSuite(commit, .init = sample_open, .fini = sample_remove, .timeout = 60);

static bool commit_prompt(const char *file_message_id)
{
    json_auto_t *tail = json_pack("[{s:s,s:s,s:s}]", "id", "m", "role", "user", "content", "hello");
    json_auto_t *settings = json_pack("{s:s}", "mode", "plan");
    const struct kept_file file = {file_message_id, 0, "/f", {0}, {"new", 3}};
    json_auto_t *stored =
        session_commit(the.session,
                       &(struct session_change){.cause = "prompt",
                                                .tail = tail,
                                                .settings = settings,
                                                .native = &(struct native){.agent = "other", .id = "its-own"},
                                                .cwd = "/moved",
                                                .files = &file,
                                                .file_count = 1},
                       &the.err);
    return stored != NULL;
}

static void expect_untouched(void)
{
    cr_expect_eq(session_info(the.session)->revision, 0);
    cr_expect_str_neq(session_info(the.session)->cwd, "/moved");
    cr_expect_null(json_get(session_info(the.session)->settings, "mode"));
    cr_expect_eq(json_array_size(session_context(the.session, &the.err)), 0);
    expect_text(texts_of(sample_transcript()), "");
}

Test(commit, changes_the_transcript_and_what_stands_beside_it_together)
{
    must(commit_prompt("m"));
    const struct session_info *info = session_info(the.session);
    cr_expect_str_eq(info->cwd, "/moved");
    cr_expect_str_eq(json_get_string(info->settings, "mode"), "plan");
    json_auto_t *natives = store_find_native(the.store, "its-own", &the.err);
    cr_expect_eq(json_get_int(json_array_get(natives, 0), "revision", 0), 1);
    expect_text(texts_of(sample_transcript()), "hello");
}

Test(commit, a_late_failure_leaves_the_store_and_memory_as_they_were)
{
    must(session_context(the.session, &the.err));
    cr_assert_not(commit_prompt("no such message"));
    expect_untouched();
}

Test(commit, memory_follows_the_rollback_of_an_outer_transaction)
{
    must(session_context(the.session, &the.err));
    must(store_begin(the.store, STORE_WRITE, &the.err));
    must(commit_prompt("m"));
    AUTO_SESSION struct session *opened_inside = session_open(the.store, "s", &the.err);
    cr_expect_not(store_end(the.store, false, &the.err));

    expect_untouched();
    cr_expect_eq(session_info(opened_inside)->revision, 0);
    must(commit_prompt("m"));
}

static bool commit_everything(void)
{
    const struct session_change change = {.cause = "retry",
                                          .tail = pooled_json("[{'id':'m','role':'user','content':'new'}]"),
                                          .truncates = true,
                                          .keep = 1,
                                          .native = &(struct native){.agent = "other", .id = "its-own"},
                                          .cwd = "/moved",
                                          .agent = "other",
                                          .title = "Titled",
                                          .pin = pooled_json("{'system':'Be brief.'}"),
                                          .refusals = pooled_json("{'m':1}"),
                                          .refused_by = "model",
                                          .resets_compaction = true,
                                          .compaction_retry_at = 77,
                                          .compaction_was_overloaded = true};
    return pooled(session_commit(the.session, &change, &the.err));
}

Test(commit, whichever_part_of_a_change_fails_none_of_it_is_kept)
{
    static const char *const writes[] = {
        "INSERT ON entries",
        "UPDATE ON sessions WHEN new.cwd = '/moved'",
        "UPDATE ON sessions WHEN new.agent = 'other'",
        "UPDATE ON sessions WHEN new.title = 'Titled'",
        "UPDATE ON sessions WHEN new.pin",
        "INSERT ON refusals",
        "UPDATE ON sessions WHEN new.compaction_failures = 0",
        "UPDATE ON sessions WHEN new.compaction_failures = 1",
        "INSERT ON natives",
    };
    sample_append(chat_of("kept dropped"));
    sample_sql("UPDATE sessions SET compaction_failures = 5");
    must(session_refresh(the.session, &the.err));
    const char *disk = sample_disk_state(), *memory = memory_state_of(the.session);
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        sample_sql(pooled_text("CREATE TEMP TRIGGER refuse BEFORE %s BEGIN SELECT RAISE(ABORT, 'no'); END",
                               writes[i]));
        expect_failure(commit_everything(), ERR_STORAGE);
        sample_sql("DROP TRIGGER refuse");
        cr_expect_str_eq(sample_disk_state(), disk, "%s", writes[i]);
        cr_expect_str_eq(memory_state_of(the.session), memory, "%s", writes[i]);
    }

    must(commit_everything());
    const struct session_info *info = session_info(the.session);
    expect_text(pooled_text("%s %s %s", info->cwd, info->agent, info->title), "/moved other Titled");
    cr_expect(info->compaction_failures == 1 && info->compaction_retry_at == 77);
    expect_text(texts_of(sample_transcript()), "kept new");
    expect_json(pooled(store_read_pin(the.store, "s", &the.err)), "{'system':'Be brief.'}");
    expect_json(pooled(store_read_refusals(the.store, "s", "model", &the.err)), "{'m':1}");
}

Test(commit, a_fork_and_the_changes_to_its_settings_are_one_commit)
{
    sample_append(chat_of("one two"));
    const json_t *settings = pooled_json("{'mode':'plan'}");
    const char *disk = sample_disk_state();
    sample_sql("CREATE TEMP TRIGGER refuse BEFORE UPDATE ON sessions WHEN instr(new.settings, 'plan')"
               " BEGIN SELECT RAISE(ABORT, 'no'); END");
    expect_failure(history_fork_with(the.session, NULL, NULL, settings, &the.err), ERR_STORAGE);
    expect_text(sample_disk_state(), disk);

    sample_sql("DROP TRIGGER refuse");
    AUTO_SESSION struct session *fork = history_fork_with(the.session, NULL, NULL, settings, &the.err);
    must(fork);
    expect_json(session_info(fork)->settings, "{'mode':'plan'}");
    expect_json(session_info(the.session)->settings, "{}");
}
