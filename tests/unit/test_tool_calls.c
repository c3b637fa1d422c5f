#include "fake_host.h"
#include "scratch.h"

TestSuite(tool_calls, .init = fake_open, .fini = fake_close, .timeout = 60);

Test(tool_calls, broken_arguments_and_unknown_tools_are_errors_that_run_nothing)
{
    static const char *const cases[][3] = {
        {"shell", "{\"command\":\"ls", "not valid JSON"},
        {"shell", "", "not valid JSON"},
        {"shell", "[]", "not a JSON object"},
        {"shell", "{}", "`command` of shell is missing"},
        {"shell", "{\"command\":\"ls\\u0000; x\"}", "no NUL"},
        {"shell", "{\"command\":\"ls\",\"timeout_s\":0}", "above 0"},
        {"read", "{\"path\":\"a\",\"offset\":-1}", "`offset`"},
        {"write", "{\"path\":\"a\",\"content\":null}", "`content`"},
        {"edit", "{\"path\":\"a\",\"old_text\":\"a\",\"new_text\":\"\",\"replace_all\":\"no\"}",
         "true or false"},
        {"fetch", "{\"url\":\"file:///a\"}", "http://"},
        {"bash", "{}", "no tool named \"bash\". The tools are read, write"},
        {"mcp__no__such", "{}", "no tool named"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fake_expect_has(fake_call_raw(cases[i][0], cases[i][1]), cases[i][2]);
        cr_expect(fake_failed());
        expect_events("done");
    }
}

Test(tool_calls, every_call_has_a_title_and_a_kind)
{
    static const char *const cases[][4] = {
        {"read", "{\"path\":\"src/a.c\"}", "Read src/a.c", "read"},
        {"edit", "{", "Edit", "edit"},
        {"shell", "{\"command\":\"make\\n  test\"}", "make test", "execute"},
        {"shell", "{\"command\":\" \"}", "shell", "execute"},
        {"mcp__a__b", "{}", "Call mcp__a__b", "other"},
        {"", "", "Unknown tool", "other"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *call = json_pack("{s:s, s:s}", "name", cases[i][0], "arguments", cases[i][1]);
        json_auto_t *display = tool_describe(fake.toolbox, call);
        expect_dug(display, "title", cases[i][2]);
        expect_dug(display, "kind", cases[i][3]);
        if (i == 0)
            expect_dug(display, "locations.0.path", scratch_path("work/src/a.c"));
    }
}

static void expect_offered(bool is_delegate, const char *expected)
{
    json_auto_t *definitions = toolbox_definitions(fake.toolbox, is_delegate);
    AUTO_BUF struct buf names = {0};
    json_each(definitions, i, definition)
        buf_printf(&names, "%s ", json_get_string(definition, "name"));
    cr_expect_str_eq(buf_text(&names), expected);
}

Test(tool_calls, a_tool_that_is_denied_outright_is_not_offered)
{
    expect_offered(false, "read write edit grep glob shell job fetch plan propose_plan search_history "
                          "read_history ask react delegate ");
    fake_add_rule("deny", "edit");
    fake_add_rule("deny", "Fetch");
    fake_add_rule("deny", "shell(rm *)");
    expect_offered(true, "read grep glob shell job plan search_history read_history react ");
    fake_add_rule("deny", "shell");
    expect_offered(true, "read grep glob plan search_history read_history react ");
}

Test(tool_calls, a_plan_becomes_valid_entries_or_is_refused_whole)
{
    fake_call_raw("plan", "{\"entries\":[{\"content\":\"a\",\"status\":\"completed\",\"x\":1},\"b\"]}");
    AUTO_FREE char *entries = json_encode(fake_dig(fake.result, "display.entries"));
    cr_expect_str_eq(entries, "[{\"content\":\"a\",\"priority\":\"medium\",\"status\":\"completed\"},"
                              "{\"content\":\"b\",\"priority\":\"medium\",\"status\":\"pending\"}]");
    fake_expect_has(fake_call_raw("plan", "{\"entries\":[\"a\",{\"content\":\"b\",\"status\":\"done\"}]}"),
                    "Entry 2");
    cr_expect_null(fake_dig(fake.result, "display"));
}

Test(tool_calls, the_model_hears_what_became_of_a_question)
{
    fake.policy.mode = MODE_ASK;
    fake.user = USER_IS_GONE;
    fake.failure = "There is no terminal.";
    const char *result = fake_call_json("shell", "{'command':'ls'}");
    fake_expect_has(result, "There is no terminal.");
    cr_expect_null(strstr(result, "refused"));
    fake.answer = "{'words':'use git status'}";
    fake_expect_has(fake_call_json("shell", "{'command':'ls'}"), "They said: use git status");
    expect_events("ask done");
}

Test(tool_calls, only_an_approval_ends_plan_mode)
{
    fake_expect_has(fake_call_json("propose_plan", "{'plan':'p'}"), "not plan mode");
    fake.policy.mode = MODE_PLAN;
    static const char *const answers[] = {"false", "true", "{'words':'edit'}", "no answer"};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        fake.answer = answers[i];
        fake_expect_has(fake_call_json("propose_plan", "{'plan':'p'}"), "plan mode goes on");
        expect_events("ask done");
    }
    fake.answer = "'edit'";
    fake_call_json("propose_plan", "{'plan':'p'}");
    cr_expect_eq(fake.policy.mode, MODE_EDIT);
}

Test(tool_calls, history_reactions_and_delegates_go_to_the_host)
{
    fake.policy.mode = MODE_PLAN;
    cr_expect_str_eq(fake_call_raw("search_history", "{\"query\":\"q\"}"), "q 0");
    cr_expect_str_eq(fake_call_raw("react", "{\"emoji\":\"👍\",\"message_id\":\"\"}"), "👍 latest");
    cr_expect_str_eq(fake_call_raw("delegate", "{\"task\":\"t\",\"background\":true}"), "t 1");
    fake.user = USER_ALLOWS;
    cr_expect_str_eq(fake_call_raw("search_history", "{\"query\":\"q\",\"everywhere\":true}"), "q 1");
    expect_events("ask started search done");
    fake.policy.is_delegate = true;
    fake_expect_has(fake_call_raw("delegate", "{\"task\":\"t\"}"), "cannot delegate");
}

Test(tool_calls, another_workspaces_session_is_read_on_the_terms_on_which_it_is_searched)
{
    fake.policy.mode = MODE_ASK;
    cr_expect_str_eq(fake_call_json("read_history", "{'session_id':'near'}"), "near");
    expect_events("started history done");
    fake_expect_has(fake_call_json("read_history", "{'session_id':'far'}"), "refused");
    fake.user = USER_ALLOWS;
    cr_expect_str_eq(fake_call_json("read_history", "{'session_id':'far'}"), "far");
    expect_events("started history ask history done");
    fake_add_rule("allow", "search_history");
    cr_expect_str_eq(fake_call_json("read_history", "{'session_id':'far'}"), "far");
    expect_events("started history history done");
    fake_add_rule("deny", "search_history");
    fake_expect_has(fake_call_json("read_history", "{'session_id':'near'}"), "does not allow");
}

Test(tool_calls, the_definition_of_read_history_is_small)
{
    json_auto_t *definitions = toolbox_definitions(fake.toolbox, false);
    AUTO_FREE char *definition = json_encode(json_array_find(definitions, "name", "read_history"));
    cr_expect_lt(strlen(definition), 400, "%s", definition);
}
