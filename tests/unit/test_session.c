/* Turn locks, drafts, and two processes on one store. */
#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sample_store.h"
#include "session/draft.h"
#include "store/retry.h"

/* Locks belong to a descriptor, so a second connection stands in for another process. */
static struct store *other_store;
static struct session *other;

static void open_twice(void)
{
    sample_open();
    must(other_store = store_open(sample_path(), 0, &the.err));
    must(other = session_open(other_store, "s", &the.err));
}

static void close_both(void)
{
    session_close(other);
    store_close(other_store);
    sample_remove();
}

TestSuite(session, .init = open_twice, .fini = close_both, .timeout = 60);

static bool other_says(const char *text)
{
    return session_add(other, pooled(message_new(ROLE_USER, text)), "append", &the.err);
}

Test(session, during_a_turn_other_writers_are_refused_while_reads_reactions_and_forks_go_on)
{
    const char *id = id_at(sample_append(chat_of("a")), 0);
    must(session_lock(the.session, &the.err));
    sample_append(chat_of("b"));

    expect_failure(other_says("c"), ERR_SESSION_BUSY);
    cr_expect_eq(the.err.number, getpid());
    expect_failure(history_append(other, chat_of("c"), CURRENT_REVISION, &the.err), ERR_SESSION_BUSY);
    expect_failure(history_replace(other, chat_of("c"), MATCH_WHOLE, CURRENT_REVISION, &the.err),
                   ERR_SESSION_BUSY);
    expect_failure(session_delete(other, &the.err), ERR_SESSION_BUSY);
    must(pooled(session_react(other, &(struct reaction){id, "user", "👍", 0}, &the.err)));
    AUTO_SESSION struct session *fork = history_fork(other, NULL, NULL, &the.err);
    expect_text(texts_of(session_context(fork, &the.err)), "a b");

    session_unlock(the.session);
    must(other_says("c"));
}

Test(session, a_writer_that_has_fallen_behind_catches_up_first)
{
    must(session_context(other, &the.err));
    sample_append(chat_of("a b"));
    must(other_says("c"));
    expect_text(texts_of(session_context(other, &the.err)), "a b c");
}

Test(session, the_lock_of_a_killed_process_clears_itself)
{
    int ready[2];
    cr_assert_eq(pipe(ready), 0);
    const char *path = sample_path();
    session_close(other);
    store_close(other_store);
    other = NULL, other_store = NULL;
    sample_close(); /* SQLite's connections must not cross a fork */
    pid_t holder = fork();
    if (!holder) {
        struct session *held = session_open(store_open(path, 1, &the.err), "s", &the.err);
        if (session_lock(held, &the.err) && write(ready[1], "", 1) == 1)
            pause();
        _exit(1);
    }
    close(ready[1]);
    cr_assert_eq(read(ready[0], &(char){0}, 1), 1);
    sample_reopen();
    bool locked = session_lock(the.session, &the.err);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    cr_expect(!locked && the.err.number == holder, "%s", the.err.text);
    must(session_lock(the.session, &the.err));
}

