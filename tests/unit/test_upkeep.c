/* What a process that serves turns does for the store on the side. Each test runs the loop until the work is
 * done, however long that takes. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "session/upkeep.h"
#include "store/txn.h"
#include "store/upkeep/batches.h"
#include "varied_store.h"

static struct ev_loop *loop;
static struct upkeep *upkeep;
static const struct config config = {.backup = true};

static void start(void)
{
    sample_open();
    loop = ev_loop_new(0);
    upkeep = upkeep_start(loop, the.store, &config, NULL);
}

static void clean_up(void)
{
    upkeep_stop(upkeep);
    ev_loop_destroy(loop);
    sample_remove();
}

TestSuite(upkeep, .init = start, .fini = clean_up, .timeout = 60);

static bool has_leftovers(void)
{
    return *sample_sql("SELECT 1 FROM sessions WHERE state");
}

/* It takes four batches. */
static void delete_a_large_session(void)
{
    AUTO_BUF struct buf words = {0};
    for (int i = 0; i < 21000; i++)
        buf_puts(&words, "w ");
    for (int i = 0; i < 4; i++)
        must(session_add(the.session, pooled(message_new(ROLE_USER, words.data)), "turn", &the.err));
    must(session_delete(the.session, &the.err));
    cr_assert(has_leftovers());
}

static void save_often(void)
{
    sample_sql("PRAGMA synchronous = OFF"); /* only to be quick */
    while (!store_merge_is_urgent(the.store))
        sample_append(chat_of("word"));
}

static int segments(void)
{
    return (int)strtol(sample_sql("SELECT count(DISTINCT segid) FROM search_idx"), NULL, 10);
}

static void run_until_warned(const char *words)
{
    const char *path = scratch_write("log", "");
    CLEANUP(fd_close) int log = open(path, O_WRONLY), usual = dup(STDERR_FILENO);
    log_set_level("warn");
    dup2(log, STDERR_FILENO);
    for (bool is_there = false; !is_there;) {
        ev_run(loop, EVRUN_ONCE);
        AUTO_BUF struct buf text = bytes_of(path);
        is_there = strstr(buf_text(&text), words) != NULL;
    }
    log_set_level("error");
    dup2(usual, STDERR_FILENO);
}

Test(upkeep, warns_of_a_sweep_that_fails_and_after_the_next_delete_sweeps_everything)
{
    delete_a_large_session();
    sample_sql("PRAGMA query_only = ON");
    run_until_warned("What was deleted stays in the store for now");
    cr_expect(has_leftovers());
    sample_sql("PRAGMA query_only = OFF");

    AUTO_SESSION struct session *next = sample_new_session("next", "/");
    must(session_delete(next, &the.err));
    while (has_leftovers())
        ev_run(loop, EVRUN_ONCE);
    expect_text(sample_sql("SELECT count(*) FROM messages"), "0");
    assert_store_is_sound();
}

Test(upkeep, warns_of_a_merge_that_fails_and_after_the_next_save_merges_and_checkpoints)
{
    save_often();
    sample_sql("PRAGMA query_only = ON");
    run_until_warned("The search index was not merged");
    cr_expect_eq(segments(), 32);
    sample_sql("PRAGMA query_only = OFF");

    sample_append(chat_of("more"));
    while (the.store->index.saves)
        ev_run(loop, EVRUN_ONCE);
    cr_expect_lt(segments(), 8);
    expect_text(failed_checks(), "");
}
