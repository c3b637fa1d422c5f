/* A save stores no message that the session holds, with or without ids, in either shape. */
#include <string.h>

#include "exchange/import/chat_messages.h"
#include "sample_store.h"
#include "seeded.h"
#include "session/align.h"

TestSuite(matching, .init = sample_open, .fini = sample_remove, .timeout = 60);

/* For each of `ids` its index in `earlier`, or "new". */
static const char *origins(const json_t *ids, const json_t *earlier)
{
    AUTO_BUF struct buf text = {0};
    json_each(ids, i, id) {
        size_t at = 0;
        while (at < json_array_size(earlier) && !json_equal(json_array_get(earlier, at), id))
            at++;
        buf_printf(&text, "%s%s", i ? " " : "",
                   at < json_array_size(earlier) ? pooled_text("%zu", at) : "new");
    }
    return pooled_text("%s", buf_text(&text));
}

static const char *resave(const char *before, const char *after)
{
    sample_save(chat_of(""));
    const json_t *earlier = sample_save(chat_of(before));
    return origins(sample_save(chat_of(after)), earlier);
}

Test(matching, messages_without_ids_are_found_after_a_change_before_them)
{
    expect_text(resave("monday a b c", "tuesday a b c d"), "new 1 2 3 new");
    expect_text(resave("a b c d e f", "a b e f"), "0 1 4 5");
    expect_text(resave("a b c d", "a b x y c d"), "0 1 new new 2 3");
    expect_text(resave("monday ok go ok go ok", "tuesday ok go ok go ok go"), "new 1 2 3 4 5 new");
}

Test(matching, a_repeated_message_is_the_one_in_its_place)
{
    expect_text(resave("monday hi go one go two", "tuesday hi go two go"), "new 1 4 5 new");
    expect_text(resave("go one next two", "next two go three"), "2 3 new new");
}

Test(matching, of_two_equal_messages_the_one_that_is_named_is_taken)
{
    const char *twin = "{'role':'user','content':'go','id':'%s'}";
    const json_t *ids =
        sample_save(pooled_json("[{'role':'user','content':'go'},{'role':'user','content':'go'}]"));
    const char *first = pooled_text(twin, id_at(ids, 0)), *second = pooled_text(twin, id_at(ids, 1));
    expect_text(origins(sample_save(pooled_json("[%s,%s]", second, first)), ids), "1 0");
    expect_text(origins(sample_save(pooled_json("[{'role':'user','content':'go'},%s]", second)), ids), "0 1");
    expect_text(origins(sample_save(pooled_json("[%s]", second)), ids), "1");
    expect_text(origins(sample_save(pooled_json("[%s]", first)), ids), "0");
    const int64_t revision = session_info(the.session)->revision;
    expect_text(origins(sample_save(pooled_json("[%s]", pooled_text(twin, "mine"))), ids), "0");
    cr_expect_eq(session_info(the.session)->revision, revision);
    assert_store_is_sound();
}

Test(matching, reactions_files_and_a_summarys_start_stay_with_their_messages)
{
    const char *transcript =
        "[{'role':'system','content':'%s'},{'role':'user','content':'a','id':'mine'},"
        "{'role':'assistant','content':'b'},{'role':'summary','content':'s','keepFrom':'mine'}]";
    const json_t *ids = sample_save(pooled_json(transcript, "monday"));
    must(pooled(session_react(the.session, &(struct reaction){id_at(ids, 2), "user", "+", 0}, &the.err)));
    expect_text(origins(sample_save(pooled_json(transcript, "tuesday")), ids), "new 1 2 3");
    cr_expect_eq(json_array_size(json_get(json_array_get(sample_transcript(), 2), "reactions")), 1);
    expect_text(sample_sql("SELECT count(*) FROM messages"), "5");
    assert_store_is_sound();
}

