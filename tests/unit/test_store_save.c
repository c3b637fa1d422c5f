/* A save commits whole or changes nothing. */
#include <string.h>

#include "sample_store.h"

TestSuite(save, .init = sample_open, .fini = sample_remove, .timeout = 60);

/* Tries to replace the end of a transcript with good messages and then `last`. */
static void expect_nothing_clobbered_by(json_t *last, enum error_kind kind)
{
    sample_append(pooled_json("[{'role':'user','content':'one'},"
                              "{'role':'assistant','content':'two','usage':{'inputTokens':7,'cost':0.5}}]"));
    const char *disk = sample_disk_state(), *memory = memory_state_of(the.session);
    json_t *tail =
        pooled_json("[{'role':'assistant','content':'other','usage':{'outputTokens':9}},"
                    "{'role':'user','content':[{'type':'image','mimeType':'image/png','data':'%02000d'}]}]",
                    0);
    json_array_append(tail, last);
    json_t *whole = chat_of("one");
    json_array_extend(whole, tail);

    expect_failure(save_session(the.session, 1, tail, "save", &the.err), kind);
    expect_failure(history_append(the.session, tail, CURRENT_REVISION, &the.err), kind);
    expect_failure(history_replace(the.session, whole, MATCH_WHOLE, CURRENT_REVISION, &the.err), kind);
    struct error refusal = the.err;

    expect_text(sample_disk_state(), disk);
    expect_text(memory_state_of(the.session), memory);
    cr_expect_not(session_is_locked(the.session));

    sample_save(chat_of("one new end"));
    expect_text(texts_of(session_context(the.session, &the.err)), "one new end");
    sample_reopen();
    expect_text(texts_of(sample_transcript()), "one new end");
    cr_expect_eq(session_info(the.session)->revision, 2);
    assert_store_is_sound();
    the.err = refusal;
}

Test(save, a_last_message_with_misshapen_tool_calls_never_clobbers_history)
{
    expect_nothing_clobbered_by(pooled_json("{'role':'assistant','toolCalls':{'id':'c1'}}"),
                                ERR_INVALID_MESSAGE);
    cr_expect_eq(the.err.number, 3);
    expect_text(the.err.name, "toolCalls");
}

Test(save, a_last_message_that_cannot_be_encoded_never_clobbers_history)
{
    json_t *last = pooled_json("{'role':'assistant'}");
    json_put(last, "content", json_string_nocheck("cut \xe6\x97"));
    expect_nothing_clobbered_by(last, ERR_INVALID_MESSAGE);
    cr_expect_eq(the.err.number, 3);
    cr_expect(strstr(the.err.text, "cannot be encoded"), "%s", the.err.text);
}

Test(save, a_last_summary_that_keeps_from_nowhere_never_clobbers_history)
{
    expect_nothing_clobbered_by(pooled_json("{'role':'summary','content':'x','keepFrom':'nowhere'}"),
                                ERR_INVALID_MESSAGE);
    cr_expect_eq(the.err.number, 3);
    expect_text(the.err.name, "keepFrom");
}

static void expect_nothing_clobbered_by_failed_insert(const char *how)
{
    sample_sql(
        pooled_text("CREATE TEMP TRIGGER refuse BEFORE INSERT ON messages WHEN new.body LIKE '%%poison%%'"
                    " BEGIN SELECT RAISE(%s, 'refused'); END",
                    how));
    expect_nothing_clobbered_by(pooled_json("{'role':'assistant','content':'poison'}"), ERR_STORAGE);
}

Test(save, an_insert_that_fails_inside_the_transaction_never_clobbers_history)
{
    expect_nothing_clobbered_by_failed_insert("ABORT");
}

Test(save, an_insert_whose_failure_ends_the_transaction_never_clobbers_history)
{
    expect_nothing_clobbered_by_failed_insert("ROLLBACK");
}

Test(save, a_failed_step_undoes_every_call_joined_with_it)
{
    const char *disk = sample_disk_state();
    must(store_begin(the.store, STORE_WRITE, &the.err));
    must(store_set_title(the.store, "s", "joined", true, &the.err));
    expect_failure(store_set_cwd(the.store, "missing", "/", &the.err), ERR_NOT_FOUND);
    expect_failure(store_set_archived(the.store, "s", true, &the.err), ERR_STORAGE);
    expect_failure(store_end(the.store, true, &the.err), ERR_STORAGE);

    must(store_begin(the.store, STORE_READ, &the.err));
    expect_failure(store_set_archived(the.store, "s", true, &the.err), ERR_STORAGE);
    cr_expect_not(store_end(the.store, true, &the.err));
    expect_text(sample_disk_state(), disk);
}

