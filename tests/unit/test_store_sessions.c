/* The row of a session, what stands beside its transcript, and its deletion. */
#include <string.h>

#include "sample_store.h"

TestSuite(session_rows, .init = sample_open, .fini = sample_remove, .timeout = 60);

static void add_session(struct session_info seed, int64_t active_at)
{
    seed.cwd = seed.cwd ? seed.cwd : "/work";
    seed.agent = seed.agent ? seed.agent : "stet";
    must(store_create_session(the.store, &seed, &the.err));
    CLEANUP(session_info_free) struct session_info info = {.id = xstrdup(seed.id)};
    struct replacement change = {.tail = chat_of("hello"), .cause = "append", .time = active_at};
    must(pooled(store_replace_messages(the.store, &info, &change, &the.err)));
}

struct listing {
    struct buf ids;
    size_t room;
    struct session_filter *filter;
};

static bool note_session(void *ctx, const struct session_info *info)
{
    struct listing *listing = ctx;
    buf_puts(&listing->ids, info->id);
    listing->filter->before_time = info->updated_at;
    listing->filter->before_key = info->key;
    return --listing->room;
}

/* Leaves `filter` at the next page. */
static const char *list(struct session_filter *filter, size_t limit)
{
    struct listing listing = {.room = limit, .filter = filter};
    must(store_list_sessions(the.store, filter, note_session, &listing, &the.err));
    AUTO_FREE char *ids = buf_take(&listing.ids);
    return pooled_text("%s", ids);
}

Test(session_rows, are_listed_by_newest_activity_in_pages_that_survive_ties)
{
    add_session((struct session_info){.id = "a"}, 30);
    add_session((struct session_info){.id = "b"}, 20);
    add_session((struct session_info){.id = "c"}, 20);
    add_session((struct session_info){.id = "d", .created_at = 5, .updated_at = 6}, 10);
    struct session_filter filter = {0};
    expect_text(list(&filter, 2), "ac");
    expect_text(list(&filter, 2), "bd");
    expect_text(list(&filter, 2), "");
}

Test(session_rows, are_filtered_by_folder_agent_parent_and_archive)
{
    add_session((struct session_info){.id = "a"}, 4);
    add_session((struct session_info){.id = "b"}, 3);
    add_session((struct session_info){.id = "c"}, 2);
    add_session((struct session_info){.id = "d", .parent = "a", .parent_kind = "delegate"}, 1);
    must(store_set_cwd(the.store, "a", "/other", &the.err) &&
         store_set_agent(the.store, "b", "wrapped", &the.err) &&
         store_set_archived(the.store, "c", true, &the.err));
    expect_text(list(&(struct session_filter){0}, 9), "ab");
    expect_text(list(&(struct session_filter){.cwd = "/other"}, 9), "a");
    expect_text(list(&(struct session_filter){.agent = "wrapped"}, 9), "b");
    expect_text(list(&(struct session_filter){.archived = ARCHIVED_ONLY}, 9), "c");
    expect_text(list(&(struct session_filter){.parent = "a", .with_hidden = true}, 9), "d");
    expect_text(list(&(struct session_filter){.archived = ARCHIVED_INCLUDE, .with_hidden = true}, 9),
                "sabcd");
}

Test(session_rows, an_unknown_id_is_not_found_and_a_taken_one_is_refused)
{
    expect_failure(session_open(the.store, "missing", &the.err), ERR_NOT_FOUND);
    expect_text(the.err.name, "missing");
    expect_failure(session_create(the.store, session_info(the.session), &the.err), ERR_STORAGE);
    AUTO_SESSION struct session *unnamed = sample_new_session(NULL, "/");
    cr_expect_eq(strlen(session_id(unnamed)), 36);
}

Test(session_rows, the_title_comes_from_the_first_prompt_until_the_user_fixes_one)
{
    sample_append(
        pooled_json("[{'role':'user','content':'news','audience':['assistant']},"
                    "{'role':'user','content':' Fix\\nthe test '},{'role':'user','content':'later'}]"));
    expect_text(session_info(the.session)->title, "Fix the test");
    expect_failure(session_rename(the.session, " \n", 2, &the.err), ERR_INVALID);
    must(session_rename(the.session, "My\tname", 7, &the.err));
    must(store_set_title(the.store, "s", "guessed", false, &the.err));
    sample_save(chat_of("anew"));
    expect_text(session_info(the.session)->title, "My name");
}

Test(session_rows, settings_are_merged_and_null_removes_one)
{
    must(session_change_settings(the.session, pooled_json("{'mode':'ask','model':'m'}"), &the.err));
    must(session_change_settings(the.session, pooled_json("{'mode':null,'effort':'low'}"), &the.err));
    expect_json(session_info(the.session)->settings, "{'model':'m','effort':'low'}");
}

