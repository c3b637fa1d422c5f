#include <string.h>

#include "sample_store.h"
#include "store/search/search.h"
#include "store/txn.h"

TestSuite(search, .init = sample_open, .fini = sample_remove, .timeout = 60);

static void say(const char *text)
{
    must(session_add(the.session, pooled(message_new(ROLE_USER, text)), "append", &the.err));
}

static json_t *hits_for(const char *text, const char *session_id, const char *cwd)
{
    struct search_query query = {text, strlen(text), session_id, cwd, 10};
    json_t *hits = pooled(store_search(the.store, &query, &the.err));
    must(hits);
    return hits;
}

static const char *members_of(const json_t *hits, const char *key)
{
    AUTO_BUF struct buf text = {0};
    json_each(hits, i, hit)
        buf_printf(&text, i ? "|%s" : "%s", json_get_string(hit, key));
    return pooled_text("%s", buf_text(&text));
}

static const char *found_by(const char *text)
{
    return members_of(hits_for(text, NULL, NULL), "snippet");
}

Test(search, finds_words_in_any_case_and_script_and_inside_names)
{
    static const char *const cases[][2] = {
        {"Crème BRÛLÉE", "creme brulee"},
        {"plain cafe", "CAFÉ"},
        {"Straße in Łódź", "strasse lodz"},
        {"Привет", "привет"},
        {"see src/turn_lock.c:12", "turn_lock.c"},
        {"call saveSession()", "savesession"},
        {"use store_open here", "store_open"},
        {"我们的数据库很快", "数据"},
        {"東京へ行きます", "東京"},
        {"ファイルを保存", "保存"},
        {"데이터베이스를", "데이터"},
        {"ship it 🚀", "🚀"},
        {"か\xe3\x82\x99いど.txt", "がい"},
        {"ﾃﾞｰﾀ", "データ"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        say(cases[i][0]);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(found_by(cases[i][1]), cases[i][0]);
    expect_text(found_by("据数"), "");
    expect_text(found_by("かい"), "");
}

Test(search, needs_every_word_and_the_order_of_a_quoted_phrase)
{
    say("red fox");
    say("fox that is red");
    expect_text(found_by("fox red"), "red fox|fox that is red");
    expect_text(found_by("\"red fox\""), "red fox");
    expect_text(found_by("red wolf"), "");
}

Test(search, takes_query_syntax_as_text)
{
    say("cats AND dogs NOT near words");
    say("cats");
    static const char *const finding[] = {"cats AND", "NOT cats", "dogs*",          "\"dogs",  "^dogs",
                                          "words:",   "-dogs",    "(NEAR) {words}", "dogs' --"};
    for (size_t i = 0; i < COUNT_OF(finding); i++)
        expect_text(found_by(finding[i]), "cats AND dogs NOT near words");
    static const char *const empty[] = {"cats OR mice", "ca*", "", "\"\"", "*", "\xff\"", "%"};
    for (size_t i = 0; i < COUNT_OF(empty); i++)
        expect_text(found_by(empty[i]), "");

    struct search_query huge = {pooled_text("%05000d", 1), 5000, NULL, NULL, 1};
    expect_failure(store_search(the.store, &huge, &the.err), ERR_TOO_LARGE);
}

Test(search, covers_tool_output_but_not_what_the_user_never_saw)
{
    sample_append(pooled_json(
        "[{'role':'tool','toolCallId':'c','content':'mark'},{'role':'summary','content':'mark'},"
        "{'role':'user','content':'mark','audience':['assistant']},{'role':'system','content':'mark'}]"));
    expect_text(members_of(hits_for("mark", NULL, NULL), "role"), "tool");
}

Test(search, marks_a_set_aside_message_and_lists_a_restored_one_once)
{
    say("mark");
    sample_save(chat_of(""));
    cr_expect(json_is_false(json_get(json_array_get(hits_for("mark", NULL, NULL), 0), "live")));
    must(history_restore(the.session, 1, "restore", CURRENT_REVISION, &the.err));
    expect_text(found_by("mark"), "mark");
    cr_expect(json_get_bool(json_array_get(hits_for("mark", NULL, NULL), 0), "live"));
}

Test(search, keeps_to_a_session_or_a_folder_and_forgets_a_deleted_session)
{
    say("mark");
    AUTO_SESSION struct session *fork = history_fork(the.session, "/elsewhere", NULL, &the.err);
    cr_expect_eq(json_array_size(hits_for("mark", NULL, NULL)), 2);
    expect_text(members_of(hits_for("mark", "s", NULL), "sessionId"), "s");
    expect_text(members_of(hits_for("mark", NULL, "/elsewhere"), "sessionId"), session_id(fork));
    expect_json(hits_for("mark", "s", "/elsewhere"), "[]");
    expect_failure(store_search(the.store, &(struct search_query){"a", 1, "missing", NULL, 1}, &the.err),
                   ERR_NOT_FOUND);

    must(session_delete(the.session, &the.err));
    expect_text(members_of(hits_for("mark", NULL, NULL), "sessionId"), session_id(fork));
    must(session_delete(fork, &the.err));
    expect_text(found_by("mark"), "");
    assert_store_is_sound();
}

Test(search, keeps_to_a_session_after_a_full_disk_has_room_again)
{
    say("mark");
    expect_text(members_of(hits_for("mark", "s", NULL), "snippet"), "mark");
    the.store->access = ACCESS_FULL_DISK; /* so the next write makes a new connection */
    say("later");
    expect_text(members_of(hits_for("later", "s", NULL), "snippet"), "later");
}

Test(search, leaps_over_the_matches_of_other_sessions_without_missing_its_own)
{
    AUTO_SESSION struct session *other = sample_new_session("other", "/elsewhere");
    json_t *crowd = pooled(json_array());
    for (int i = 0; i < 300; i++)
        json_array_append_new(crowd, message_new(ROLE_USER, "mark"));
    for (int i = 0; i < 3; i++) {
        must(pooled(save_session(other, KEEP_ALL, crowd, "append", &the.err)));
        say(pooled_text("mark %d", i));
        say("no match");
    }
    expect_text(members_of(hits_for("mark", "s", NULL), "snippet"), "mark 2|mark 1|mark 0");
    expect_text(members_of(hits_for("mark", NULL, "/work"), "snippet"), "mark 2|mark 1|mark 0");
    expect_json(hits_for("mark", "s", "/elsewhere"), "[]");
    expect_json(hits_for("mark", NULL, "/nowhere"), "[]");
}

Test(search, shows_the_line_around_a_match_and_where_it_is)
{
    say(pooled_text("%0300d\nthe Café\nis %0300d", 0, 0));
    json_t *hit = json_array_get(hits_for("cafe", NULL, NULL), 0);
    json_t *range = json_array_get(json_get(hit, "highlights"), 0);
    const char *snippet = json_get_string(hit, "snippet");
    int start = (int)json_integer_value(json_array_get(range, 0)),
        end = (int)json_integer_value(json_array_get(range, 1));
    expect_text(pooled_text("%.*s", end - start, snippet + start), "Café");
    cr_expect(str_starts(snippet, "…") && strstr(snippet, "0 the Café is 0") && strlen(snippet) < 220, "%s",
              snippet);
}
