/* Rewind, restore, redo and fork, and the files that follow them. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/secret.h"
#include "sample_store.h"
#include "session/files.h"
#include "turn/files/restore.h"

TestSuite(history, .init = sample_open, .fini = sample_remove, .timeout = 60);

static json_t *undo(const char *id)
{
    return pooled(history_rewind(the.session, id, "undo", CURRENT_REVISION, &the.err));
}

static bool redo(void)
{
    int64_t revision;
    return history_find_redo(the.session, &revision, &the.err) &&
           history_restore(the.session, revision, "redo", CURRENT_REVISION, &the.err);
}

Test(history, a_rewind_sets_a_prompt_aside_with_all_after_it)
{
    json_t *ids = sample_append(chat_of("a b c d"));
    json_t *result = undo(id_at(ids, 2));
    cr_expect_eq(json_get_int(result, "count", 0), 2);
    expect_text(message_id(json_get(result, "message")), id_at(ids, 2));
    expect_text(texts_of(session_context(the.session, &the.err)), "a b");
    expect_text(texts_of(view_of("s", VIEW_TRANSCRIPT, 1)), "a b c d");
}

Test(history, a_refused_rewind_or_restore_changes_nothing)
{
    json_t *ids = sample_append(chat_of("a b c"));
    must(undo(id_at(ids, 2)));
    const char *disk = sample_disk_state();
    expect_failure(undo(id_at(ids, 1)), ERR_INVALID);
    expect_failure(undo(id_at(ids, 2)), ERR_NOT_FOUND);
    expect_failure(undo("unknown"), ERR_NOT_FOUND);
    expect_failure(history_rewind(the.session, id_at(ids, 0), "undo", 1, &the.err), ERR_CONFLICT);
    expect_failure(history_restore(the.session, 1, "restore", 1, &the.err), ERR_CONFLICT);
    expect_failure(history_restore(the.session, 3, "restore", 2, &the.err), ERR_NOT_FOUND);
    expect_text(sample_disk_state(), disk);
    cr_expect_not(session_is_locked(the.session));
}

Test(history, each_redo_takes_back_one_undo_until_something_new_is_said)
{
    expect_failure(redo(), ERR_INVALID);
    json_t *ids = sample_append(chat_of("a b c d e f"));
    must(undo(id_at(ids, 4)) && undo(id_at(ids, 2)) && redo());
    expect_text(texts_of(sample_transcript()), "a b c d");
    must(undo(id_at(ids, 0)) && redo() && redo());
    expect_text(texts_of(sample_transcript()), "a b c d e f");
    expect_failure(redo(), ERR_INVALID);
    must(undo(id_at(ids, 4)));
    sample_append(chat_of("new"));
    expect_failure(redo(), ERR_INVALID);
}

Test(history, a_rewind_past_a_summary_brings_the_old_context_and_plan_back)
{
    const char *plan = "[{'role':'assistant','toolCalls':[{'display':{'entries':[{'content':'%s','priority':'"
                       "low','status':'pending'}]}}]}]";
    expect_json(pooled(store_read_plan(the.store, "s", &the.err)), "null");
    sample_append(pooled_json(plan, "first"));
    json_t *ids = sample_append(chat_of("a b c"));
    sample_append(pooled_json(plan, "second"));
    sample_append(pooled_json("[{'role':'summary','content':'sum'}]"));
    expect_text(texts_of(session_context(the.session, &the.err)), "sum");
    cr_expect(json_array_find(pooled(store_read_plan(the.store, "s", &the.err)), "content", "second"));

    must(undo(id_at(ids, 2)));
    expect_text(texts_of(session_context(the.session, &the.err)), " a b");
    cr_expect(json_array_find(pooled(store_read_plan(the.store, "s", &the.err)), "content", "first"));
}

Test(history, a_fork_shares_bodies_and_copies_reactions_settings_and_the_pin)
{
    json_t *ids = sample_append(chat_of("a b c"));
    for (size_t i = 0; i < 3; i += 2)
        must(pooled(session_react(the.session, &(struct reaction){id_at(ids, i), "user", "👍", 0}, &the.err)));
    must(session_change_settings(the.session, pooled_json("{'mode':'plan','inner':'x'}"), &the.err));
    must(store_set_pin(the.store, "s", pooled_json("['pin']"), &the.err));

    AUTO_SESSION struct session *fork = history_fork(the.session, "/new", id_at(ids, 2), &the.err);
    must(fork);
    const struct session_info *info = session_info(fork);
    expect_text(pooled_text("%s %s %s %s", info->parent, info->parent_kind, info->cwd, info->title),
                "s fork /new a");
    expect_json(info->settings, "{'mode':'plan'}");
    expect_json(pooled(store_read_pin(the.store, info->id, &the.err)), "['pin']");
    cr_expect_eq(json_array_size(pooled(store_read_reactions(the.store, info->id, &the.err))), 1);
    expect_text(sample_sql("SELECT count(*) FROM messages"), "3");

    must(session_add(fork, pooled(message_new(ROLE_USER, "other")), "append", &the.err));
    expect_text(texts_of(session_context(fork, &the.err)), "a b other");
    expect_text(texts_of(sample_transcript()), "a b c");
}

Test(history, a_fork_before_the_first_message_is_empty_and_one_before_an_unknown_message_is_refused)
{
    json_t *ids = sample_append(chat_of("a"));
    const char *disk = sample_disk_state();
    expect_failure(history_fork(the.session, NULL, "unknown", &the.err), ERR_NOT_FOUND);
    expect_text(sample_disk_state(), disk);
    AUTO_SESSION struct session *fork = history_fork(the.session, NULL, id_at(ids, 0), &the.err);
    cr_expect(fork && !session_info(fork)->message_count && !session_info(fork)->title);
}

/* Files */

