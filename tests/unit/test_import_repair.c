/* Importing again what release 1 imported. release-1.jsonl is its own export of claude-commands.jsonl and
 * hermes-merged.sql. */
#include "importing.h"

static const char claude_outline[] =
    "u:/model u-:<local-command-stdout u:Round a:Rounded. s: u:/review u-:Review a:Fine. "
    "u-:<task-notification a:Read. u:!git u-:<bash-stdout u-:<system-reminder u:Ship";
static const char *claude_id, *hermes_id;

static void open_old_store(void)
{
    sample_open();
    import_text(import_fixture("release-1.jsonl"));
    hermes_id = imported_id(0);
    claude_id = imported_id(1);
}

TestSuite(import_repair, .init = open_old_store, .fini = importing_end);

static const char *import_claude(const char *more)
{
    return import_text(pooled_text("%s%s", import_fixture("claude-commands.jsonl"), more));
}

static void say_in_stet(const char *messages)
{
    AUTO_SESSION struct session *session = session_open(the.store, claude_id, &the.err);
    must(session && pooled(history_append(session, pooled_json("%s", messages), CURRENT_REVISION, &the.err)));
}

static const char later_prompt[] =
    "{\"type\":\"user\",\"uuid\":\"z\",\"parentUuid\":\"a4\",\"sessionId\":\"s2\","
    "\"timestamp\":\"2026-03-15T00:00:00Z\",\"message\":{\"content\":\"Later\"}}\n";

Test(import_repair, lost_turns_come_back_copies_go_and_a_borrowed_title_is_replaced)
{
    expect_text(session_columns(claude_id, "title, message_count"), "Another session|9");
    expect_text(import_claude(""), "repaired");
    expect_text(outline_of(claude_id, VIEW_TRANSCRIPT), claude_outline);
    expect_text(session_columns(claude_id, "title, input_tokens"), "Round the prices|30");

    expect_text(import_database(import_fixture("hermes-merged.sql")), "repaired");
    expect_text(outline_of(hermes_id, VIEW_TRANSCRIPT),
                "u:one a:two u:three a:four t:{\"output\": s:[CONTEXT u:five a:six s:[CONTEXT u:one");
    expect_text(session_columns(hermes_id, "input_tokens, cost"), "100|0.75");

    const char *before = sample_disk_state();
    expect_text(import_claude(""), "unchanged");
    expect_text(import_database(import_fixture("hermes-merged.sql")), "unchanged");
    expect_text(sample_disk_state(), before);
    expect_text(import_claude(later_prompt), "extended");
    expect_text(sample_sql("SELECT count(*) FROM sessions WHERE id != 's'"), "2");
    cr_expect_eq(json_array_size(view_of(claude_id, VIEW_TRANSCRIPT, 1)), 9);
    assert_store_is_sound();
}

Test(import_repair, an_older_copy_neither_repairs_nor_forks)
{
    expect_text(import_text(first_lines(import_fixture("claude-commands.jsonl"), 8)), "unchanged");
    expect_text(import_claude(""), "repaired");
}

Test(import_repair, what_was_said_in_stet_and_the_users_title_stay)
{
    const char *command =
        id_at(pooled(store_read_ids(the.store, claude_id, CURRENT_REVISION, 5, &the.err)), 0);
    say_in_stet(pooled_text(
        "[{'role':'user','content':'Mine'},{'role':'summary','content':'Gist','keepFrom':'%s'}]", command));
    must(store_set_title(the.store, claude_id, "Chosen", true, &the.err));
    expect_text(import_claude(""), "repaired");
    expect_text(outline_of(claude_id, VIEW_TRANSCRIPT), pooled_text("%s u:Mine s:Gist", claude_outline));
    expect_text(outline_of(claude_id, VIEW_MODEL),
                "s:Gist u:!git u-:<bash-stdout u-:<system-reminder u:Ship u:Mine");
    expect_text(session_columns(claude_id, "title"), "Chosen");
    expect_text(import_claude(""), "unchanged");
    assert_store_is_sound();
}

Test(import_repair, a_session_that_went_on_in_both_places_is_repaired_and_forks_once)
{
    say_in_stet("[{'role':'user','content':'Mine'}]");
    expect_text(import_claude(later_prompt), "forked");
    expect_text(outline_of(imported_id(0), VIEW_TRANSCRIPT), pooled_text("%s u:Later", claude_outline));
    expect_text(outline_of(claude_id, VIEW_TRANSCRIPT), pooled_text("%s u:Mine", claude_outline));
    expect_text(import_claude(later_prompt), "unchanged");
}

Test(import_repair, what_was_undone_in_stet_stays_undone)
{
    AUTO_SESSION struct session *session = session_open(the.store, claude_id, &the.err);
    must(session && pooled(save_session(session, 3, pooled(json_array()), "undo", &the.err)));
    expect_text(import_claude(""), "repaired");
    expect_text(outline_of(claude_id, VIEW_TRANSCRIPT),
                "u:/model u-:<local-command-stdout u:Round a:Rounded. s: u:/review u-:Review a:Fine.");
    expect_text(import_claude(""), "unchanged");
}
