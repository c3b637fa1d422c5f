/* tests/interop/message-schema.test.mjs holds message_normalize against the published schema. */
#include <criterion/criterion.h>
#include <string.h>

#include "message/message.h"
#include "message/words.h"
#include "pool.h"
#include "seeded.h"

static struct error refusal;

TestSuite(message, .fini = pool_drain, .timeout = 60);

static json_t *normal(const char *text)
{
    return pooled(message_normalize(pooled_json("%s", text), 4, &refusal));
}

Test(message, the_normal_form_has_blocks_one_order_and_no_nulls)
{
    expect_json(
        normal(
            "{'content':'hi','model':null,'other':null,'live':true,'reactions':[],'role':'user','id':'m'}"),
        "{'id':'m','role':'user','content':[{'type':'text','text':'hi'}]}");
    expect_json(normal("{'role':'assistant'}"), "{'role':'assistant','content':[]}");
}

Test(message, a_wrong_shape_is_refused_with_its_index_and_field)
{
    static const char *const cases[][2] = {
        {"7", "role"},
        {"{'role':'User','content':''}", "role"},
        {"{'role':'user'}", "content"},
        {"{'role':'user','content':[{'type':'video'}]}", "content"},
        {"{'role':'user','content':[{'type':'text','text':'','_meta':7}]}", "content"},
        {"{'role':'user','content':'','tool_calls':[]}", "tool_calls"},
        {"{'role':'user','content':'','toolCalls':[]}", "toolCalls"},
        {"{'role':'assistant','toolCalls':'[]'}", "toolCalls"},
        {"{'role':'assistant','toolCalls':[{'id':'1','name':'n','arguments':{}}]}", "toolCalls"},
        {"{'role':'assistant','toolCalls':[{'display':{'content':[{'type':'terminal','terminalId':'t'}]}}]}",
         "toolCalls"},
        {"{'role':'tool','content':''}", "toolCallId"},
        {"{'role':'assistant','id':'a\\u0000b'}", "id"},
        {"{'role':'assistant','externalId':''}", "externalId"},
        {"{'role':'assistant','audience':[]}", "audience"},
        {"{'role':'assistant','usage':{'inputTokens':-1}}", "usage"},
        {"{'role':'assistant','createdAt':'yesterday'}", "createdAt"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_null(normal(cases[i][0]), "%s", cases[i][0]);
        cr_expect(refusal.kind == ERR_INVALID_MESSAGE && refusal.number == 4);
        expect_text(refusal.name, cases[i][1]);
    }
}

Test(message, a_list_may_repeat_no_id_or_external_id)
{
    static const char *const keys[] = {"id", "externalId"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *one = pooled_json("{'role':'assistant','%s':'k'}", keys[i]);
        cr_expect_null(message_normalize_all(pooled(json_pack("[O,O]", one, one)), &refusal));
        cr_expect(refusal.number == 1 && str_equal(refusal.name, keys[i]));
    }
    cr_expect(!message_normalize_all(pooled_json("{}"), &refusal) && refusal.kind == ERR_INVALID);
}

Test(message, equality_ignores_identity_and_empty_fields_but_nothing_else)
{
    const json_t *base = normal("{'role':'assistant','content':'a','_meta':{'n':[1]}}");
    cr_expect(message_equal(base, normal("{'role':'assistant','content':'a','_meta':{'n':[1.0]},'id':'x','"
                                         "toolCalls':[],'reasoning':''}")));
    static const char *const others[] = {"{'role':'user','content':'a','_meta':{'n':[1]}}",
                                         "{'role':'assistant','content':'a\\u0000','_meta':{'n':[1]}}",
                                         "{'role':'assistant','content':'a','_meta':{'m':[1]}}",
                                         "{'role':'assistant','content':'a','_meta':{'n':[1,1]}}",
                                         "{'role':'assistant','content':'a','_meta':{'n':[1.5]}}",
                                         "{'role':'assistant','content':'a'}"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect(!message_equal(base, normal(others[i])) && !message_equal(normal(others[i]), base), "%s",
                  others[i]);
}

static const char *title_of(const char *blocks)
{
    json_t *prompt = pooled_json("{'role':'user','content':[%s]}", blocks);
    if (strstr(blocks, "Rules"))
        message_mark_words_start(prompt);
    AUTO_FREE char *title = message_title(prompt);
    return pooled_text("%s", title ? title : "none");
}

Test(message, a_title_is_the_users_own_words_on_one_short_line)
{
    expect_text(title_of("{'type':'text','text':'Rules'},{'type':'text','text':'Fix'},"
                         "{'type':'resource_link','uri':'u','name':'n'},{'type':'text','text':'now\\n'}"),
                "Fix now");
    expect_text(title_of("{'type':'text','text':'Why does '},{'type':'text','text':'@click.command'},"
                         "{'type':'text','text':' drop it?'}"),
                "Why does @click.command drop it?");
    expect_text(title_of("{'type':'text','text':' '},{'type':'image','data':'','mimeType':''}"), "none");
    expect_text(title_of(pooled_text("{'type':'text','text':'%076d日本'}", 0)), pooled_text("%076d…", 0));
}

/* The index forgets a message by its words, so the quick ways must give just what words_read does. */
Test(message, words_and_names_are_the_same_whether_read_one_by_one_or_at_once)
{
    static const char *const pieces[] = {"get", "User",     "HTTP", "x9", " ",    ".", "_", "\n",   "É",
                                         "é",   "\xcc\x81", "日",   "😀",  "\xff", "ﬁ", "—", "\x7f", "@[`{/:"};
    for (size_t round = 0; round < seeded_rounds(2000, 500000); round++) {
        seeded_start(round);
        AUTO_BUF struct buf text = {0}, slow = {0}, quick = {0}, slow_parts = {0}, quick_parts = {0};
        for (size_t count = seeded_below(30); count; count--)
            buf_puts(&text, SEEDED_PICK(pieces));
        for (size_t count = seeded_one_in(8) ? 120 + seeded_below(16) : 0; count; count--)
            buf_putc(&text, 'a');
        for (size_t count = seeded_below(8); count; count--)
            buf_putc(&text, (char)seeded_below(0x80));
        seeded_append_text(&text, 3);
        const struct word_reader start = {.text = buf_text(&text), .length = text.length};
        int64_t count = 0;
        for (struct word_reader r = start; words_read(&r, &slow); count++)
            words_append_parts(&slow_parts, &r);
        for (struct word_reader r = start; words_find_name(&r);)
            words_append_parts(&quick_parts, &r);
        const bool are_same = words_fold(&quick, start.text, start.length) == count &&
                              str_equal(buf_text(&quick), buf_text(&slow)) &&
                              str_equal(buf_text(&quick_parts), buf_text(&slow_parts));
        if (!are_same)
            cr_assert_fail("round %zu", round);
    }
}

Test(message, words_are_folded_and_a_query_is_cut_into_phrases)
{
    AUTO_BUF struct buf words = {0};
    const char *text = "Ünïcode_ＮＡＭＥ.c\xff日本 ﬁn", *query = "a.b \"C d\" \"e f";
    cr_expect_eq(words_fold(&words, text, strlen(text)), 6);
    expect_text(buf_text(&words), "unicode name c 日 本 fin ");
    buf_clear(&words);
    for (struct query_reader r = {.text = query, .length = strlen(query)}; words_next_run(&r);)
        if (words_fold(&words, r.run.text, r.run.length))
            buf_puts(&words, r.is_quoted ? "(quoted)|" : "|");
    expect_text(buf_text(&words), "a b |c d (quoted)|e |f |");
}
