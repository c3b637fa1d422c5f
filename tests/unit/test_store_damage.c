/* Damage stays local. */
#include <string.h>

#include "sample_store.h"

TestSuite(damage, .init = sample_open, .fini = sample_remove, .timeout = 60);

static bool is_placeholder(const json_t *message)
{
    return json_get_bool(json_get(json_get(message, "_meta"), "stet"), "damaged");
}

static json_t *picture(void)
{
    return pooled_json(
        "[{'role':'user','content':[{'type':'image','mimeType':'image/png','data':'%02000d'}]}]", 0);
}

Test(damage, a_row_that_fails_its_checksum_reads_as_a_placeholder_and_is_never_overwritten)
{
    json_t *ids = sample_append(
        pooled_json("[{'role':'user','content':'a','id':'a'},{'role':'tool','toolCallId':'c','content':'b'},"
                    "{'role':'summary','content':'b','keepFrom':'a'},{'role':'user','content':'d'}]"));
    sample_sql("UPDATE messages SET body = replace(body, '\"b\"', '\"X\"')");
    sample_reopen();
    const char *disk = sample_disk_state();
    json_t *transcript = sample_transcript();
    json_each(transcript, i, message) {
        expect_text(message_id(message), id_at(ids, i));
        cr_expect_eq(is_placeholder(message), i == 1 || i == 2);
    }
    cr_expect_eq(json_array_size(session_context(the.session, &the.err)), 4);
    sample_save(transcript);
    expect_text(sample_disk_state(), disk);

    sample_append(chat_of("more"));
    must(session_delete(the.session, &the.err));
    expect_text(sample_sql("SELECT count(*) FROM messages"), "0");
}

Test(damage, a_lost_or_changed_attachment_spoils_its_message_alone)
{
    static const char *const blows[] = {"UPDATE blobs SET data = x'00', packed = NULL", "DELETE FROM blobs",
                                        "UPDATE attachments SET block = 9", "DELETE FROM attachments"};
    sample_append(picture());
    sample_append(chat_of("text"));
    for (size_t i = 0; i < COUNT_OF(blows); i++) {
        must(store_begin(the.store, STORE_WRITE, &the.err));
        sample_sql(blows[i]);
        json_t *transcript = sample_transcript();
        cr_expect(is_placeholder(json_array_get(transcript, 0)), "%s", blows[i]);
        cr_expect_not(is_placeholder(json_array_get(transcript, 1)));
        store_end(the.store, false, &the.err);
    }
}

Test(damage, storing_a_damaged_blob_again_mends_it)
{
    sample_append(picture());
    must(store_set_pin(the.store, "s", pooled_json("['pin']"), &the.err));
    sample_sql("UPDATE blobs SET data = x'00', packed = NULL");
    expect_json(pooled(store_read_pin(the.store, "s", &the.err)), "null");

    sample_append(picture());
    must(store_set_pin(the.store, "s", pooled_json("['pin']"), &the.err));
    expect_text(texts_of(sample_transcript()), "[image] [image]");
    expect_json(pooled(store_read_pin(the.store, "s", &the.err)), "['pin']");
}

Test(damage, a_delete_takes_the_words_of_every_intact_body_out_of_the_index)
{
    sample_append(pooled_json("[{'role':'user','content':'secret','_meta':{'stet':{'damaged':true}}}]"));
    sample_append(picture());
    sample_sql("UPDATE blobs SET data = x'00', packed = NULL");
    must(session_delete(the.session, &the.err));
    assert_store_is_sound();
}

Test(damage, unreadable_settings_read_as_none)
{
    sample_sql("UPDATE sessions SET settings = '{\"mode'");
    sample_reopen();
    expect_json(session_info(the.session)->settings, "{}");
}
