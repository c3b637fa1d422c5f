/* What each agent's files hold beyond plain messages, and what becomes of it. */
#include <sys/stat.h>

#include "exchange/import/archive.h"
#include "importing.h"

TestSuite(import_agents, .init = sample_open, .fini = importing_end);

static const char *imported_outline(size_t index)
{
    return outline_of(imported_id(index), VIEW_TRANSCRIPT);
}

static const char *text_at(size_t position)
{
    return json_get_string(json_array_get(message_field(imported_id(0), position, "content"), 0), "text");
}

static const json_t *display_at(size_t position)
{
    return json_get(json_array_get(message_field(imported_id(0), position, "toolCalls"), 0), "display");
}

/* Records in which ' stands for ", one a line. */
static const char *lines_of(const char *records)
{
    AUTO_BUF struct buf text = {0};
    json_t *list = pooled_json("[%s]", records);
    json_each(list, i, record) {
        json_append(&text, record);
        buf_putc(&text, '\n');
    }
    return pooled_text("%s", buf_text(&text));
}

Test(import_agents, claude_code_shows_what_the_user_typed_and_keeps_what_came_before_a_cleared_context)
{
    expect_text(import_text(import_fixture("claude-commands.jsonl")), "added");
    expect_text(imported_outline(0),
                "u:/model u-:<local-command-stdout u:Round a:Rounded. s: u:/review u-:Review a:Fine. "
                "u-:<task-notification a:Read. u:!git u-:<bash-stdout u-:<system-reminder u:Ship");
    expect_text(text_at(5), "/review the cart");
    expect_text(text_at(10), "!git status");
    cr_expect_null(strstr(outline_of(imported_id(0), VIEW_MODEL), "Round"));
    expect_text(session_columns(imported_id(0), "title"), "Round the prices");
}

Test(import_agents, a_summary_line_is_the_title_of_the_file_that_holds_its_leaf)
{
    import_text(pooled_text("%s%s", lines_of("{'type':'summary','summary':'Ours','leafUuid':'a1'}"),
                            import_fixture("claude-commands.jsonl")));
    expect_text(session_columns(imported_id(0), "title"), "Ours");
}

Test(import_agents, a_claude_session_that_is_resumed_after_exit_is_extended)
{
    const char *start = first_lines(import_fixture("claude-commands.jsonl"), 5);
    const char *ended =
        pooled_text("%s%s", start,
                    lines_of("{'type':'user','uuid':'x','parentUuid':'a1','sessionId':'s2','message':"
                             "{'content':'<command-name>/exit</command-name>'}}"));
    import_text(ended);
    expect_text(import_text(pooled_text("%s%s", ended,
                                        lines_of("{'type':'user','uuid':'y','parentUuid':'a1','sessionId':'"
                                                 "s2','message':{'content':'More'}}"))),
                "extended");
    expect_text(imported_outline(0), "u:/model u-:<local-command-stdout u:Round a:Rounded. u:/exit u:More");
}

Test(import_agents, claude_lines_without_links_are_a_plain_list)
{
    static const char *const links[][2] = {
        {"", ""},
        {"'uuid':'a',", "'uuid':'b',"},
        {"'uuid':'c','parentUuid':null,", "'uuid':'d','parentUuid':null,"}};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        expect_text(import_text(lines_of(pooled_text("{%s'type':'user','message':{'content':'one'}},{%s'type'"
                                                     ":'assistant','message':{'content':'two'}}",
                                                     links[i][0], links[i][1]))),
                    "added");
        expect_text(imported_outline(0), "u:one a:two");
    }
}

Test(import_agents, a_subagent_among_its_parents_lines_becomes_a_delegate)
{
    expect_text(
        import_text(lines_of(
            "{'type':'user','uuid':'a','parentUuid':null,'sessionId':'s','message':{'content':'one'}},"
            "{'type':'user','uuid':'b','parentUuid':null,'sessionId':'s','isSidechain':true,'message':{'"
            "content':'task'}},"
            "{'type':'assistant','uuid':'c','parentUuid':'b','sessionId':'s','isSidechain':true,'message':{'"
            "content':'done'}},"
            "{'type':'assistant','uuid':'d','parentUuid':'a','sessionId':'s','message':{'content':'two'}}")),
        "added added");
    expect_text(imported_outline(0), "u:one a:two");
    expect_text(imported_outline(1), "u:task a:done");
    expect_text(session_columns(imported_id(1), "parent, parent_kind"),
                pooled_text("%s|delegate", imported_id(0)));
}