Test(save, loading_and_resuming_never_add_a_row)
{
    sample_append(chat_of("same reply same reply"));
    const char *disk = sample_disk_state();
    for (int i = 0; i < 3; i++) {
        sample_reopen();
        must(session_settle(the.session, &the.err) && session_lock(the.session, &the.err));
        expect_text(texts_of(session_context(the.session, &the.err)), "same reply same reply");
        sample_save(sample_transcript());
        sample_append(chat_of(""));
    }
    expect_text(sample_disk_state(), disk);
}

Test(save, keeps_the_equal_prefix_whatever_its_ids_times_and_key_order)
{
    json_t *first = sample_save(pooled_json("[{'role':'user','content':'a','_meta':{'x':1.0,'y':[2]}},"
                                            "{'role':'assistant','content':'b'}]"));
    json_t *second = sample_save(pooled_json(
        "[{'_meta':{'y':[2],'x':1},'content':[{'text':'a','type':'text'}],'role':'user','id':'mine',"
        "'createdAt':'2020-01-01T00:00:00Z','reactions':[]},{'role':'assistant','content':'c'}]"));
    expect_text(id_at(second, 0), id_at(first, 0));
    cr_expect_str_neq(id_at(second, 1), id_at(first, 1));
    expect_text(texts_of(view_of("s", VIEW_AUDIT, CURRENT_REVISION)), "a b c");
}

Test(save, past_the_prefix_only_an_equal_message_of_this_session_keeps_its_id)
{
    AUTO_SESSION struct session *other = sample_new_session("other", "/");
    json_t *foreign = pooled(history_append(other, chat_of("z"), CURRENT_REVISION, &the.err));
    json_t *old = sample_save(chat_of("a b c"));
    json_t *ids = sample_save(
        pooled_json("[{'role':'user','content':'new'},{'role':'assistant','content':'b','id':'%s'},"
                    "{'role':'user','content':'edited','id':'%s'},{'role':'user','content':'z','id':'%s'},"
                    "{'role':'summary','content':'sum','keepFrom':'%s'}]",
                    id_at(old, 1), id_at(old, 2), id_at(foreign, 0), id_at(old, 2)));
    expect_text(id_at(ids, 1), id_at(old, 1));
    cr_expect_str_neq(id_at(ids, 2), id_at(old, 2));
    cr_expect_str_neq(id_at(ids, 3), id_at(foreign, 0));
    expect_text(json_get_string(json_array_last(sample_transcript()), "keepFrom"), id_at(ids, 2));
    expect_text(texts_of(view_of("s", VIEW_MODEL, CURRENT_REVISION)), "sum edited z");
    assert_store_is_sound();
}

Test(save, an_id_that_the_prefix_took_is_not_given_out_again)
{
    json_t *old = sample_save(chat_of("a"));
    json_t *ids = sample_save(pooled_json(
        "[{'role':'user','content':'a'},{'role':'user','content':'a','id':'%s'}]", id_at(old, 0)));
    cr_expect_str_neq(id_at(ids, 0), id_at(ids, 1));
    expect_text(texts_of(sample_transcript()), "a a");
}

Test(save, an_id_that_is_stored_means_the_stored_message_in_memory_too)
{
    json_t *ids = sample_save(chat_of("a b"));
    sample_save(chat_of("a"));
    must(session_context(the.session, &the.err));
    json_t *twin = pooled_json("{'role':'assistant','content':'changed','id':'%s'}", id_at(ids, 1));
    must(session_add(the.session, twin, "append", &the.err));
    expect_text(texts_of(sample_transcript()), "a b");
    expect_text(texts_of(session_context(the.session, &the.err)), "a b");

    expect_failure(session_add(the.session, twin, "append", &the.err), ERR_INVALID_MESSAGE);
    expect_failure(session_add(the.session, pooled_json("'unknown'"), "append", &the.err),
                   ERR_INVALID_MESSAGE);
    expect_text(
        texts_of(pooled(save_session(the.session, 1, pooled(json_pack("[O]", twin)), "save", &the.err))),
        "b");
    cr_expect_eq(session_info(the.session)->revision, 3);
}

