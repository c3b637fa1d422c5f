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
