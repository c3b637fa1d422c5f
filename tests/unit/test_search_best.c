#include <string.h>

#include "base/clock.h"
#include "sample_store.h"
#include "seeded.h"
#include "store/search/search.h"

TestSuite(best, .init = sample_open, .fini = sample_remove, .timeout = 60);

static json_t *add_to(struct session *session, const json_t *messages)
{
    json_t *stored = pooled(save_session(session, KEEP_ALL, messages, "append", &the.err));
    must(stored);
    return stored;
}

/* In a session of its own, so that it has no neighbours, and under a title that no search here matches. */
static void add_alone(const char *id, const char *messages)
{
    AUTO_SESSION struct session *session = sample_new_session(id, "/work");
    must(store_set_title(the.store, id, "-", true, &the.err));
    must(session_refresh(session, &the.err));
    add_to(session, pooled_json("[%s]", messages));
}

static const char *by_user(const char *text)
{
    return pooled_text("{'role':'user','content':'%s'}", text);
}

static const char *by_tool(const char *text)
{
    return pooled_text("{'role':'tool','toolCallId':'c','content':'%s'}", text);
}

static const char *repeated(const char *text, int times)
{
    AUTO_BUF struct buf all = {0};
    while (times--)
        buf_puts(&all, text);
    return pooled_text("%s", buf_text(&all));
}

static json_t *hits_of(const char *text, struct search_query query)
{
    query.text = text;
    query.length = strlen(text);
    query.limit = query.limit ? query.limit : 10;
    json_t *hits = pooled(store_search(the.store, &query, &the.err));
    must(hits);
    return hits;
}

static const char *joined(const json_t *items, const char *key)
{
    AUTO_BUF struct buf text = {0};
    json_each(items, i, item)
        buf_printf(&text, i ? " %s" : "%s", key ? json_get_string(item, key) : json_string_value(item));
    return pooled_text("%s", buf_text(&text));
}

static const char *found_in(const char *text)
{
    return joined(hits_of(text, (struct search_query){.match = MATCH_BEST}), "sessionId");
}

static const char *highlighted(const json_t *hit)
{
    const json_t *range = json_array_get(json_get(hit, "highlights"), 0);
    const json_int_t start = json_integer_value(json_array_get(range, 0));
    return pooled_text("%.*s", (int)(json_integer_value(json_array_get(range, 1)) - start),
                       json_get_string(hit, "snippet") + start);
}

