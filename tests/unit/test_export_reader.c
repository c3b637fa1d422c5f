/* An export whose reader is slow, so that the store changes meanwhile. */
#include <string.h>

#include "exchange/export/export.h"
#include "sample_store.h"

TestSuite(export_reader, .init = sample_open, .fini = sample_remove);

static struct buf exported;
static void (*meanwhile)(void);

static bool take(void *ctx, const char *bytes, size_t length)
{
    (void)ctx;
    buf_add(&exported, bytes, length);
    if (meanwhile)
        meanwhile();
    return true;
}

static bool export_all(void)
{
    buf_free(&exported);
    struct store *store = store_open(sample_path(), 0, &the.err);
    bool ok = export_jsonl(store, NULL, &(struct export_output){take, NULL}, &the.err);
    store_close(store);
    return ok;
}

static void fill(void)
{
    json_t *messages = pooled(json_array());
    for (int i = 0; i < 12; i++)
        json_array_append_new(messages, message_new(ROLE_USER, pooled_text("%*d", 100000, i)));
    sample_append(messages);
}

static size_t count_in_export(const char *text)
{
    size_t count = 0;
    for (const char *at = buf_text(&exported); (at = strstr(at, text)); at++)
        count++;
    return count;
}

static void save_and_empty_the_log(void)
{
    const char *id = id_at(sample_append(chat_of("newcomer")), 0);
    must(pooled(session_react(the.session, &(struct reaction){id, "user", "👍", 0}, &the.err)));
    cr_assert_str_eq(sample_sql("PRAGMA wal_checkpoint(TRUNCATE)"), "0|0|0");
}

Test(export_reader, the_log_can_be_emptied_while_it_waits_and_the_export_is_of_one_moment)
{
    fill();
    meanwhile = save_and_empty_the_log;
    must(export_all());
    cr_expect_gt(session_info(the.session)->revision, 3);
    cr_expect_eq(count_in_export("\"type\":\"message\""), 12);
    cr_expect_eq(count_in_export("\"type\":\"reaction\""), 0);
    buf_free(&exported);
}

static void delete_the_session(void)
{
    meanwhile = NULL;
    must(session_delete(the.session, &the.err));
}

Test(export_reader, a_session_deleted_halfway_is_no_whole_export)
{
    fill();
    meanwhile = delete_the_session;
    expect_failure(export_all(), ERR_NOT_FOUND);
    buf_free(&exported);
}