Test(matching, a_summary_that_keeps_from_another_message_is_another_summary)
{
    const char *transcript =
        "[{'role':'user','content':'a','id':'a'},{'role':'user','content':'b','id':'b'},"
        "{'role':'summary','content':'s','keepFrom':'%s'},{'role':'user','content':'c'}]";
    const json_t *ids = sample_save(pooled_json(transcript, "a"));
    expect_text(origins(sample_save(pooled_json(transcript, "b")), ids), "0 1 new 3");
    expect_text(texts_of(session_context(the.session, &the.err)), "b s c");
}

Test(matching, a_damaged_message_is_stored_again_from_the_callers_copy)
{
    const json_t *messages = chat_of(pooled_text("a %s c", noise_of(0, 900))), *ids = sample_save(messages);
    sample_sql("UPDATE messages SET packed = zeroblob(9) WHERE packed NOT NULL");
    expect_text(origins(sample_save(messages), ids), "0 new 2");
}

Test(matching, an_alignment_rises_pairs_equal_keys_and_finds_all_after_an_edit_at_each_end)
{
    enum { MOST = 40 };
    for (size_t round = 0; round < seeded_rounds(500, 50000); round++) {
        seeded_start(round);
        int64_t old[MOST], new[MOST + 1];
        const size_t count = 1 + seeded_below(MOST), kinds = 1 + seeded_below(30);
        const bool is_shuffled = seeded_one_in(2);
        for (size_t i = 0; i < count; i++) {
            old[i] = i ? (int64_t)seeded_below(kinds) : -1;
            new[i] = is_shuffled ? (int64_t)seeded_below(kinds) : i ? old[i] : -2;
        }
        new[count] = (int64_t)seeded_below(kinds);
        AUTO_FREE size_t *matches =
            align_sequences((struct sequence){old, count}, (struct sequence){new, count + 1});
        size_t next = 0;
        for (size_t i = 0; i <= count; i++) {
            cr_assert(is_shuffled || matches[i] == (i && i < count ? i : ALIGN_NONE), "round %zu", round);
            if (matches[i] == ALIGN_NONE)
                continue;
            cr_assert(matches[i] >= next && old[matches[i]] == new[i], "round %zu", round);
            next = matches[i] + 1;
        }
    }
}

/* Chat Completions' shape */

static json_t *save_chat(const json_t *messages)
{
    const json_t *converted = pooled(chat_messages_convert(messages, &the.err));
    return converted
               ? pooled(history_replace(the.session, converted, MATCH_OUTLINE, CURRENT_REVISION, &the.err))
               : NULL;
}

Test(matching, every_kind_of_chat_message_is_converted_and_no_field_is_lost)
{
    const json_t *chat =
        pooled_json("[{'role':'developer','content':'d'},"
                    "{'role':'user','name':'ann','content':[{'type':'text','text':'t'},"
                    "{'type':'image_url','image_url':{'url':'data:image/png;base64,AA=='}},"
                    "{'type':'input_audio','input_audio':{'data':'AA==','format':'wav'}}]},"
                    "{'role':'assistant','content':null,'refusal':null,'annotations':[],'reasoning_content':'"
                    "r','tool_calls':["
                    "{'id':'1','type':'function','function':{'name':'f','arguments':'{}'}},"
                    "{'id':'2','type':'custom','custom':{'name':'g','input':'x'}}]},"
                    "{'role':'tool','tool_call_id':'1','content':'o'},"
                    "{'role':'assistant','refusal':'no','function_call':{'name':'f','arguments':{}}},"
                    "{'role':'function','name':'f','content':null}]");
    const json_t *expected = pooled_json(
        "[{'role':'system','content':[{'type':'text','text':'d'}]},"
        "{'role':'user','content':[{'type':'text','text':'t'},{'type':'image','mimeType':'image/"
        "png','data':'AA=='},"
        "{'type':'audio','mimeType':'audio/wav','data':'AA=='}],'_meta':{'openai':{'name':'ann'}}},"
        "{'role':'assistant','content':[],'reasoning':'r','toolCalls':[{'id':'1','name':'f','arguments':'{}'}"
        ","
        "{'id':'2','name':'g','arguments':'x'}]},"
        "{'role':'tool','content':[{'type':'text','text':'o'}],'toolCallId':'1'},"
        "{'role':'assistant','content':[{'type':'text','text':'no'}],'toolCalls':[{'id':'f','name':'f','"
        "arguments':'{}'}]},"
        "{'role':'tool','content':[],'toolCallId':'f'}]");
    must(save_chat(chat) && save_chat(chat));
    cr_expect_eq(session_info(the.session)->revision, 1);
    json_each(expected, i, message)
        cr_expect(message_equal(json_array_get(sample_transcript(), i), message), "%zu", i);
}

