/* SQLite from 3.7.0 to 3.51.2 loses committed pages when a commit restarts the log just after another
 * connection's checkpoint has read the log's header. These tests force that timing. */
#include <fcntl.h>

#include "base/file.h"
#include "store/txn.h"
#include "workload.h"

enum { CHECKPOINT_LOCK = 1, LATER_SAVES = 12 };

static struct store *rival_store;
static struct session *rival;
static int rival_saves, rival_refusals;

static void close_rival(void)
{
    session_close(rival);
    store_close(rival_store);
    rival = NULL;
    rival_store = NULL;
}

static void open_both(void)
{
    const char *early = "PRAGMA wal_autocheckpoint = 100";
    vfs_install();
    sample_open();
    session_close(sample_new_session("rival", "/"));
    must(rival_store = store_open(sample_path(), 0, &the.err));
    must(rival = session_open(rival_store, "rival", &the.err));
    sample_sql(early);
    cr_assert_eq(sqlite3_exec(rival_store->db, early, NULL, NULL, NULL), SQLITE_OK);
}

static void close_both(void)
{
    close_rival();
    sample_remove();
}

TestSuite(checkpoint_race, .init = open_both, .fini = close_both, .timeout = 60);

static void let_rival_save(void)
{
    struct error err;
    if (session_add(rival, pooled_json("{'role':'user','content':'%s'}", noise_of(rival_saves, 18000)),
                    "turn", &err))
        rival_saves++;
    else
        rival_refusals += err.kind == ERR_STORE_BUSY;
}

/* Once the header is read: this commit restarts the log. */
static int save_inside_checkpoint(const struct io *io)
{
    if (io->kind == IO_UNFETCH) {
        vfs_set_hook(NULL);
        let_rival_save();
    }
    return SQLITE_OK;
}

/* This commit checkpoints the whole log, which lets the next one restart it. */
static int save_before_checkpoint(const struct io *io)
{
    if (io->kind == IO_LOCK_MEMORY && io->offset == CHECKPOINT_LOCK) {
        vfs_set_hook(NULL);
        let_rival_save();
        vfs_set_hook(rival_saves ? save_inside_checkpoint : NULL);
    }
    return SQLITE_OK;
}

/* Returns whether every acknowledged message is still there. */
static bool survives_race(void)
{
    vfs_set_hook(save_before_checkpoint);
    sample_append(pooled_json("[{'role':'user','content':'%s'}]", noise_of(0, 1000000)));
    for (int i = 0; i < LATER_SAVES; i++)
        let_rival_save();
    close_rival();
    sample_close();

    if (!(the.store = store_open(sample_path(), 0, &the.err)))
        return false;
    json_t *context = pooled(store_read_context(the.store, "rival", CURRENT_REVISION, &the.err));
    json_each(context, i, message)
        if (json_get(message, "_meta"))
            return false;
    return (int)json_array_size(context) == rival_saves;
}

Test(checkpoint_race, the_write_lock_keeps_other_commits_out_of_a_checkpoint)
{
    cr_assert(survives_race(), "acknowledged messages are lost");
    cr_expect(rival_refusals == 1 && rival_saves == LATER_SAVES);
    assert_store_is_sound();
}

Test(checkpoint_race, without_the_write_lock_the_same_timing_loses_messages)
{
    fd_close(&rival_store->write_lock);
    rival_store->write_lock = open(scratch_path("a lock of its own"), O_RDWR | O_CREAT, 0600);
    bool survived = survives_race();
    cr_assert(rival_saves >= 2 && !rival_refusals, "the timing was not forced");
    if (survived)
        cr_skip("SQLite %s does not have this race", sqlite3_libversion());
}
