/* What format 2 keeps small, and what it keeps apart. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "store/maintenance.h"
#include "store/natives.h"
#include "store/turn_reads.h"
#include "store/upkeep/batches.h"
#include "varied_store.h"

TestSuite(rows, .init = sample_open, .fini = sample_remove, .timeout = 120);

enum { FILE_BYTES = 300000 };

static struct span version(int number)
{
    char *text = (char *)noise_of(0, FILE_BYTES);
    for (int edit = 1; edit <= number; edit++)
        text[edit * 7919 % FILE_BYTES] = '\n';
    return (struct span){text, FILE_BYTES};
}

static void edit_in(struct session *session, int from, int to)
{
    const json_t *ids = pooled(history_append(session, chat_of("edit"), CURRENT_REVISION, &the.err));
    for (int number = from; number < to; number++)
        must(sample_keep_file(id_at(ids, 0), number, "/a", version(number), version(number + 1)));
}

static bool can_read(struct store *store, int number)
{
    AUTO_BUF struct buf stored = {0};
    const struct span expected = version(number);
    return store_read_blob(store, digest_of(expected.start, expected.length).hex, &stored, &the.err) &&
           memcmp(stored.data, expected.start, FILE_BYTES) == 0;
}

Test(rows, versions_of_a_file_share_their_bytes_also_after_a_recovery)
{
    edit_in(the.session, 0, 10);
    const char *size = "SELECT count(*), sum(length(packed) + length(data)) < 200000 FROM blobs";
    expect_text(sample_sql(size), "11|1");
    sample_close();
    cr_assert_eq(rename(sample_path(), scratch_path("moved.db")), 0);
    const struct recovery recovery = {
        .damaged = scratch_path("moved.db"), .target = scratch_path("new.db"), .progress = no_progress};
    must(pooled(store_recover(&recovery, &the.err)) &&
         (the.store = store_open(recovery.target, 0, &the.err)));
    expect_text(sample_sql(size), "11|1");
    for (int number = 0; number <= 10; number++)
        must(can_read(the.store, number));
    expect_text(failed_checks(), "");
}

Test(rows, a_damaged_difference_spoils_only_itself_and_a_damaged_base_is_mended_by_storing_it_again)
{
    edit_in(the.session, 0, 3);
    sample_sql("UPDATE blobs SET packed = substr(packed, 1, 20) WHERE key = 2");
    cr_expect(!can_read(the.store, 1) && can_read(the.store, 0) && can_read(the.store, 2));
    sample_sql("UPDATE blobs SET packed = x'00' WHERE key = 1");
    cr_expect_not(can_read(the.store, 2));
    expect_text(failed_checks(), "blobs");
    edit_in(the.session, 0, 1);
    expect_text(failed_checks(), "");
}

Test(rows, a_deleted_version_stays_only_as_a_base_and_only_until_a_prune)
{
    AUTO_SESSION struct session *later = sample_new_session("later", "/");
    edit_in(the.session, 0, 1);
    edit_in(later, 1, 4);
    bool is_final;
    must(session_delete(the.session, &the.err) && store_sweep(the.store, no_progress, &the.err));
    cr_expect(can_read(the.store, 4));
    must(store_reclaim(the.store, &is_final, &the.err));
    cr_expect(!can_read(the.store, 0) && can_read(the.store, 1) && can_read(the.store, 4));
    expect_text(sample_sql("SELECT count(*), count(base) FROM blobs"), "4|3");
    must(session_delete(later, &the.err) && store_sweep(the.store, no_progress, &the.err));
    expect_text(sample_sql("SELECT count(*) FROM blobs"), "0");
}

Test(rows, a_damaged_packed_body_is_one_placeholder)
{
    sample_append(chat_of(pooled_text("%0900d %0900d", 1, 2)));
    expect_text(sample_sql("SELECT DISTINCT body, length(packed) < 200 FROM messages"), "|1");
    sample_sql("UPDATE messages SET packed = substr(packed, 2) WHERE key = 1");
    cr_expect(str_starts(texts_of(sample_transcript()), "[This message is damaged"));
    cr_expect(strstr(texts_of(sample_transcript()), pooled_text("%0900d", 2)));
}

static bool note_id(void *ctx, const struct session_info *info)
{
    buf_puts(ctx, info->id);
    return true;
}

static const char *listed_in(const char *folder)
{
    AUTO_BUF struct buf ids = {0};
    const struct session_filter filter = {.cwd = scratch_path(folder), .with_hidden = true};
    must(store_list_sessions(the.store, &filter, note_id, &ids, &the.err));
    return pooled_text("%s", buf_text(&ids));
}

Test(rows, a_folder_is_one_under_any_name)
{
    cr_assert(mkdir(scratch_path("real"), 0700) == 0 && symlink("real", scratch_path("link")) == 0);
    session_close(sample_new_session("a", scratch_path("real")));
    session_close(sample_new_session("b", scratch_path("link")));
    session_close(sample_new_session("c", scratch_path("real/")));
    session_close(sample_new_session("d", scratch_path("gone/")));
    static const char *const names[] = {"real", "real/", "link", "link/", "real/../link/."};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        expect_text(listed_in(names[i]), "cba");
    expect_text(listed_in("gone"), "d");
    cr_assert_eq(unlink(scratch_path("link")), 0);
    expect_text(listed_in("link"), "b");
}

Test(rows, a_refusal_holds_only_for_the_model_that_made_it)
{
    const char *id = id_at(sample_append(chat_of("a")), 0);
    must(store_add_refusals(the.store, "s", "blind", pooled_json("{'%s':1}", id), &the.err));
    expect_json(pooled(store_read_refusals(the.store, "s", "seeing", &the.err)), "{}");
    must(store_add_refusals(the.store, "s", NULL, pooled_json("{'%s':5}", id), &the.err));
    AUTO_SESSION struct session *fork = history_fork(the.session, NULL, NULL, &the.err);
    expect_json(pooled(store_read_refusals(the.store, session_id(fork), "blind", &the.err)),
                pooled_text("{'%s':5}", id));
    expect_json(pooled(store_read_refusals(the.store, session_id(fork), "seeing", &the.err)),
                pooled_text("{'%s':4}", id));
}

Test(rows, a_reaction_is_new_until_it_is_marked_and_again_when_it_changes)
{
    const char *id = id_at(sample_append(chat_of("a")), 0);
    must(pooled(session_react(the.session, &(struct reaction){id, "user", "+", 1}, &the.err)));
    must(store_mark_reaction(the.store, "s", id, 1, &the.err));
    expect_json(pooled(store_read_new_reactions(the.store, "s", &the.err)), "[]");
    must(pooled(session_react(the.session, &(struct reaction){id, "user", "-", 2}, &the.err)));
    must(store_mark_reaction(the.store, "s", id, 1, &the.err));
    cr_expect_eq(json_array_size(pooled(store_read_new_reactions(the.store, "s", &the.err))), 1);
}

Test(rows, an_agents_id_is_not_a_forks_and_outlives_its_session)
{
    must(store_put_native(the.store, "s", &(struct native){"agent", "theirs", 0, NULL}, &the.err));
    AUTO_SESSION struct session *fork = history_fork(the.session, NULL, NULL, &the.err);
    expect_json(pooled(store_read_natives(the.store, session_id(fork), &the.err)), "[]");
    must(session_delete(the.session, &the.err));
    expect_json(pooled(store_find_native(the.store, "theirs", &the.err)),
                "[{'nativeId':'theirs','agent':'agent','state':{}}]");
}