static struct span span_of(const char *text)
{
    return (struct span){text, text ? strlen(text) : 0};
}

/* A turn that runs a command and changes a file, where NULL is no file. Returns the id of its prompt. */
static const char *turn_that_writes(const char *name, const char *before, const char *after)
{
    json_t *ids = sample_append(
        pooled_json("[{'role':'user','content':'go'},{'role':'assistant','toolCalls':"
                    "[{'id':'1','name':'write','arguments':''},"
                    "{'id':'2','name':'shell','arguments':'','display':{'kind':'execute'}}]}]"));
    must(sample_keep_file(id_at(ids, 1), 0, scratch_write(name, after), span_of(before), span_of(after)));
    return id_at(ids, 0);
}

static const char *content_of(const char *name)
{
    AUTO_BUF struct buf text = {0};
    return file_read(scratch_path(name), 100, &text, &the.err) ? pooled_text("%s", buf_text(&text))
                                                               : "no file";
}

static void keep_report(void *ctx, const json_t *report)
{
    *(json_t **)ctx = pooled(json_ref(report));
}

static json_t *follow_from(int64_t revision, enum restore_manner manner)
{
    json_t *report = NULL;
    restore_start(EV_DEFAULT, &(struct restore_request){the.session, scratch_dir(), revision, manner},
                  keep_report, &report);
    while (!report)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    return report;
}

static json_t *follow(bool keep_files)
{
    json_t *report = follow_from(session_info(the.session)->revision - 1,
                                 keep_files ? RESTORE_NOTHING : RESTORE_CAREFULLY);
    cr_assert_null(json_get(report, "error"), "%s", pooled_encoding(report));
    return report;
}

Test(history, files_go_back_with_an_undo_and_forward_with_a_redo)
{
    const char *first = turn_that_writes("a", "", "one");
    turn_that_writes("a", "one", "two");
    turn_that_writes("new/b", NULL, "made");
    chmod(scratch_path("a"), 0750);

    must(undo(first));
    cr_expect_eq(json_get_int(follow(true), "commands", 0), 3);
    expect_text(content_of("a"), "two");
    cr_expect_eq(json_array_size(json_get(follow(false), "restored")), 2);
    expect_text(content_of("a"), "");
    expect_text(content_of("new/b"), "no file");
    expect_json(follow(false), "{'restored':[],'skipped':[],'commands':3}");

    rmdir(scratch_path("new"));
    must(redo());
    cr_expect_eq(json_get_int(follow(false), "commands", -1), 0);
    expect_text(content_of("a"), "two");
    expect_text(content_of("new/b"), "made");
    cr_expect_eq(access(scratch_path("a"), X_OK), 0);
}

Test(history, a_file_that_someone_changed_after_or_between_the_edits_is_left_alone_and_named)
{
    const char *first = turn_that_writes("after", "old", "new");
    scratch_write("after", "mine");
    turn_that_writes("between", "old", "new");
    turn_that_writes("between", "new and mine", "newer and mine");
    turn_that_writes("folder", "old", "new");
    unlink(scratch_path("folder"));
    mkdir(scratch_path("folder"), 0700);

    must(undo(first));
    json_t *skipped = json_get(follow(false), "skipped");
    cr_expect_eq(json_array_size(skipped), 3);
    expect_text(json_get_string(json_array_find(skipped, "path", scratch_path("after")), "reason"),
                "it has changed since");
    expect_text(content_of("after"), "mine");
    expect_text(content_of("between"), "newer and mine");
}