Test(import_agents, words_that_the_user_added_to_the_result_of_a_parallel_call_are_kept)
{
    import_text(lines_of("{'type':'assistant','uuid':'a','message':{'content':[{'type':'tool_use','id':'c'},{"
                         "'type':'tool_use','id':'d'}]}},"
                         "{'type':'user','uuid':'b','parentUuid':'a','message':{'content':[{'type':'tool_"
                         "result','tool_use_id':'c','content':'one'},"
                         "{'type':'text','text':'Carefully'}]}},"
                         "{'type':'user','uuid':'e','parentUuid':'a','message':{'content':[{'type':'tool_"
                         "result','tool_use_id':'d','content':'two'}]}}"));
    expect_text(imported_outline(0), "a: t:one u:Carefully t:two");
}

Test(import_agents, records_that_share_a_line_are_all_read)
{
    expect_text(
        import_text(
            "{\"role\":\"user\",\"content\":\"a\"}\n{\"role\":\"assistant\",\"content\":\"b}{\"}"
            "{\"role\":\"user\",\"content\":\"c\"} {\"role\":\"assistant\",\"content\":\"d\"}{\"ro\n"),
        "skipped:2 added");
    expect_text(imported_outline(0), "u:a a:b}{ u:c a:d");
}

Test(import_agents, codex_keeps_other_agents_messages_and_generated_images)
{
    const char *note = "{'type':'response_item','payload':{'type':'agent_message','author':'/"
                       "root','content':[{'type':'input_text','text':'%s'}]}}";
    expect_text(import_text(lines_of(
                    pooled_text("{'type':'session_meta','payload':{'id':'t','parent_thread_id':'p'}},%s,"
                                "{'type':'response_item','payload':{'type':'image_generation_call','revised_"
                                "prompt':'A cart','result':'AAAA'}},%s",
                                pooled_text(note, "Draw"), pooled_text(note, "Stop")))),
                "added");
    expect_text(imported_outline(0), "u:Draw a: t: a: t:Stop");
    expect_json(message_field(imported_id(0), 2, "content"),
                "[{'type':'image','mimeType':'image/png','data':'AAAA'}]");
}

Test(import_agents, the_oldest_codex_files_hold_bare_items)
{
    expect_text(import_text(lines_of(
                    "{'id':'t','timestamp':'2025-09-10T02:47:38Z'},{'record_type':'state'},"
                    "{'type':'message','role':'user','content':[{'text':'<environment_context><cwd>/srv</"
                    "cwd></environment_context>'},"
                    "{'text':'# Context from my IDE setup:\\n## My request for Codex:\\nFix it'}]},"
                    "{'type':'function_call','call_id':'c','name':'shell','arguments':'{}'},"
                    "{'type':'function_call_output','call_id':'c','output':'{\\u0022output\\u0022:1,"
                    "\\u0022metadata\\u0022:{\\u0022exit_code\\u0022:1}}'}")),
                "added");
    expect_text(session_columns(imported_id(0), "id, cwd, title"),
                pooled_text("%s|/srv|Fix it", archive_derive_id("codex", "t").text));
    expect_json(message_field(imported_id(0), 3, "isError"), "true");
}

Test(import_agents, hermes_messages_that_hold_a_summary_come_once_with_their_failures_and_usage)
{
    const char *sql = import_fixture("hermes-merged.sql");
    expect_text(import_database(sql), "added");
    const char *id = imported_id(0);
    expect_text(imported_outline(0),
                "u:one a:two u:three a:four t:{\"output\": s:[CONTEXT u:five a:six s:[CONTEXT u:one");
    expect_text(outline_of(id, VIEW_MODEL), "s:[CONTEXT u:five a:six u:one");
    expect_json(message_field(id, 4, "isError"), "true");
    expect_text(session_columns(id, "input_tokens, output_tokens, cost"), "100|10|0.75");

    expect_text(import_database(pooled_text(
                    "%s UPDATE sessions SET input_tokens = 170, output_tokens = 11, estimated_cost_usd = 1;"
                    "INSERT INTO messages (role, content, timestamp) VALUES ('assistant', 'seven', 3004)",
                    sql)),
                "extended");
    expect_text(session_columns(id, "message_count, input_tokens, output_tokens, cost"), "11|200|11|1.0");
}