Test(save, a_repeated_external_id_returns_the_first_id_before_the_revision_is_checked)
{
    json_t *message = pooled_json("[{'role':'user','content':'a','externalId':'k'}]");
    json_t *first = sample_append(message);
    expect_text(id_at(pooled(history_append(the.session, message, 0, &the.err)), 0), id_at(first, 0));

    sample_save(chat_of(""));
    json_t *mixed =
        pooled_json("[{'role':'user','content':'other','externalId':'k'},{'role':'user','content':'b'}]");
    expect_failure(history_append(the.session, mixed, 0, &the.err), ERR_CONFLICT);
    expect_text(id_at(sample_append(mixed), 0), id_at(first, 0));
    expect_text(texts_of(sample_transcript()), "b");

    AUTO_SESSION struct session *other = sample_new_session("other", "/");
    cr_expect_str_neq(id_at(pooled(history_append(other, message, 0, &the.err)), 0), id_at(first, 0));
}

Test(save, a_stale_revision_is_a_conflict_that_names_the_current_one)
{
    sample_append(chat_of("a"));
    expect_failure(history_replace(the.session, chat_of("b"), MATCH_WHOLE, 0, &the.err), ERR_CONFLICT);
    cr_expect_eq(the.err.number, 1);

    CLEANUP(session_info_free) struct session_info info = {.id = xstrdup("s")};
    struct replacement change = {.revision = 0, .tail = chat_of("b"), .cause = "save"};
    expect_failure(store_replace_messages(the.store, &info, &change, &the.err), ERR_CONFLICT);
    change = (struct replacement){.revision = 1, .keep = 2, .cause = "save"};
    expect_failure(store_replace_messages(the.store, &info, &change, &the.err), ERR_INVALID);
    change.keep = -1;
    expect_failure(store_replace_messages(the.store, &info, &change, &the.err), ERR_INVALID);
    expect_text(texts_of(sample_transcript()), "a");
}

Test(save, usage_is_counted_once_however_often_a_message_comes_back)
{
    sample_append(
        pooled_json("[{'role':'assistant','usage':{'inputTokens':7,'outputTokens':2,'cost':0.25}}]"));
    sample_save(chat_of(""));
    must(history_restore(the.session, 1, "restore", CURRENT_REVISION, &the.err));
    const struct session_info *info = session_info(the.session);
    cr_expect(info->input_tokens == 7 && info->output_tokens == 2 && info->cost == 0.25);
}

Test(save, odd_text_and_large_attachments_come_back_as_they_went_in)
{
    json_t *message = pooled_json("{'role':'user','createdAt':'2001-02-03T04:05:06+01:00','content':[{'type':"
                                  "'text','text':'a\\u0000b\\ud83d'},"
                                  "{'type':'image','data':'%02000d','mimeType':'image/png'},"
                                  "{'type':'resource','resource':{'uri':'file:///x','blob':'%02000d'}}]}",
                                  1, 1);
    sample_append(pooled(json_pack("[O,O]", message, message)));
    sample_reopen();
    json_t *stored = json_array_last(sample_transcript());
    cr_expect(json_equal(json_get(stored, "content"), json_get(message, "content")));
    expect_text(json_get_string(stored, "createdAt"), "2001-02-03T04:05:06+01:00");
    expect_text(sample_sql("SELECT count(*) FROM blobs; SELECT max(length(body)) < 1000 FROM messages"),
                "1 1");
}

Test(save, a_large_message_that_is_drafted_again_and_again_is_kept_once_in_its_place)
{
    for (int i = 0; i < 50; i++) {
        AUTO_BUF struct buf outline = {0};
        buf_printf(&outline, "{\"role\":\"assistant\",\"content\":\"%0100000d\"}", i);
        struct draft_piece pieces[] = {{"large", DRAFT_MESSAGE, outline}, {"later", DRAFT_TEXT, {0}}};
        must(store_add_draft(the.store, "s", pieces, i ? 1 : 2, &the.err));
    }
    expect_text(sample_sql("SELECT total(length(data)) < 101000 FROM drafts"), "1");
    const json_t *first = json_array_get(pooled(store_read_drafts(the.store, "s", &the.err)), 0);
    expect_text(json_get_string(json_array_get(json_get(first, "content"), 0), "text") + 99997, "049");
}
