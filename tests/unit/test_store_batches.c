/* Large deletes, forks and imports go in batches. Between any two, where a kill may come, a reader sees all
 * or nothing. */
#include <string.h>

#include "exchange/import/merge.h"
#include "importing.h"
#include "store/search/search.h"
#include "store/txn.h"
#include "store/upkeep/batches.h"
#include "varied_store.h"

TestSuite(batches, .init = sample_open, .fini = importing_end, .timeout = 120);

static json_t *numbered(const char *prefix, int count, int width)
{
    json_t *messages = pooled(json_array());
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *text = xasprintf("%s%-*d", prefix, width, i);
        json_t *message = message_new(i % 2 ? ROLE_ASSISTANT : ROLE_USER, text);
        json_put(message, "usage", json_pack("{s:i,s:f}", "outputTokens", i, "cost", 0.01));
        json_array_append_new(messages, message);
    }
    return messages;
}

static const char *listed(struct store *store)
{
    return pooled_encoding(pooled(store_read_family(store, NULL, &the.err)));
}

static size_t hits_for(const char *word)
{
    const struct search_query query = {.text = word, .length = strlen(word), .limit = 10};
    return json_array_size(pooled(store_search(the.store, &query, &the.err)));
}

Test(batches, a_large_delete_is_whole_at_once_and_swept_later)
{
    sample_append(chat_of("shared"));
    AUTO_SESSION struct session *fork = history_fork(the.session, NULL, NULL, &the.err);
    sample_append(numbered("doomed ", 1500, 0));
    must(session_delete(the.session, &the.err));

    int batches = 0;
    struct store *next_process = store_open(sample_path(), 0, &the.err);
    for (bool has_more = true; has_more; batches++) {
        expect_text(listed(the.store), pooled_text("['%s']", session_id(fork)));
        cr_expect_eq(hits_for("doomed"), 0);
        if (batches == 1)
            expect_text(failed_checks(), "");
        must(store_sweep_some(next_process, &has_more, &the.err));
    }
    store_close(next_process);
    cr_expect_geq(batches, 3);
    expect_text(sample_sql("SELECT count(*) FROM messages"), "1");
    expect_text(sample_sql("SELECT count(*) FROM sessions"), "1");
    assert_store_is_sound();
}

Test(batches, a_session_can_be_imported_again_before_it_is_swept)
{
    sample_append(numbered("back", 800, 0));
    const char *before = exported(the.store, "s", export_jsonl);
    must(session_delete(the.session, &the.err));
    expect_text(import_text(before), "added");
    must(store_sweep(the.store, NULL, &the.err));
    cr_expect(str_equal(exported(the.store, "s", export_jsonl), before));
    assert_store_is_sound();
}

static void fork_one_batch(void)
{
    expect_failure(history_fork(the.session, NULL, NULL, &the.err), ERR_STORE_BUSY);
    expect_text(listed(the.store), "['s']");
}

static void expect_fork_equals_source(void)
{
    AUTO_SESSION struct session *fork = history_fork(the.session, NULL, NULL, &the.err);
    must(fork);
    cr_expect(json_equal(pooled(store_read_ids(the.store, session_id(fork), CURRENT_REVISION, 0, &the.err)),
                         pooled(store_read_ids(the.store, "s", CURRENT_REVISION, 0, &the.err))));
    cr_expect_eq(session_info(fork)->revision, 1);
    must(session_add(fork, pooled(message_new(ROLE_USER, "onward")), "test", &the.err));
    must(store_sweep(the.store, NULL, &the.err));
    expect_text(sample_sql("SELECT count(*) FROM sessions"), "2");
    expect_text(failed_checks(), "");
}