Test(import_agents, a_list_may_hold_anthropics_blocks_as_amps_threads_do)
{
    expect_text(import_text(lines_of(
                    "{'messages':[{'role':'user','content':'one'},{'role':'assistant','content':"
                    "[{'type':'thinking','thinking':'Hm.'},{'type':'tool_use','id':'c','name':'Read','input':"
                    "{}}]},{'role':'user','content':"
                    "[{'type':'tool_result','toolUseID':'c','run':{'status':'done','result':'text'}}]}]}")),
                "added");
    expect_text(imported_outline(0), "u:one a: t:text");
    expect_json(message_field(imported_id(0), 2, "toolCallId"), "'c'");
}

Test(import_agents, gemini_gives_each_message_and_result_once_across_a_rewind_and_a_compaction)
{
    scratch_write("gemini/shop/.project_root", "/srv/shop\n");
    scratch_write("gemini/shop/chats/g1/sub.jsonl",
                  lines_of("{'sessionId':'g2','projectHash':'0','kind':'subagent'},{'id':'a','type':'user','"
                           "content':'task'}"));
    scratch_write("gemini/shop/chats/session-1.jsonl", import_fixture("gemini.jsonl"));
    scratch_write("gemini/shop/chats/session-2.jsonl", first_lines(import_fixture("gemini.jsonl"), 2));
    expect_text(import_into(the.store, scratch_path("gemini")), "added added");
    const char *id = imported_id(1);
    expect_text(imported_outline(1), "u-:<session_context u:Count u-:\n--- a:Counting. t:12 a:Twelve. "
                                     "u:Again a:Still s:<state_snapshot u:Again");
    expect_text(outline_of(id, VIEW_MODEL), "s:<state_snapshot u:Again a:Still u:Again");
    expect_json(message_field(id, 3, "reasoning"), "'Plan\\n\\nLook first.'");
    expect_text(session_columns(id, "agent, cwd, title, input_tokens, output_tokens"),
                "gemini|/srv/shop|Orders|90|12");
    expect_text(session_columns(imported_id(0), "parent, cwd"), pooled_text("%s|/srv/shop", id));
}

Test(import_agents, an_older_gemini_chat_is_one_document)
{
    expect_text(import_text("{\n \"sessionId\": \"g\",\n \"projectHash\": \"0\",\n \"messages\": [\n"
                            "{\"id\": \"a\", \"type\": \"user\", \"content\": \"one\"},\n"
                            "{\"id\": \"b\", \"type\": \"gemini\", \"content\": \"two\"}\n]\n}\n"),
                "added");
    expect_text(imported_outline(0), "u:one a:two");
}

Test(import_agents, qwen_gives_its_live_branch)
{
    expect_text(import_text(import_fixture("qwen.jsonl")), "added");
    const char *id = imported_id(0);
    expect_text(imported_outline(0), "u:Count a:Counting. t:missing a:None. s:Gist u-:Task u:Thanks");
    expect_text(session_columns(id, "agent, cwd, title, title_is_fixed, input_tokens"),
                "qwen|/srv/shop|Orders|1|30");
    expect_text(json_get_string(json_array_get(message_field(id, 0, "content"), 1), "type"), "image");
    expect_json(message_field(id, 1, "reasoning"), "'Look first.'");
    expect_json(display_at(1), "{'title':'wc -l orders','kind':'execute'}");
    expect_json(message_field(id, 2, "isError"), "true");
}

Test(import_agents, pi_gives_its_live_branch_and_its_parent)
{
    expect_text(import_text(import_fixture("pi.jsonl")), "added");
    expect_text(imported_outline(0),
                "u:Rename a:Renaming. t:missing u-:Tried u:!make u-:built s:Gist u:Thanks");
    expect_text(outline_of(imported_id(0), VIEW_MODEL), "s:Gist u:!make u-:built u:Thanks");
    expect_text(session_columns(imported_id(0), "agent, cwd, title, input_tokens, cost, parent"),
                pooled_text("pi|/srv/shop|Renaming|30|0.5|%s", archive_derive_id("pi", "p0").text));
    expect_json(json_get(display_at(1), "content"),
                "[{'type':'diff','path':'a.c','oldText':'old','newText':'new'}]");
}

Test(import_agents, the_first_version_of_pi_is_a_plain_list)
{
    import_text(lines_of("{'type':'session','id':'p','timestamp':1,'cwd':'/"
                         "'},{'type':'message','message':{'role':'user','content':'one'}},"
                         "{'type':'message','message':{'role':'user','content':'two'}},{'type':'compaction','"
                         "summary':'gist','firstKeptEntryIndex':2}"));
    expect_text(imported_outline(0), "u:one u:two s:gist");
    expect_text(outline_of(imported_id(0), VIEW_MODEL), "s:gist u:two");
}