Test(best, knows_forms_beginnings_and_parts_in_prose_and_in_output_where_strict_search_does_not)
{
    static const char *const cases[][2] = {
        {"migrations", "migration"},
        {"retry", "retrying"},
        {"fixes", "fixed"},
        {"PostgreSQL", "postgres"},
        {"getUserProfile", "profiles"},
        {"parseHTTPHeader", "http header"},
        {"loadWidgetCache", "WidgetCache"},
        {"Kubernetes", "kub"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = pooled_text("see %s now", cases[i][0]);
        add_alone(pooled_text("said%zu", i), by_user(text));
        add_alone(pooled_text("output%zu", i), by_tool(text));
        json_t *hits = hits_of(cases[i][1], (struct search_query){.match = MATCH_BEST});
        expect_text(joined(hits, "sessionId"), pooled_text("said%zu output%zu", i, i));
        json_each(hits, n, hit)
            expect_text(highlighted(hit), cases[i][0]);
        expect_json(hits_of(cases[i][1], (struct search_query){0}), "[]");
    }
    add_alone("snake", by_user("open_data_base"));
    add_alone("cjk", by_user("我们的数据库很快"));
    expect_text(found_in("openDataBase"), "snake");
    expect_text(found_in("数据库为什么慢"), "cjk");
    expect_text(found_in("库据"), "");
}

Test(best, puts_all_the_words_first_then_rare_ones_and_writing_above_output)
{
    for (int i = 0; i < 5; i++)
        add_alone(pooled_text("common%d", i), by_user("deploy"));
    add_alone("long", by_user(pooled_text("zebra %s deploy", repeated("filler ", 500))));
    add_alone("rare", by_user("zebra zebra"));
    add_alone("output", by_tool("zebra deploy zebra deploy"));
    add_alone("scattered", by_tool(pooled_text("zebra %s deploy", repeated("filler ", 500))));
    cr_expect(str_starts(found_in("why is the zebra deploy"), "long output rare scattered common4"), "%s",
              found_in("why is the zebra deploy"));
    expect_text(found_in("\"zebra deploy\" filler"), "output");
    expect_text(found_in("\"deploy filler\" zebra"), "");
    add_alone("question", by_user("what is it"));
    expect_text(found_in("what is"), "question");
    expect_text(found_in("what is okapi"), "");
    add_alone("mention", by_user(pooled_text("walrus %s", repeated("filler ", 100))));
    add_alone("flood", by_tool(repeated("walrus ", 50)));
    expect_text(found_in("walrus okapi"), "mention flood");
}

Test(best, looks_in_titles_arguments_and_the_changed_lines_of_diffs)
{
    add_alone("call", "{'role':'assistant','toolCalls':[{'id':'c','name':'shell',"
                      "'arguments':'{\\'command\\':\\'cd x\\\\nterraform apply\\'}'}]}");
    add_alone("wrapped", "{'role':'assistant','toolCalls':[{'display':{'title':'kubectl drain'}}]}");
    add_alone("diff",
              "{'role':'tool','toolCallId':'c','content':'ok','display':{'content':[{'type':'diff',"
              "'path':'/work/ledger.c','oldText':'same\\nwalrus\\nend','newText':'same\\notter\\nend'}]}}");
    add_alone("titled", by_user("hello"));
    must(store_set_title(the.store, "titled", "Quarterly invoices", true, &the.err));
    static const char *const cases[][2] = {{"terraform", "call"}, {"kubectl", "wrapped"},
                                           {"ledger", "diff"},    {"walrus", "diff"},
                                           {"otter", "diff"},     {"invoices", "titled"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *hits = hits_of(cases[i][0], (struct search_query){.match = MATCH_BEST});
        expect_text(joined(hits, "sessionId"), cases[i][1]);
        cr_expect(strstr(json_get_string(json_array_get(hits, 0), "snippet"), cases[i][0]), "%s",
                  cases[i][0]);
        expect_json(hits_of(cases[i][0], (struct search_query){0}), "[]");
    }
    expect_text(found_in("same command"), "");
    must(store_set_title(the.store, "titled", "Other", true, &the.err));
    expect_text(found_in("invoices"), "");
}

Test(best, counts_a_forks_copy_once_but_finds_a_fork_by_its_own_title)
{
    sample_append(chat_of("zebra"));
    AUTO_SESSION struct session *fork = history_fork(the.session, "/elsewhere", NULL, &the.err);
    const char *id = session_id(fork);
    expect_text(found_in("zebra"), "s");
    expect_text(
        joined(hits_of("zebra", (struct search_query){.match = MATCH_BEST, .own_session = id}), "sessionId"),
        id);
    expect_text(joined(hits_of("zebra", (struct search_query){.match = MATCH_BEST, .cwd = "/elsewhere"}),
                       "sessionId"),
                id);
    must(store_set_title(the.store, id, "Okapi", true, &the.err));
    expect_text(found_in("okapi"), id);
}

Test(best, a_common_word_does_not_crowd_out_an_old_match)
{
    add_alone("rare", by_user("alpha zebra"));
    add_alone("both", by_user("alpha beta"));
    for (int i = 0; i < 2; i++)
        add_alone(pooled_text("crowd%d", i),
                  pooled_text("%s%s", repeated(pooled_text("%s,", by_tool(i ? "alpha" : "beta")), 12500),
                              by_user("x")));
    cr_expect(str_starts(found_in("alpha zebra okapi"), "rare "));
    cr_expect(str_starts(found_in("alpha beta"), "both "));
}

Test(best, takes_any_text_and_a_word_typed_many_times)
{
    add_alone("cats", by_user("cats AND dogs"));
    static const char *const finding[] = {"NOT cats", "dogs*",       "\"dogs",
                                          "^dogs",    "prose: dogs", "NEAR(cats x)"};
    for (size_t i = 0; i < COUNT_OF(finding); i++)
        expect_text(found_in(finding[i]), "cats");
    static const char *const empty[] = {"", "\"\"", "*", "\xff\"", "%"};
    for (size_t i = 0; i < COUNT_OF(empty); i++)
        expect_text(found_in(empty[i]), "");
    expect_text(found_in(repeated("cats ", 300)), "cats");
    expect_text(found_in(pooled_text("\"%s\"", repeated("cats ", 300))), "");
    AUTO_BUF struct buf prose = {0};
    for (int i = 0; i < 500; i++)
        buf_printf(&prose, "%x ", i);
    expect_text(found_in(pooled_text("%s dogs", prose.data)), "cats");
}

static const char *changers_of(const char *file)
{
    json_t *ids = pooled(store_search_sessions(the.store, &(struct search_query){.file = file}, &the.err));
    must(ids);
    return joined(ids, NULL);
}

Test(best, output_is_not_buried_by_the_repeats_of_a_better_hit)
{
    add_alone("other", by_tool("the zebra did not deploy"));
    for (int i = 0; i < 3; i++)
        add_alone(pooled_text("same%d", i), by_tool("zebra deploy"));
    expect_text(found_in("zebra deploy"), "same2 other same1 same0");
}

Test(best, a_file_was_changed_by_a_kept_version_or_by_an_edit_that_did_not_fail)
{
    const char *edit = "{'role':'assistant','toolCalls':[{'id':'c','display':{'content':[{'type':'diff',"
                       "'path':'src/turn_lock.c','newText':'x'}]}}]}";
    add_alone("edited", pooled_text("%s,%s", edit, by_tool("done")));
    add_alone("failed",
              pooled_text("%s,{'role':'tool','toolCallId':'c','content':'no','isError':true}", edit));
    const char *call =
        "{'role':'assistant','toolCalls':[{'display':{'kind':'%s','locations':[{'path':'/tmp/a b.c'}]}}]}";
    add_alone("read", pooled_text(call, "read"));
    add_alone("deleted", pooled_text(call, "delete"));
    json_t *ids = sample_append(chat_of("one two"));
    must(sample_keep_file(id_at(ids, 1), 0, "/work/lock.c", (struct span){0}, (struct span){"x", 1}));

    static const char *const cases[][2] = {{"/work/src/turn_lock.c", "edited"},
                                           {"./src/turn_lock.c", "edited"},
                                           {"turn_lock.c", "edited"},
                                           {"/src/turn_lock.c", ""},
                                           {"lib/turn_lock.c", ""},
                                           {"lock.c", "s"},
                                           {"/work/lock.c", "s"},
                                           {"a b.c", "deleted"},
                                           {"%", ""},
                                           {"\"", ""},
                                           {"src", "edited"},
                                           {"/work/src/", "edited"},
                                           {"rc", ""},
                                           {"/wor", ""},
                                           {"/tmp", "deleted"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(changers_of(cases[i][0]), cases[i][1]);
    expect_text(joined(hits_of("done", (struct search_query){.file = "turn_lock.c"}), "sessionId"), "edited");
    expect_json(hits_of("done", (struct search_query){.file = "lock.c"}), "[]");
    expect_text(joined(hits_of("two", (struct search_query){.file = "/work/"}), "sessionId"), "s");
}

Test(best, an_agent_is_named_by_any_words_of_its_name)
{
    sample_append(chat_of("one"));
    must(store_set_agent(the.store, "s", "@zed/Claude-agent-acp", &the.err));
    static const char *const cases[][2] = {
        {"claude", "s"}, {"claude-agent", "s"}, {"@zed/Claude-agent-acp", "s"}, {"cl", ""}, {"%", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(joined(hits_of("one", (struct search_query){.agent = cases[i][0]}), "sessionId"),
                    cases[i][1]);
}

struct known_message {
    const char *id;
    size_t session;
    unsigned words; /* bits */
    int64_t time;
};

static const char *text_of_bits(unsigned words)
{
    static const char *const names[] = {"apple ", "birch ", "cedar ", "dingo "};
    return pooled_text("%s%s%s%s", words & 1 ? names[0] : "", words & 2 ? names[1] : "",
                       words & 4 ? names[2] : "", words & 8 ? names[3] : "");
}

Test(best, under_random_filters_both_ways_find_exactly_what_a_plain_scan_does)
{
    enum { SESSIONS = 6, MESSAGES = 120 };
    struct known_message known[MESSAGES];
    seeded_start(0);
    for (size_t s = 0; s < SESSIONS; s++) {
        const struct session_info seed = {.id = (char *)pooled_text("%zu", s),
                                          .cwd = s % 2 ? "/odd" : "/even",
                                          .agent = s % 3 ? "stet" : "codex",
                                          .title = "-",
                                          .title_is_fixed = true};
        AUTO_SESSION struct session *session = session_create(the.store, &seed, &the.err);
        json_t *messages = pooled(json_array());
        for (size_t i = s; i < MESSAGES; i += SESSIONS) {
            known[i] = (struct known_message){NULL, s, 1 + (unsigned)seeded_below(15),
                                              (int64_t)(1 + i * 7 % MESSAGES)};
            json_array_append(messages,
                              pooled_json("{'role':'%s','content':'%s','createdAt':'%s'}",
                                          i % 4 ? "user" : "assistant", text_of_bits(known[i].words),
                                          clock_format(known[i].time).text));
        }
        json_t *stored = add_to(session, messages);
        json_each(stored, i, message)
            known[s + i * SESSIONS].id = message_id(message);
    }
    for (size_t round = 1; round <= seeded_rounds(60, 2000); round++) {
        seeded_start(round);
        const unsigned words = 1 + (unsigned)seeded_below(15);
        const struct search_query query = {.match = round % 2 ? MATCH_BEST : MATCH_ALL,
                                           .limit = MESSAGES,
                                           .cwd = seeded_one_in(2) ? "/odd" : NULL,
                                           .agent = seeded_one_in(3) ? "codex" : NULL,
                                           .after = seeded_one_in(3) ? (int64_t)seeded_below(MESSAGES) : 0,
                                           .before = seeded_one_in(3) ? (int64_t)seeded_below(MESSAGES) : 0};
        json_t *hits = hits_of(text_of_bits(words), query);
        size_t with_all = 0;
        for (int pass = 0; pass < 2; pass++) {
            for (const struct known_message *m = known; m < known + MESSAGES; m++) {
                const bool has_all = (m->words & words) == words;
                const bool is_wanted = (query.match == MATCH_BEST ? (m->words & words) != 0 : has_all) &&
                                       (!query.cwd || m->session % 2) &&
                                       (!query.agent || m->session % 3 == 0) && m->time >= query.after &&
                                       (!query.before || m->time < query.before);
                size_t place = 0;
                while (place < json_array_size(hits) &&
                       !json_member_is(json_array_get(hits, place), "messageId", m->id))
                    place++;
                cr_assert_eq(place < json_array_size(hits), is_wanted, "round %zu", round);
                with_all += !pass && is_wanted && has_all;
                cr_assert(!pass || !is_wanted || has_all == (place < with_all), "round %zu", round);
            }
        }
    }
    for (size_t s = 0; s < SESSIONS; s++) {
        AUTO_SESSION struct session *session = session_open(the.store, pooled_text("%zu", s), &the.err);
        must(session_delete(session, &the.err));
    }
    expect_text(sample_sql("SELECT count(*) FROM message_times; SELECT count(*) FROM recall('apple')"),
                "0 0");
}