Test(history, changes_that_were_filed_out_of_order_are_chained_by_their_contents)
{
    const char *first = turn_that_writes("a", "middle", "last");
    turn_that_writes("a", "first", "middle");
    scratch_write("a", "last");
    must(undo(first));
    follow(false);
    expect_text(content_of("a"), "first");
}

Test(history, a_file_whose_folder_has_gone_for_good_is_named)
{
    must(undo(turn_that_writes("folder/a", NULL, "new")));
    follow(false);
    cr_assert(rmdir(scratch_path("folder")) == 0 && symlink("nowhere", scratch_path("folder")) == 0);
    must(redo());
    cr_expect_eq(json_array_size(json_get(follow(false), "skipped")), 1);
}

Test(history, a_damaged_copy_is_never_put_back)
{
    must(undo(turn_that_writes("a", "old", "new")));
    sample_sql("UPDATE blobs SET data = x'00', packed = NULL");
    cr_expect_eq(json_array_size(json_get(follow(false), "skipped")), 1);
    expect_text(content_of("a"), "new");
    cr_expect(json_get(follow_from(9, RESTORE_CAREFULLY), "error"));
}

Test(history, a_call_that_writes_twice_keeps_the_first_before_and_the_last_after)
{
    const char *prompt = turn_that_writes("a", "old", "guess"), *path = scratch_write("a", "formatted");
    const char *reply = message_id(json_array_last(sample_transcript()));
    must(sample_keep_file(reply, 0, path, span_of("unused"), span_of("formatted")));
    expect_failure(sample_keep_file("unknown", 0, path, span_of(""), span_of("")), ERR_NOT_FOUND);
    assert_store_is_sound();
    must(undo(prompt));
    follow(false);
    expect_text(content_of("a"), "old");
}

Test(history, a_file_that_gains_or_loses_a_key_is_not_copied_and_is_left_alone)
{
    static const char key[] = "a-key-of-some-length";
    secret_register(key);
    const char *prompt = turn_that_writes("other", "old", "new");
    const char *reply = message_id(json_array_last(sample_transcript()));
    must(files_keep_change(
        the.store, &(struct kept_file){reply, 0, scratch_write("gains", key), span_of("plain"), span_of(key)},
        &the.err));
    must(files_keep_change(
        the.store,
        &(struct kept_file){reply, 0, scratch_write("loses", "plain"), span_of(key), span_of("plain")},
        &the.err));
    expect_text(sample_sql("SELECT count(*) FROM blobs WHERE instr(data, 'a-key')"), "0");
    must(undo(prompt));
    cr_expect_eq(json_array_size(json_get(follow(false), "skipped")), 2);
    expect_text(pooled_text("%s %s %s", content_of("other"), content_of("gains"), content_of("loses")),
                "old a-key-of-some-length plain");
}

Test(history, a_command_that_was_refused_is_not_counted)
{
    const char *prompt = turn_that_writes("a", "old", "new");
    sample_append(
        pooled_json("[{'role':'assistant','toolCalls':[{'id':'3','name':'x','arguments':'','display':{'kind':"
                    "'execute'}}]},"
                    "{'role':'tool','toolCallId':'2','content':'no','_meta':{'stet':{'notRun':true}}},"
                    "{'role':'tool','toolCallId':'stray','content':'no','_meta':{'stet':{'notRun':true}}}]"));
    must(undo(prompt));
    cr_expect_eq(json_get_int(follow(true), "commands", 0), 1);
}

Test(history, the_edits_and_commands_of_a_delegate_follow_the_call_that_began_it)
{
    json_t *ids = sample_append(pooled_json("[{'role':'user','content':'go'},{'role':'assistant','toolCalls':"
                                            "[{'id':'refused','name':'delegate','arguments':''},{'id':'run','"
                                            "name':'delegate','arguments':''}]}]"));
    struct session *parent = the.session;
    the.session = sample_new_session(history_child_id(id_at(ids, 1), 1).text, "/work");
    json_t *child_ids = sample_append(
        pooled_json("[{'role':'assistant','toolCalls':[{'id':'1','name':'write','arguments':''},"
                    "{'id':'2','name':'shell','arguments':'','display':{'kind':'execute'}}]}]"));
    must(sample_keep_file(id_at(child_ids, 0), 0, scratch_write("a", "new"), span_of("old"), span_of("new")));
    session_close(the.session);
    the.session = parent;

    must(undo(id_at(ids, 0)));
    cr_expect_eq(json_get_int(follow(false), "commands", 0), 1);
    expect_text(content_of("a"), "old");
    must(redo());
    follow(false);
    expect_text(content_of("a"), "new");
}