Test(import_agents, a_hand_over_in_an_agents_file_is_not_the_users_words)
{
    import_text("{\"type\":\"session\",\"id\":\"p\",\"timestamp\":1,\"cwd\":\"/\"}\n"
                "{\"type\":\"message\",\"message\":{\"role\":\"user\",\"content\":"
                "\"<earlier_conversation>\\nOld.</earlier_conversation>\\n"
                "The user's new message follows.\\n\\nGo on\"}}\n");
    expect_text(imported_outline(0), "u-:<earlier_conversation u:Go");
    expect_text(text_at(1), "Go on");
    expect_text(session_columns(imported_id(0), "title"), "Go on");
}

Test(import_agents, copilot_gives_a_session_and_a_delegate_for_each_subagent)
{
    scratch_write("k1/workspace.yaml", "id: k1\nname: 'Orders: count'\n");
    const char *events = pooled_text("%s{\"type\":\"hologram.shown\"}\n", import_fixture("copilot.jsonl"));
    expect_text(import_into(the.store, scratch_write("k1/events.jsonl", events)), "skipped:16 added added");
    const char *id = imported_id(0);
    expect_text(imported_outline(0), "u:Count a:Counting. t:missing t:Found. s:Gist u:Thanks");
    expect_text(imported_outline(1), "u:Find a:Found.");
    expect_text(session_columns(id, "agent, cwd, title, input_tokens"), "copilot|/srv/shop|Orders: count|30");
    expect_text(session_columns(imported_id(1), "parent"), id);
    expect_json(message_field(id, 0, "content"),
                "[{'type':'text','text':'Count the café’s orders'},{'type':'image','mimeType':'image/png',"
                "'data':'AAAA'},{'type':'resource_link','uri':'file:///srv/shop/a.c','name':'a.c'}]");
    expect_json(message_field(id, 1, "reasoning"), "'Look first.'");
    expect_json(message_field(id, 2, "isError"), "true");
}

Test(import_agents, cursor_gives_the_typed_words_their_time_and_the_folder_that_its_name_encodes)
{
    scratch_write("my_shop/.web-app/a.c", "");
    AUTO_BUF struct buf name = {0};
    for (const char *c = scratch_path("my_shop/.web-app") + 1; *c; c++)
        if (!strchr("/._-", *c) || (name.length && name.data[name.length - 1] != '-'))
            buf_add(&name, strchr("/._", *c) ? "-" : c, 1);
    const char *folder = pooled_text("projects/%s/agent-transcripts/c1", name.data);
    scratch_write(pooled_text("%s/c1.jsonl", folder), import_fixture("cursor.jsonl"));
    scratch_write(pooled_text("%s/subagents/c2.jsonl", folder),
                  first_lines(import_fixture("cursor.jsonl"), 1));
    expect_text(import_into(the.store, scratch_path("projects")), "added added");
    expect_text(imported_outline(0), "u-:<timestamp u:Count a:Counting. t:Cursor a: t:Cursor a:Twelve.");
    expect_text(text_at(2), "Counting.");
    expect_json(message_field(imported_id(0), 1, "createdAt"), "'2026-03-14T09:26:00.000Z'");
    expect_text(session_columns(imported_id(0), "agent, cwd"),
                pooled_text("cursor|%s", scratch_path("my_shop/.web-app")));
    expect_text(session_columns(imported_id(1), "parent"), imported_id(0));
}

Test(import_agents, a_file_that_is_imported_as_it_grows_ends_as_if_it_were_imported_once)
{
    static const char *const names[] = {"claude-commands.jsonl", "gemini.jsonl", "qwen.jsonl", "pi.jsonl",
                                        "copilot.jsonl",         "cursor.jsonl"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = import_fixture(names[i]);
        import_into(other_store(), scratch_write("whole.jsonl", text));
        const char *id = imported_id(0);
        for (int count = 3; strlen(first_lines(text, count - 1)) < strlen(text); count++)
            if (!strstr(first_lines(text, count) + strlen(first_lines(text, count - 1)), "Rewound"))
                cr_assert_null(strstr(import_text(first_lines(text, count)), "forked"), "%s:%d", names[i],
                               count);
        expect_json(
            pooled(store_read_ids(the.store, id, CURRENT_REVISION, 0, &the.err)),
            pooled_encoding(pooled(store_read_ids(other_store(), id, CURRENT_REVISION, 0, &the.err))));
    }
}