Test(matching, a_reply_of_stets_own_is_found_by_its_outline_unless_the_caller_says_more)
{
    const json_t *ids = sample_append(pooled_json(
        "[{'role':'user','content':'go'},{'role':'assistant','model':'m','usage':{'cost':1},'reasoning':'r',"
        "'toolCalls':[{'id':'1','name':'f','arguments':'[1, 2]','display':{'kind':'edit'}}]},"
        "{'role':'tool','toolCallId':'1','content':'done','isError':false}]"));
    const char *chat =
        "[{'role':'user','content':'go'},{'role':'assistant','content':'',%s'tool_calls':[{'id':'1',"
        "'function':{'name':'f','arguments':'[1,2]'}}]},{'role':'tool','tool_call_id':'1','content':'done'}]";
    expect_text(origins(save_chat(pooled_json(chat, "")), ids), "0 1 2");
    expect_text(origins(save_chat(pooled_json(chat, "'reasoning':'r',")), ids), "0 1 2");
    cr_expect_eq(session_info(the.session)->revision, 1);
    expect_text(origins(save_chat(pooled_json(chat, "'reasoning':'other',")), ids), "0 new 2");
}

Test(matching, a_chat_message_that_lost_a_field_or_its_order_is_another_message)
{
#define TEXT "{'type':'text','text':'t'}"
#define IMAGE "{'type':'image_url','image_url':{'url':'data:image/png;base64,AA=='}}"
    static const char *const edits[][2] = {
        {"'content':'a','name':'ann'", "'content':'a'"},
        {"'content':'a','name':'ann','reasoning':'r'", "'content':'a','name':'ann'"},
        {"'content':'a','name':'ann','reasoning':'r'", "'content':'a','reasoning':'r'"},
        {"'content':'a','reasoning_content':'r'", "'content':'a'"},
        {"'content':'a','_meta':{'mine':1}", "'content':'a'"},
        {"'content':[" TEXT "," IMAGE "]", "'content':[" IMAGE "," TEXT "]"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(edits); i++) {
        const char *chat = "[{'role':'assistant',%s},{'role':'user','content':'on'}]";
        const json_t *ids = save_chat(pooled_json(chat, edits[i / 2][i % 2]));
        expect_text(origins(save_chat(pooled_json(chat, edits[i / 2][!(i % 2)])), ids), "new 1");
    }
}

Test(matching, a_wrong_chat_message_is_named_by_the_callers_own_field)
{
    static const char *const cases[][2] = {
        {"{'role':'robot'}", "role"},
        {"7", "role"},
        {"{'role':'user'}", "content"},
        {"{'role':'user','content':7}", "content"},
        {"{'role':'tool','content':''}", "tool_call_id"},
        {"{'role':'assistant','tool_calls':[{'id':'1'}]}", "tool_calls"},
        {"{'role':'user','content':'','id':7}", "id"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_failure(save_chat(pooled_json("[{'role':'user','content':'fine'},%s]", cases[i][0])),
                       ERR_INVALID_MESSAGE);
        cr_expect(the.err.number == 1 && str_equal(the.err.name, cases[i][1]), "%s", the.err.text);
    }
    cr_expect_eq(session_info(the.session)->revision, 0);
}