Test(batches, a_large_fork_appears_whole_as_of_its_last_batch)
{
    const json_t *ids = sample_append(numbered("m", STORE_COPIED_AT_ONCE + 10, 0));
    fork_one_batch();
    must(store_sweep(the.store, NULL, &the.err)); /* which leaves living work alone */

    /* What has been copied is no longer so. */
    must(pooled(history_rewind(the.session, id_at(ids, STORE_COPIED_AT_ONCE - 10), "undo", CURRENT_REVISION,
                               &the.err)));
    sample_append(numbered("other", 30, 0));
    fork_one_batch();
    sample_append(chat_of("late"));
    expect_fork_equals_source();
}

Test(batches, a_fork_whose_process_has_ended_is_swept)
{
    sample_append(numbered("m", STORE_COPIED_AT_ONCE + 1, 0));
    fork_one_batch();
    sample_reopen();
    must(store_sweep(the.store, NULL, &the.err));
    expect_text(sample_sql("SELECT count(*) FROM sessions"), "1");
    assert_store_is_sound();
}

/* Imports */

static struct watch {
    struct store *reader;
    json_t *states; /* each distinct one that the reader saw, in order */
    int commits;
} watch;

static int look_after_commit(void *ctx, sqlite3 *db, const char *name, int pages)
{
    (void)ctx, (void)db, (void)name, (void)pages;
    struct error ignored;
    CLEANUP(session_info_free) struct session_info info = {0};
    store_read_session(watch.reader, "s", &info, &ignored);
    json_auto_t *ids = store_read_family(watch.reader, NULL, &ignored);
    json_auto_t *state = json_pack("[I,I]", (json_int_t)json_array_size(ids), (json_int_t)info.message_count);
    if (!json_equal(state, json_array_last(watch.states)))
        json_array_append(watch.states, state);
    watch.commits++;
    return SQLITE_OK;
}

/* Copies the sample session into the other store, and returns [sessions, messages] as a reader saw them. */
static json_t *import_watched(const char *outcome)
{
    const char *text = exported(the.store, "s", export_jsonl);
    write_bytes(scratch_path("export.jsonl"), &(struct buf){(char *)text, strlen(text), 0});
    watch = (struct watch){store_open(store_path(other_store()), 0, &the.err), pooled(json_array()), 0};
    sqlite3_wal_hook(other_store()->db, look_after_commit, NULL);
    expect_text(import_into(other_store(), scratch_path("export.jsonl")), outcome);
    sqlite3_wal_hook(other_store()->db, NULL, NULL);
    store_close(watch.reader);
    cr_expect(str_equal(exported(other_store(), "s", export_jsonl), text));
    cr_expect(json_get_bool(pooled(store_check(other_store(), no_progress, &the.err)), "ok"));
    return watch.states;
}

Test(batches, a_large_import_is_many_commits_and_one_change)
{
    for (int i = 0; i < 10; i++)
        varied_turn(the.session);
    sample_append(numbered("first", 200, 4000));
    const int64_t first = session_info(the.session)->message_count;
    expect_json(import_watched("added"), pooled_text("[[0,0],[1,%d]]", (int)first));
    cr_expect_geq(watch.commits, 4);

    /* A session that is open elsewhere goes on, although it has a new key. */
    AUTO_SESSION struct session *open = session_open(other_store(), "s", &the.err);
    const json_t *ids = sample_append(numbered("second", 200, 4000));
    must(pooled(history_rewind(the.session, id_at(ids, 150), "undo", CURRENT_REVISION, &the.err)));
    must(pooled(session_react(the.session, &(struct reaction){id_at(ids, 1), "user", "👍", 0}, &the.err)));
    expect_json(import_watched("extended"), pooled_text("[[1,%d],[1,%d]]", (int)first, (int)first + 150));
    must(session_add(open, pooled(message_new(ROLE_USER, "onward")), "test", &the.err));
    cr_expect_eq(session_info(open)->message_count, first + 151);
}

Test(batches, a_small_import_is_whole_with_its_first_commit)
{
    sample_append(chat_of("a b"));
    expect_json(import_watched("added"), "[[1,2]]");
}
