/* The search indexes are merged by whoever writes, and never within a save. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "sample_store.h"
#include "store/search/search.h"
#include "store/upkeep/batches.h"
#include "store/upkeep/index_merge.h"

TestSuite(merging, .init = sample_open, .fini = sample_remove, .timeout = 120);

/* Of `search` and of `recall`. */
static const char *segments(void)
{
    return sample_sql(
        "SELECT count(DISTINCT segid) FROM search_idx; SELECT count(DISTINCT segid) FROM recall_idx");
}

static size_t hits_for(const char *word)
{
    const struct search_query query = {.text = word, .length = strlen(word), .limit = 100};
    return json_array_size(pooled(store_search(the.store, &query, &the.err)));
}

static void merge_as_the_loop_does(void)
{
    for (bool has_more = true; has_more;)
        must(store_merge_some(the.store, true, &has_more, &the.err));
}

/* Of a thousand words each, which no other message has. */
static json_t *wordy(int count)
{
    json_t *messages = pooled(json_array());
    for (int i = 0; i < count; i++) {
        AUTO_BUF struct buf text = {0};
        for (int word = 0; word < 1000; word++)
            buf_printf(&text, "w%dx%d ", word, i);
        json_array_append_new(messages, message_new(ROLE_USER, text.data));
    }
    return messages;
}

Test(merging, saves_leave_their_segments_until_a_step_is_taken)
{
    for (int i = 0; i < 32; i++) {
        cr_expect_not(store_merge_is_urgent(the.store));
        sample_append(chat_of("apple"));
    }
    expect_text(segments(), "32 32");
    cr_expect(store_merge_is_urgent(the.store));
    merge_as_the_loop_does();
    expect_text(segments(), "1 1");
    cr_expect_not(store_merge_is_urgent(the.store));
    cr_expect_eq(hits_for("apple"), 32);
    assert_store_is_sound();
}

Test(merging, a_command_merges_a_few_only_at_its_end)
{
    for (int i = 0; i < 9; i++)
        sample_append(chat_of("apple"));
    must(store_merge_index(the.store, MERGE_BETWEEN_BATCHES, &the.err));
    expect_text(segments(), "9 9");
    must(store_merge_index(the.store, MERGE_AFTER_BATCHES, &the.err));
    expect_text(segments(), "1 1");
    sample_append(chat_of("apple"));
    sample_append(chat_of("apple"));
    merge_as_the_loop_does(); /* which is still content with two */
    expect_text(segments(), "1 1");
}

Test(merging, a_delete_of_most_of_the_store_takes_its_words_out_even_beside_saves)
{
    sample_append(wordy(130));
    must(session_delete(the.session, &the.err));
    session_close(the.session);
    the.session = sample_new_session("other", "/work");
    for (bool has_more = true; has_more && !store_merge_is_urgent(the.store);)
        must(store_sweep_some(the.store, &has_more, &the.err));
    cr_assert(store_merge_is_urgent(the.store));

    const int64_t before = atoll(sample_sql("SELECT sum(length(block)) FROM search_data"));
    bool has_more;
    must(store_merge_some(the.store, true, &has_more, &the.err));
    cr_assert(has_more);
    for (int i = 0; i < 3; i++)
        sample_append(chat_of("apple"));
    merge_as_the_loop_does();
    cr_expect_lt(atoll(sample_sql("SELECT sum(length(block)) FROM search_data")), before / 4);
    must(store_sweep(the.store, NULL, &the.err));
    cr_expect_eq(hits_for("apple"), 3);
    assert_store_is_sound();
}

Test(merging, a_writer_that_finds_the_lock_taken_leaves_a_sign_for_long_work)
{
    sample_append(chat_of("apple"));
    CLEANUP(fd_close) int lock = open(pooled_text("%s-lock", sample_path()), O_RDWR);
    cr_assert(flock(lock, LOCK_EX) == 0 && futimens(lock, (struct timespec[2]){{1, 0}, {1, 0}}) == 0);
    cr_expect_not(store_lock_is_wanted(the.store));
    bool has_more;
    expect_failure(store_merge_some(the.store, true, &has_more, &the.err), ERR_STORE_BUSY);
    struct stat file;
    cr_expect(fstat(lock, &file) == 0 && file.st_mtime > 1);
}