static size_t count_lock_files(void)
{
    DIR *folder = opendir(scratch_path("data/stet.db-turns"));
    cr_assert_not_null(folder);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

Test(session, one_deleted_elsewhere_is_not_found_and_leaves_no_lock_file)
{
    must(session_delete(the.session, &the.err));
    expect_failure(other_says("a"), ERR_NOT_FOUND);
    expect_failure(session_settle(other, &the.err), ERR_NOT_FOUND);
    expect_failure(session_rename(other, "a", 1, &the.err), ERR_NOT_FOUND);
    expect_failure(session_change_settings(other, pooled_json("{'mode':null}"), &the.err), ERR_NOT_FOUND);
    cr_expect_eq(count_lock_files(), 0);
}

Test(session, one_deleted_and_imported_again_still_has_one_lock)
{
    must(session_delete(the.session, &the.err));
    AUTO_SESSION struct session *again = sample_new_session("s", "/work");
    must(session_lock(again, &the.err));
    expect_failure(other_says("a"), ERR_SESSION_BUSY);
    session_unlock(again);
    must(other_says("a"));
    cr_expect_eq(count_lock_files(), 1);
}

static struct retry retry;
static int attempts;

static void try_to_say(void *ctx)
{
    if (++attempts == 3)
        must(store_end(the.store, true, &the.err));
    if (other_says("late"))
        retry_stop(&retry);
    else
        cr_assert(retry_later(&retry, EV_DEFAULT, &the.err, try_to_say, ctx), "%s", the.err.text);
}

Test(session, a_save_that_finds_the_store_busy_is_retried_and_stored_once)
{
    must(store_begin(the.store, STORE_WRITE, &the.err));
    try_to_say(NULL);
    ev_run(EV_DEFAULT, 0);
    cr_expect_eq(attempts, 3);
    expect_text(texts_of(sample_transcript()), "late");

    cr_expect_not(retry_later(&retry, EV_DEFAULT, &(struct error){.kind = ERR_STORAGE}, try_to_say, NULL));
    retry.since = -STORE_BUSY_SECONDS;
    cr_expect_not(retry_later(&retry, EV_DEFAULT, &(struct error){.kind = ERR_STORE_BUSY}, try_to_say, NULL));
}

/* Drafts */

static struct {
    int count;
    enum error_kind failure;
    const char *stored; /* what another process could read at that moment */
} released;

static const char *stored_drafts(void)
{
    return texts_of(pooled(store_read_drafts(other_store, "s", &the.err)));
}

static void on_release(void *ctx, const struct error *err)
{
    (void)ctx;
    released.count++;
    released.failure = err ? err->kind : 0;
    released.stored = stored_drafts();
    ev_break(EV_DEFAULT, EVBREAK_ONE);
}

static struct draft *start_draft(const char *text)
{
    must(session_lock(the.session, &the.err));
    struct draft *draft = draft_new(EV_DEFAULT, the.session, on_release, NULL);
    draft_add(draft, "m1", DRAFT_TEXT, text, strlen(text));
    return draft;
}

Test(session, streamed_text_is_written_before_it_is_released_and_one_pass_is_one_row)
{
    struct draft *draft = start_draft("Hel");
    draft_add(draft, "m1", DRAFT_TEXT, "lo", 2);
    ev_run(EV_DEFAULT, 0);
    expect_text(released.stored, "Hello");
    expect_text(sample_sql("SELECT count(*) FROM drafts"), "1");

    draft_add(draft, "m1", DRAFT_TEXT, "!", 1);
    draft_add(draft, "m2", DRAFT_TEXT, "next", 4);
    must(session_add(the.session, pooled_json("{'role':'assistant','id':'m1','content':'Hello!'}"), "turn",
                     &the.err));
    draft_forget(draft, "m1");
    draft_free(draft);
    draft_free(NULL);
    expect_text(sample_sql("SELECT message_id FROM drafts"), "m2");
}

Test(session, each_piece_of_a_burst_is_written_before_it_is_released)
{
    struct draft *draft = start_draft("");
    for (size_t count = 1; count <= 100; count++) {
        draft_add(draft, "m1", DRAFT_TEXT, "x", 1);
        ev_run(EV_DEFAULT, 0);
        cr_assert_eq(strlen(released.stored), count);
    }
    draft_free(draft);
}

Test(session, text_is_released_unwritten_while_the_store_stays_busy_and_written_afterwards)
{
    struct draft *draft = start_draft("Hello");
    must(store_begin(other_store, STORE_WRITE, &the.err));
    ev_run(EV_DEFAULT, 0);
    cr_expect(released.count == 1 && !released.failure);
    expect_text(released.stored, "");
    must(store_end(other_store, true, &the.err));
    ev_run(EV_DEFAULT, 0);
    expect_text(stored_drafts(), "Hello");
    cr_expect_eq(released.count, 1);
    draft_free(draft);
}

Test(session, draining_gives_up_on_a_store_that_stays_busy_and_writes_to_one_that_is_free)
{
    struct draft *draft = start_draft("Hello");
    draft_drain(draft);
    expect_text(stored_drafts(), ""); /* nothing has been shown yet */
    must(store_begin(other_store, STORE_WRITE, &the.err));
    ev_run(EV_DEFAULT, 0);
    draft_drain(draft);
    must(store_end(other_store, true, &the.err));
    expect_text(stored_drafts(), "");
    draft_drain(draft);
    expect_text(stored_drafts(), "Hello");
    draft_free(draft);
}

Test(session, text_that_cannot_be_written_is_released_with_the_error)
{
    struct draft *draft = start_draft("Hello");
    sample_sql(
        "CREATE TEMP TRIGGER refuse BEFORE INSERT ON drafts BEGIN SELECT RAISE(ABORT, 'refused'); END");
    ev_run(EV_DEFAULT, 0);
    cr_expect_eq(released.failure, ERR_STORAGE);
    draft_free(draft);
}

Test(session, a_draft_is_left_alone_while_its_turn_runs_and_recovered_once_after_it)
{
    sample_append(chat_of("ask"));
    struct draft *draft = start_draft("caf\xc3");
    draft_add(draft, "m1", DRAFT_REASONING, "hm", 2);
    draft_add(draft, "m1", DRAFT_TEXT, "\xa9", 1);
    draft_free(draft);
    must(session_settle(other, &the.err) && session_settle(the.session, &the.err));
    cr_expect_eq(session_info(other)->message_count, 1);

    session_unlock(the.session);
    must(store_begin(the.store, STORE_WRITE, &the.err));
    expect_failure(session_settle(other, &the.err), ERR_STORE_BUSY);
    must(store_end(the.store, true, &the.err));
    must(session_settle(other, &the.err) && other_says("again") && session_settle(the.session, &the.err));
    json_t *transcript = sample_transcript(), *reply = json_array_get(transcript, 1);
    expect_text(texts_of(transcript), "ask café again");
    json_object_del(reply, "createdAt");
    json_object_del(reply, "content");
    expect_json(reply,
                "{'id':'m1','role':'assistant','reasoning':'hm','stopReason':'interrupted','reactions':[]}");
    expect_text(sample_sql("SELECT * FROM drafts"), "");
}

Test(session, the_last_outline_of_a_draft_counts_and_a_bad_one_does_not_block_the_session)
{
    struct draft *draft = start_draft("one");
    draft_set_message(draft, "m1", pooled_json("{'role':'assistant','model':'old'}"));
    must(draft_flush(draft, &the.err));
    draft_set_message(draft, "m1", pooled_json("{'role':'assistant','model':'older'}"));
    draft_set_message(draft, "m1", pooled_json("{'role':'user','content':[],'model':'new'}"));
    draft_add(draft, "m1", DRAFT_REASONING, "not for a user", 14);
    draft_set_message(draft, "m0", pooled_json("{'role':'assistant','toolCalls':7}"));
    draft_add(draft, "m0", DRAFT_TEXT, "two", 3);
    draft_set_message(draft, "m2", pooled_json("{'role':'summary','content':'x','keepFrom':'nowhere'}"));
    draft_free(draft);
    session_unlock(the.session);

    must(other_says("three"));
    expect_text(texts_of(sample_transcript()), "one two  three");
    expect_text(json_get_string(json_array_get(sample_transcript(), 0), "model"), "new");
}

Test(session, a_draft_that_cannot_be_recovered_yet_does_not_keep_a_reader_out)
{
    draft_free(start_draft("kept"));
    session_unlock(the.session);
    sample_sql(
        "CREATE TEMP TRIGGER refuse BEFORE INSERT ON messages BEGIN SELECT RAISE(ABORT, 'refused'); END");
    must(session_settle(the.session, &the.err));
    expect_text(stored_drafts(), "kept");
}