Test(session_rows, overloads_are_counted_until_another_failure_a_reset_or_a_summary)
{
    const char *state = "SELECT compaction_failures, cooldown_until FROM sessions";
    must(store_note_compaction_failure(the.store, "s", true, 5, &the.err));
    must(store_note_compaction_failure(the.store, "s", true, 6, &the.err));
    expect_text(sample_sql(state), "2|6");
    must(store_note_compaction_failure(the.store, "s", false, 7, &the.err));
    expect_text(sample_sql(state), "0|7");
    must(store_reset_compaction(the.store, "s", &the.err));
    expect_text(sample_sql(state), "0|0");
    must(store_note_compaction_failure(the.store, "s", true, 8, &the.err));
    sample_append(pooled_json("[{'role':'summary','content':'x'}]"));
    expect_text(sample_sql(state), "0|0");
}

static const char *react(const char *id, const char *author, const char *emoji)
{
    return pooled_encoding(
        pooled(session_react(the.session, &(struct reaction){id, author, emoji, 1}, &the.err)));
}

Test(session_rows, the_same_reaction_clears_and_another_replaces)
{
    const char *id = id_at(sample_append(chat_of("a")), 0);
    expect_text(react(id, "user", "👍"), "[{'author':'user','emoji':'👍'}]");
    expect_text(react(id, "user", "🎉"), "[{'author':'user','emoji':'🎉'}]");
    expect_text(react(id, "agent", "🎉"), "[{'author':'agent','emoji':'🎉'},{'author':'user','emoji':'🎉'}]");
    expect_text(react(id, "user", "🎉"), "[{'author':'agent','emoji':'🎉'}]");
    expect_json(json_get(json_array_get(sample_transcript(), 0), "reactions"),
                "[{'author':'agent','emoji':'🎉'}]");
    expect_text(react(id, "agent", NULL), "[]");
    expect_text(sample_sql("SELECT revision FROM sessions"), "1");
}

Test(session_rows, a_reaction_needs_a_short_symbol_and_a_live_message_of_the_session)
{
    const char *id = id_at(sample_append(chat_of("a")), 0);
    const char *const bad[] = {
        "", "two words", "\x1b[2J", "\xff", pooled_text("%065d", 0), pooled_text("%064d…", 0)};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        expect_failure(session_react(the.session, &(struct reaction){id, "user", bad[i], 0}, &the.err),
                       ERR_INVALID);

    const struct reaction like = {id, "user", "👍", 0};
    AUTO_SESSION struct session *other = sample_new_session("other", "/");
    expect_failure(session_react(other, &like, &the.err), ERR_NOT_FOUND);
    react(id, "user", "🎉");
    sample_save(chat_of(""));
    expect_failure(session_react(the.session, &like, &the.err), ERR_NOT_FOUND);
    expect_json(pooled(store_read_reactions(the.store, "s", &the.err)),
                pooled_text("[{'messageId':'%s','author':'user','emoji':'🎉','time':1,'live':false}]", id));
}

Test(session_rows, refusals_add_up)
{
    const char *id = id_at(sample_append(chat_of("a")), 0);
    must(store_add_refusals(the.store, "s", "test/model", pooled_json("{'%s':1,'unknown':1}", id), &the.err));
    must(store_add_refusals(the.store, "s", "test/model", pooled_json("{'%s':4}", id), &the.err));
    expect_json(pooled(store_read_refusals(the.store, "s", "test/model", &the.err)),
                pooled_text("{'%s':5}", id));
}

Test(session_rows, a_delete_takes_delegates_and_whatever_nothing_else_refers_to)
{
    const char *image =
        "[{'role':'user','content':[{'type':'image','mimeType':'image/png','data':'%02000d'}]}]";
    sample_append(pooled_json(image, 1));
    must(store_set_pin(the.store, "s", pooled_json("['old']"), &the.err));
    must(store_set_pin(the.store, "s", pooled_json("['pin']"), &the.err));
    AUTO_SESSION struct session *fork = history_fork(the.session, NULL, NULL, &the.err);
    const char *id = id_at(sample_append(pooled_json(image, 2)), 0);
    must(sample_keep_file(id, 0, "/a", (struct span){"x", 1}, (struct span){"y", 1}));
    react(id, "user", "👍");
    add_session((struct session_info){.id = "child", .parent = "s", .parent_kind = "delegate"}, 1);
    add_session((struct session_info){.id = "grandchild", .parent = "child", .parent_kind = "delegate"}, 1);

    must(session_delete(the.session, &the.err));
    expect_text(sample_sql("SELECT id FROM sessions"), session_id(fork));
    expect_text(sample_sql("SELECT count(*) FROM blobs"), "2");
    expect_text(texts_of(view_of(session_id(fork), VIEW_TRANSCRIPT, CURRENT_REVISION)), "[image]");
    assert_store_is_sound();

    must(session_delete(fork, &the.err));
    expect_text(sample_sql("SELECT * FROM messages; SELECT * FROM blobs; SELECT * FROM attachments;"
                           "SELECT * FROM file_changes; SELECT * FROM reactions; SELECT * FROM revisions"),
                "");
    expect_failure(store_delete_session(the.store, "s", &the.err), ERR_NOT_FOUND);
}
