/* The filters of a search, and above all which sessions changed a file. */
#include <string.h>
#include <unistd.h>

#include "sample_store.h"
#include "store/search/search.h"

TestSuite(search_filters, .init = sample_open, .fini = sample_remove, .timeout = 60);

static const char *diff_of(const char *path)
{
    return pooled_text("'display':{'content':[{'type':'diff','path':'%s','newText':'x'}]}", path);
}

static void add(struct session_info seed, const char *messages)
{
    seed.cwd = seed.cwd ? seed.cwd : "/work";
    seed.agent = "stet";
    AUTO_SESSION struct session *session = session_create(the.store, &seed, &the.err);
    must(session && pooled(save_session(session, KEEP_ALL, pooled_json("[%s]", messages), "turn", &the.err)));
}

static void keep(const char *message_id, const char *path)
{
    must(sample_keep_file(message_id, 0, path, (struct span){0}, span_of_text("x")));
}

static json_t *changers_of(const char *file)
{
    sample_sql("UPDATE sessions SET updated_at = -key"); /* so that the first made is listed first */
    return pooled(store_search_sessions(the.store, &(struct search_query){.file = file}, &the.err));
}

Test(search_filters, a_filter_or_a_match_that_makes_no_sense_is_refused)
{
    static const char *const cases[][2] = {{"{'agent':7}", "`agent`"},
                                           {"{'file':''}", "`file`"},
                                           {"{'after':'soon'}", "`after`"},
                                           {"{'before':'soon'}", "`before`"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct search_query query = {0};
        expect_failure(search_read_filters(pooled_json("%s", cases[i][0]), &query, &the.err), ERR_INVALID);
        cr_expect(strstr(the.err.text, cases[i][1]), "%s", the.err.text);
    }

    enum search_match match;
    cr_expect(search_parse_match("best", &match) && match == MATCH_BEST);
    cr_expect(search_parse_match("all", &match) && match == MATCH_ALL);
    cr_expect_not(search_parse_match("any", &match));
}

Test(search_filters, a_file_in_a_linked_folder_is_found_under_both_names)
{
    scratch_write("real/a.c", "");
    cr_assert(symlink("real", scratch_path("link")) == 0 && symlink("real", scratch_path("other")) == 0);
    add((struct session_info){.id = "linked", .cwd = (char *)scratch_path("link")},
        "{'id':'m','role':'assistant','content':'done'}");
    keep("m", scratch_path("real/a.c"));
    static const char *const names[] = {"link/a.c", "real/a.c", "other/a.c"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        expect_json(changers_of(scratch_path(names[i])), "['linked']");
    expect_json(changers_of("real/a.c"), "['linked']");
    expect_json(changers_of(scratch_write("elsewhere/a.c", "")), "[]");
    expect_json(changers_of(scratch_path("real/.")), "['linked']");
}

Test(search_filters, what_a_delegate_changed_its_parent_changed_too_and_each_is_listed_once)
{
    sample_append(chat_of("go"));
    add((struct session_info){.id = "delegate", .parent = "s", .parent_kind = "delegate"},
        pooled_text("{'id':'m','role':'assistant','content':'once'},"
                    "{'id':'n','role':'assistant','toolCalls':[{'id':'c',%s}]}",
                    diff_of("a.c")));
    keep("m", "/work/a.c");
    keep("n", "/work/a.c");
    expect_json(changers_of("a.c"), "['s','delegate']");
}

Test(search_filters, each_diff_counts_unless_its_own_result_is_an_error)
{
    add((struct session_info){.id = "mixed"},
        pooled_text("{'role':'assistant','toolCalls':[{'id':'a',%s},{'id':'b',%s},{'id':'unanswered',%s}]},"
                    "{'role':'tool','toolCallId':'b','content':'no','isError':true,%s},"
                    "{'role':'tool','toolCallId':'a','content':'ok',%s}",
                    diff_of("a.c"), diff_of("b.c"), diff_of("c.c"), diff_of("b.c"),
                    diff_of("/workshop/d.c")));
    expect_json(changers_of("a.c"), "['mixed']");
    expect_json(changers_of("b.c"), "[]");
    expect_json(changers_of("c.c"), "['mixed']");
    expect_json(changers_of("/workshop/d.c"), "['mixed']");
}

Test(search_filters, a_file_kept_under_its_real_name_is_found_through_the_sessions_link_after_it_has_gone)
{
    scratch_write("real/other.c", "");
    cr_assert_eq(symlink("real", scratch_path("link")), 0);
    add((struct session_info){.id = "linked", .cwd = (char *)scratch_path("link")},
        "{'id':'m','role':'assistant','content':'done'}");
    keep("m", scratch_path("real/gone.c"));
    expect_json(changers_of(scratch_path("link/gone.c")), "['linked']");
    expect_json(changers_of("link/gone.c"), "['linked']");
}

Test(search_filters, a_message_that_two_imports_repeat_is_one_best_hit)
{
    const char *message = "{'role':'user','content':'zebra','createdAt':'2026-01-01T00:00:00.000Z'}";
    add((struct session_info){.id = "parent"}, message);
    add((struct session_info){.id = "its fork"}, message);
    struct search_query query = {"zebra", strlen("zebra"), .limit = 10, .match = MATCH_BEST};
    cr_expect_eq(json_array_size(pooled(store_search(the.store, &query, &the.err))), 1);
    query.match = MATCH_ALL;
    cr_expect_eq(json_array_size(pooled(store_search(the.store, &query, &the.err))), 2);
}
